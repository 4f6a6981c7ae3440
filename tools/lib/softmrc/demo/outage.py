# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Records what each path carries while one of them is cut and repaired."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ..bench import fabric
from ..bench.flow import Order
from ..bench.meter import Reading, path_meter
from ..bench.perftest import Perftest
from ..bench.process import keep_running

_INTERVAL = 0.25
_PHASE_SECONDS = 4


@dataclasses.dataclass(frozen=True)
class Timeline:
    title: str
    # Every timeline has its cut at the same time, so that several fit one chart.
    readings: list[Reading]
    path: int
    cut: float
    repaired: float

    @property
    def end(self) -> float:
        return self.readings[-1][0]

    def rates(self) -> list[tuple[float, list[float]]]:
        """The middle of each interval, and each path's Mb/s in it."""
        return [
            ((start + end) / 2, _mbit((start, before), (end, after)))
            for (start, before), (end, after) in itertools.pairwise(self.readings)
        ]

    def mean_rates(self, start: float, end: float) -> list[float]:
        def latest(moment: float) -> Reading:
            return [reading for reading in self.readings if reading[0] <= moment][-1]

        return _mbit(latest(start), latest(end))


def _mbit(first: Reading, last: Reading) -> list[float]:
    return [
        (last[1][path] - first[1][path]) * 8e-6 / (last[0] - first[0]) for path in sorted(last[1])
    ]


def _watch(flow: Perftest, read: Callable[[], Reading], done: Callable[[], bool]) -> list[Reading]:
    readings = []
    while not done():
        keep_running(flow.processes, _INTERVAL)
        readings.append(read())
    return readings


def _after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


def _change_fabric(words: str) -> float:
    """Returns when the change took effect, which is at the end of the command."""
    fabric.run(words)
    return time.monotonic()


def record(order: Order, path: int | None) -> Timeline:
    """Cuts the given path, or else the busiest."""
    with (
        contextlib.closing(Perftest(order, 0)) as flow,
        path_meter() as read,
        # An emulated command takes as long as several intervals.
        ThreadPoolExecutor(1) as commands,
    ):
        flow.prepare()
        flow.start()
        flow.wait_until_sending()
        readings = [read(), *_watch(flow, read, _after(_PHASE_SECONDS))]
        carried = _mbit(readings[0], readings[-1])
        path = path or 1 + carried.index(max(carried))
        cut = commands.submit(_change_fabric, f"impair {path} --loss 100")
        readings += _watch(flow, read, _after(_PHASE_SECONDS))
        repaired = commands.submit(_change_fabric, "repair all")
        readings += _watch(flow, read, repaired.done)
        readings += _watch(flow, read, _after(_PHASE_SECONDS))
    origin = cut.result() - _PHASE_SECONDS
    readings = [(when - origin, counts) for when, counts in readings if when >= origin]
    title = f"{order.peer.title} {order.settings}"
    return Timeline(title, readings, path, _PHASE_SECONDS, repaired.result() - origin)
