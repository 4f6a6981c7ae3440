# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs a job in guest A while guest B serves it. tools/pair is the guests' side of this."""

import contextlib
import dataclasses
import json
import os
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import LIB, cables, guest

MOST_PLANES = 8


class _Member:
    """One guest's cables and its QEMU's monitor. The last cable is for management."""

    def __init__(self, name: str, taps: list[int]) -> None:
        self.name = name
        self._monitor, theirs = socket.socketpair()
        self.descriptors = [*taps, theirs.detach()]
        self.options = ["-chardev", f"socket,id=monitor,fd={self.descriptors[-1]}"]
        self.options += ["-mon", "monitor,mode=control"]
        for number, tap in enumerate(taps, 1):
            address = f"02:00:00:00:0{name}:{number:02x}"
            self.options += ["-netdev", f"tap,id=tap{number},fd={tap}", "-device"]
            self.options += [f"virtio-net-pci,id=plane{number},netdev=tap{number},mac={address}"]
            self.options[-1] += ",romfile="
        threading.Thread(target=self._discard_answers, daemon=True).start()
        self.tell("qmp_capabilities")

    def _discard_answers(self) -> None:
        with contextlib.suppress(OSError):
            while self._monitor.recv(65536):
                pass

    def tell(self, command: str, **arguments: object) -> None:
        with contextlib.suppress(OSError):
            self._monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())

    def add_port(self, name: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        self.descriptors.append(theirs.detach())
        self.options += guest.port_options(name, f"socket,fd={self.descriptors[-1]}")
        return ours

    def run(
        self, machine: guest.Machine, job: guest.Job, log: Path, timeout: float | None, planes: int
    ) -> int:
        devices = guest.Devices(tuple(self.options), tuple(self.descriptors))
        prepare = [str(LIB / "pair-join"), self.name, str(planes)]
        try:
            return guest.run(
                machine, dataclasses.replace(job, prepare=prepare), log, timeout, devices
            )
        except guest.GuestError as error:
            raise type(error)(f"guest {self.name.upper()}: {error}") from None


def _work_the_plugs(requests: socket.socket, members: tuple[_Member, ...]) -> None:
    """The guests get no monitor of their own, as it would give them the host."""
    with contextlib.suppress(OSError):
        for line in requests.makefile(errors="replace"):
            if request := re.fullmatch(r"(plug|unplug) (\d)\n", line):
                for member in members:
                    member.tell("set_link", name=f"plane{request[2]}", up=request[1] == "plug")


def run(
    machine: guest.Machine, job: guest.Job, console_log: Path, timeout: float | None, planes: int
) -> int:
    """Returns the job's exit status, or raises GuestError for either guest."""
    a, b = (_Member(name, taps) for name, taps in zip("ab", cables.lay(planes + 1), strict=True))
    plugs = a.add_port("plugs")
    threading.Thread(target=_work_the_plugs, args=(plugs, (a, b)), daemon=True).start()

    # B serves until its input ends.
    input_of_b, dismissal = os.pipe()
    service = dataclasses.replace(job, command=[str(LIB / "pair-serve")], stdin=input_of_b)
    log_of_b = console_log.with_stem(f"{console_log.stem}-b")
    with ThreadPoolExecutor() as threads:
        # Longer than A's, so that a time-out is blamed on the job.
        timeout_of_b = timeout and timeout + 10
        fate_of_b = threads.submit(b.run, machine, service, log_of_b, timeout_of_b, planes)
        fate_of_b.add_done_callback(lambda _: a.tell("quit"))
        try:
            status = a.run(machine, job, console_log, timeout, planes)
        except BaseException:
            # If B went first, its fault is the cause.
            if fate_of_b.done():
                fate_of_b.result()
            b.tell("quit")
            raise
        os.close(dismissal)
        fate_of_b.result()
    return status
