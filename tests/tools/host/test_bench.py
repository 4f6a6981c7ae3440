# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""How the benchmark judges its measurements."""

import pytest

from softmrc import bench
from softmrc.measure import Sample

EVEN = [25, 25, 25, 25]


@pytest.mark.parametrize(
    ("case", "mrc", "misses"),
    [
        ("seeds", Sample(88.0, EVEN, 0, 0), []),
        ("seeds", Sample(87.8, EVEN, 0, 0), ["below 90 %"]),
        ("policies", Sample(95, [31, 23, 23, 23], 0, 0), ["a path outside 20 to 30 %"]),
        ("loss", Sample(83.1, EVEN, 100, 200), []),
        ("loss", Sample(83.0, EVEN, 100, 201), ["below 85 %", "over 2 resends per loss"]),
        ("direct", Sample(400, [100], 0, 0), []),
        ("direct", Sample(399, [100], 0, 0), ["slower than rxe"]),
    ],
)
def test_targets(case, mrc, misses):
    scenarios, target = bench.CASES[case]
    assert target.misses(scenarios[0], mrc, Sample(400, [100], 0, None)) == misses


def test_the_reported_run_is_the_median_one():
    runs = [Sample(90, EVEN, 1, 1), Sample(10, EVEN, 2, 2), Sample(80, EVEN, 3, 3)]
    assert bench.median(runs) == runs[2]
