# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Records what each path carries while one of them is cut and repaired."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable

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
    # Times count from the first reading.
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


def _watch(flow: Perftest, read: Callable[[], Reading]) -> list[Reading]:
    readings = [read()]
    while time.monotonic() < readings[0][0] + _PHASE_SECONDS:
        keep_running(flow.processes, _INTERVAL)
        readings.append(read())
    return readings


def record(order: Order, path: int | None) -> Timeline:
    """Cuts the given path, or else the busiest."""
    with contextlib.closing(Perftest(order, 0)) as flow, path_meter() as read:
        flow.prepare()
        flow.start()
        flow.wait_until_sending()
        before = _watch(flow, read)
        carried = _mbit(before[0], before[-1])
        path = path or 1 + carried.index(max(carried))
        with fabric.impaired(f"{path} --loss 100"):
            during = _watch(flow, read)
        after = _watch(flow, read)
    origin = before[0][0]
    readings = [(when - origin, counts) for when, counts in (*before, *during, *after)]
    title = f"{order.peer.title} {order.settings}"
    return Timeline(title, readings, path, before[-1][0] - origin, during[-1][0] - origin)
