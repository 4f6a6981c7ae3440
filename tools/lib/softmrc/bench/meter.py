# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Reads what the paths of spray4 have carried, cheaply enough to do so under load."""

import contextlib
import time
from collections.abc import Callable, Iterator

from .process import Process

# A time, and the bytes that each path has carried by then.
Reading = tuple[float, dict[int, int]]


def _read(witness: Process) -> Reading:
    rows = [line.replace(":", " ").split() for line in witness.proc("net/dev").splitlines()[2:]]
    sent = {int(row[0][1]): int(row[9]) for row in rows if row[0] in ("p1", "p2", "p3", "p4")}
    return time.monotonic(), sent


@contextlib.contextmanager
def path_meter() -> Iterator[Callable[[], Reading]]:
    # Through a process in the leaf, its counters can be read without starting another.
    with contextlib.closing(Process("ip", "netns", "exec", "leafa", "sleep", "120")) as witness:
        witness.wait_until("enter leafa", lambda: witness.proc("comm") == "sleep\n")
        yield lambda: _read(witness)


def busiest_path(before: Reading, after: Reading) -> int:
    return max(after[1], key=lambda path: after[1][path] - before[1][path])
