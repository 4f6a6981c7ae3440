# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Times a repaired path's return to service."""

from collections.abc import Sequence

from . import fabric
from .meter import Reading, path_meter
from .process import Process, keep_running

PATIENCE = 4
_INTERVAL = 0.25
_FEWEST_BYTES = 65536


def in_service(readings: Sequence[Reading], path: int) -> bool:
    """Whether the path had half of an even share in the last interval. Probes come nowhere near."""
    now, latest = readings[-1]
    earlier = [counts for then, counts in readings if then <= now - _INTERVAL]
    if not earlier:
        return False
    carried = {each: latest[each] - earlier[-1][each] for each in latest}
    return carried[path] >= max(_FEWEST_BYTES, sum(carried.values()) / len(carried) / 2)


def time_recovery(path: int, load: Sequence[Process]) -> float | None:
    """Repairs the path. Gives the seconds to the end of its first interval in service, if any."""
    with path_meter() as read:
        fabric.run(f"repair {path}")
        readings = [read()]
        while (elapsed := readings[-1][0] - readings[0][0]) < PATIENCE:
            if in_service(readings, path):
                return elapsed
            keep_running(load, 0.05)
            readings.append(read())
        return None
