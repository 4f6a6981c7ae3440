# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Holds MRC's figures against their targets."""

import dataclasses

from .cases import CASES
from .compare import comparisons
from .model import Case, Target
from .results import Spread, Table

MET, MISSED = "met", "MISSED"


@dataclasses.dataclass(frozen=True)
class Verdict:
    case: Case
    target: Target
    # The figure or the ratio, if there is one.
    value: float | None
    outcome: str
    remark: str = ""


def _value(spread: Spread, target: Target) -> float:
    return spread.most if target.worst else spread.median


def _judge(table: Table, case: Case, target: Target) -> Verdict:
    ours = table[case.name, "mrc"]
    if ours.errors:
        return Verdict(case, target, None, MISSED, "MRC failed")
    if target.figure not in ours.figures:
        return Verdict(case, target, None, "not judged", "not measured")
    value, remark = _value(ours.figures[target.figure], target), ""
    if target.peer or target.case:
        other = table.get((target.case or case.name, target.peer or "mrc"))
        base = other.figures.get(target.figure) if other else None
        if not other or not base or not base.median:
            return Verdict(case, target, None, "not judged", "nothing to compare with")
        value /= _value(base, target)
        remark = "" if other.boot == ours.boot else "across boots"
    too_low = target.at_least is not None and value < target.at_least
    too_high = target.at_most is not None and value > target.at_most
    if not too_low and not too_high:
        return Verdict(case, target, value, MET, remark)
    return Verdict(case, target, value, "not reached" if target.goal else MISSED, remark)


def verdicts(table: Table) -> list[Verdict]:
    measured = [case for case in CASES.values() if (case.name, "mrc") in table]
    return [_judge(table, case, target) for case in measured for target in case.targets]


def passed(table: Table) -> bool:
    failed = any(row.errors for (_, peer), row in table.items() if peer == "mrc")
    failed |= any(comparison.failed for comparison in comparisons(table))
    return not failed and all(verdict.outcome != MISSED for verdict in verdicts(table))
