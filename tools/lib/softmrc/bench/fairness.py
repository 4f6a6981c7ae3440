# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Two processes on one device as a flow: one with many busy QPs, and its neighbour with one QP.

perftest cannot be the neighbour. ib_write_lat waits for the peer's answer, not for a completion,
and ib_write_bw -t 1 gives only a mean.
"""

import json
import signal

from .. import BUILD
from . import Record, SampleError, fabric
from .flow import Flow
from .process import Process

PROGRAM = "mrc-bench-fairness"
# Writes outstanding on each busy QP. A lone one needs more to outlast the polling of its CQ.
_CROWD_DEPTH = 2
_NEIGHBOUR_DEPTH = 16


def _figures(output: str) -> Record:
    try:
        return dict(json.loads(output.splitlines()[-1]))
    except (IndexError, ValueError):
        raise SampleError(f"{PROGRAM} printed no result") from None


def combine(crowd_output: str, neighbour_output: str, neighbour_size: int) -> Record:
    neighbour = _figures(neighbour_output)
    if "messages_per_s" in neighbour:
        neighbour = {"neighbour_mbit": neighbour["messages_per_s"] * neighbour_size * 8 / 1e6}
    return _figures(crowd_output) | neighbour


def _await_line(process: Process, word: str, what: str) -> None:
    process.wait_until(what, lambda: word in process.output().splitlines())


class Fairness(Flow):
    def prepare(self) -> None:
        return

    def _connect(self, mode: str, *numbers: int) -> Process:
        family = self.order.peer.family
        process = self.spawn(
            *(str(BUILD / "userspace/bin" / PROGRAM), mode),
            *(fabric.sending_device(family, self.sender), f"{family}_b"),
            *map(str, (3 * self.order.limit, *numbers)),
        )
        _await_line(process, "ready", "connect")
        self.check_provider(process)
        return process

    def start(self) -> None:
        load = self.order.load
        assert load.neighbour
        self._size = load.neighbour.size
        self._crowd = self._connect("busy", load.size, self.order.connections, _CROWD_DEPTH)
        if load.neighbour.serial:
            self._neighbour = self._connect("serial", self._size)
        else:
            self._neighbour = self._connect("busy", self._size, 1, _NEIGHBOUR_DEPTH)

    def wait_until_sending(self) -> None:
        for process in (self._crowd, self._neighbour):
            process.send(signal.SIGRTMIN)
            _await_line(process, "sending", "start")

    def _advance(self) -> None:
        for process in self.processes:
            process.send(signal.SIGRTMIN)

    def open_window(self) -> None:
        self._advance()

    def close_window(self) -> None:
        self._advance()

    def stop(self) -> None:
        # The neighbour's last write must meet the same load as its others.
        for process in (self._neighbour, self._crowd):
            process.send(signal.SIGRTMIN)
            process.finish(self.order.limit)

    def result(self) -> Record:
        return combine(self._crowd.output(), self._neighbour.output(), self._size)
