# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Holds this build's medians against the baseline's."""

import dataclasses
from collections.abc import Iterator

from .cases import CASES, GROUPS
from .model import BASELINE, Case
from .results import NEVER, Row, Spread, Table

TOLERANCE_PERCENT = 5
# The figures that are compared, and whether more is better.
_MORE_IS_BETTER = {
    "mbit": True,
    "messages_per_s": True,
    "median_us": False,
    "p99_us": False,
    "mean_us": False,
    "max_us": False,
    "neighbour_mbit": True,
    "neighbour_percent": True,
    "busy_ns_per_byte": False,
    "kernel_ns_per_byte": False,
    "instructions_per_packet": False,
    "jain": True,
    "recovery_s": False,
    "resent_percent": False,
    "needless_percent": False,
    "resends_per_loss": False,
    "least_path_percent": True,
    "most_path_percent": False,
}
_HEADLINE = {(case.name, target.figure) for case in GROUPS["headline"] for target in case.targets}


@dataclasses.dataclass(frozen=True)
class Comparison:
    case: Case
    figure: str
    # This build's median over the baseline's, if there is one.
    ratio: float | None
    outcome: str
    remark: str = ""
    failed: bool = False


def _ratio(ours: Spread, theirs: Spread) -> float | None:
    if NEVER in (ours.median, theirs.median) or not theirs.median:
        return None
    return ours.median / theirs.median


def _compare(case: Case, figure: str, this: Row, baseline: Row) -> Comparison:
    headline = (case.name, figure) in _HEADLINE
    ours, theirs = this.figures.get(figure), baseline.figures.get(figure)
    if not ours or not theirs:
        absent = "the baseline" if ours else "this build"
        outcome = "FAILED" if headline else "not judged"
        return Comparison(case, figure, None, outcome, f"no figure of {absent}", headline)
    ratio = _ratio(ours, theirs)
    if this.boot != baseline.boot:
        return Comparison(case, figure, ratio, "not judged", "across boots")
    above = 100 * ours.median > (100 + TOLERANCE_PERCENT) * theirs.median
    below = 100 * ours.median < (100 - TOLERANCE_PERCENT) * theirs.median
    if not above and not below:
        return Comparison(case, figure, ratio, "level")
    overlap = ours.least <= theirs.most and theirs.least <= ours.most
    remark = "ranges overlap" if overlap else ""
    if above == _MORE_IS_BETTER[figure]:
        return Comparison(case, figure, ratio, "better", remark)
    return Comparison(case, figure, ratio, "WORSE" if headline else "worse", remark, headline)


def _figures(case: Case, this: Row, baseline: Row) -> list[str]:
    wanted = {*this.figures, *baseline.figures}
    wanted |= {figure for name, figure in _HEADLINE if name == case.name and not wanted}
    # The two rates have the same ratio.
    wanted.discard("mbit" if (case.name, "messages_per_s") in _HEADLINE else "messages_per_s")
    return [figure for figure in _MORE_IS_BETTER if figure in wanted]


def comparisons(table: Table) -> Iterator[Comparison]:
    for case in CASES.values():
        this, baseline = table.get((case.name, "mrc")), table.get((case.name, BASELINE))
        if this and baseline:
            for figure in _figures(case, this, baseline):
                yield _compare(case, figure, this, baseline)
