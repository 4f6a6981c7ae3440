# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""One sender and its receiver."""

import abc
import dataclasses
import time
from pathlib import Path

from . import Record, builds
from .model import Load, Peer
from .process import Process


@dataclasses.dataclass(frozen=True)
class Order:
    peer: Peer
    settings: str
    load: Load
    seconds: float
    # Multiplies a counted load, so that it lasts about as long on a faster machine.
    speed: int
    # The only provider of MRC's that the programs may load, where two builds are compared.
    provider: Path | None = None

    @property
    def connections(self) -> int:
        return self.peer.connections * self.load.connections

    @property
    def limit(self) -> int:
        """Seconds after which the load ends by itself, whatever becomes of the benchmark."""
        return 30 + round(10 * self.seconds)


class Flow(abc.ABC):
    """A timed flow is measured between open_window and close_window. Others time themselves."""

    timed = True

    def __init__(self, order: Order, sender: int) -> None:
        self.order = order
        self.sender = sender
        self.processes: list[Process] = []
        self.window = 0.0
        self._opened = 0.0

    def spawn(self, *command: str) -> Process:
        self.processes.append(Process(*command))
        return self.processes[-1]

    def check_provider(self, process: Process) -> None:
        """Takes a process that has opened its device."""
        if self.order.provider:
            maps = process.proc("maps")
            if not maps:
                raise process.failure()
            self.check_maps(maps)

    def check_maps(self, maps: str) -> None:
        if self.order.provider:
            builds.check_provider(maps, self.order.provider)

    @abc.abstractmethod
    def prepare(self) -> None:
        """Does what it can ahead of its turn, and then uses no CPU time."""

    @abc.abstractmethod
    def start(self) -> None: ...

    def wait_until_sending(self) -> None:
        return

    def open_window(self) -> None:
        self._opened = time.monotonic()

    def close_window(self) -> None:
        self.window = time.monotonic() - self._opened

    @abc.abstractmethod
    def stop(self) -> None: ...

    @abc.abstractmethod
    def result(self) -> Record:
        """Gives messages_per_s, or median_us and p99_us, or with a neighbour both and more.

        A stream gives only instructions_per_packet.
        """

    def close(self) -> None:
        while self.processes:
            self.processes.pop().close()
