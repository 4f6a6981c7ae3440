# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""An MPI all-reduce and NVMe reads as flows.

Each load checks its bytes round by round, and prints the time as it does. The rate is that of the
whole rounds that cover the window, so it includes the checking and any stall.
"""

import abc
import contextlib
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from .. import ToolError
from ..programs import mpi, nvme
from . import Record, SampleError, SampleTimeoutError, fabric
from .flow import Flow, Order
from .process import Process, keep_running

# Seconds that the last round may take beyond the window.
_LONGEST_STALL = 20
_ENDLESS = 1_000_000
_DISK_BYTES = 16 << 20


def round_ends(output: str) -> list[float]:
    return [float(time) for time in re.findall(r"^correct at ([\d.]+)\n", output, re.MULTILINE)]


def rounds_per_second(ends: list[float], opened: float, closed: float) -> float:
    first = max(index for index, end in enumerate(ends) if end <= opened)
    last = min(index for index, end in enumerate(ends) if end >= closed)
    return (last - first) / (ends[last] - ends[first])


class _Rounds(Flow):
    @abc.abstractmethod
    def _launch(self) -> Process: ...

    def prepare(self) -> None:
        return

    def _packets(self) -> int:
        family = self.order.peer.family
        return fabric.counter(f"{family}_a", "sent_pkts" if family == "rxe" else "tx_data_packets")

    def start(self) -> None:
        self._load = self._launch()
        self._packets_before = self._packets()

    def _ends(self) -> list[float]:
        return round_ends(self._load.output())

    def wait_until_sending(self) -> None:
        self._load.wait_until("finish a round", lambda: bool(self._ends()))

    def close_window(self) -> None:
        super().close_window()
        self._closed = time.monotonic()
        while self._ends()[-1] < self._closed:
            keep_running([self._load], 0.1)
            if time.monotonic() > self._closed + _LONGEST_STALL:
                raise SampleTimeoutError(f"no round ended in {_LONGEST_STALL} s")

    def stop(self) -> None:
        return

    def result(self) -> Record:
        ends, load = self._ends(), self.order.load
        # The first round may have begun before the count did.
        if self._packets() - self._packets_before < (len(ends) - 1) * load.size // load.path_mtu:
            raise SampleError(f"the data did not go through {self.order.peer.family}_a")
        return {"messages_per_s": rounds_per_second(ends, self._opened, self._closed)}


class AllReduce(_Rounds):
    """The settings are variables for UCX."""

    def _launch(self) -> Process:
        order = self.order
        tuning = order.settings.split()
        return self.spawn(
            *mpi.open_mpi_over_ucx(order.peer.family, order.load.size, _ENDLESS, tuning)
        )

    def wait_until_sending(self) -> None:
        super().wait_until_sending()
        for rank in self._load.children() if self.order.provider else ():
            self.check_maps(Path(f"/proc/{rank}/maps").read_text())


class NvmeReads(_Rounds):
    """The disk is on A, so that the data flows from A to B."""

    def __init__(self, order: Order, sender: int) -> None:
        super().__init__(order, sender)
        self._disk = contextlib.ExitStack()

    def _launch(self) -> Process:
        backing = self._disk.enter_context(tempfile.NamedTemporaryFile(dir="/dev/shm"))  # noqa: SIM115
        backing.write(random.Random(0).randbytes(_DISK_BYTES))
        backing.flush()
        try:
            disk = self._disk.enter_context(nvme.disk(Path(backing.name), "a", "b", io_queues=1))
        except (OSError, ToolError) as error:
            raise SampleError(f"cannot connect the NVMe disk: {error}") from None
        reader = (sys.executable, "-m", "softmrc.programs.read_disk")
        return self.spawn(*reader, str(disk), backing.name, str(self.order.load.size))

    def close(self) -> None:
        super().close()
        self._disk.close()
