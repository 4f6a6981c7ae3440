# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Counts test cases in KTAP and JUnit reports. Only a case that ran and passed has passed."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree


@dataclasses.dataclass
class Tally:
    passed: int = 0
    failures: list[str] = dataclasses.field(default_factory=list)

    def add(self, other: "Tally", name: str) -> None:
        self.passed += other.passed
        self.failures += [f"{name}: {failure}" for failure in other.failures]


_KTAP_LINE = re.compile(
    r"""(?P<indent>\ *)(
        (?P<version>K?TAP\ version\ \d+)
        | 1\.\.(?P<plan>\d+)\s*(\#.*)?
        | (?P<verdict>ok|not\ ok)\ (?P<number>\d+)\b[\s-]*(?P<name>[^#]*)(\#\s*(?P<directive>.*))?
        | (?P<bail>Bail\ out!.*)
    )$""",
    re.VERBOSE,
)


@dataclasses.dataclass
class _Level:
    """The tests at one depth of indentation."""

    indent: int
    tally: Tally = dataclasses.field(default_factory=Tally)
    plans: list[int] = dataclasses.field(default_factory=list)
    numbers: list[int] = dataclasses.field(default_factory=list)

    def record(self, line: re.Match[str], subtests: Tally | None) -> None:
        name = line["name"].strip() or f"test {line['number']}"
        self.numbers.append(int(line["number"]))
        if subtests:
            self.tally.add(subtests, name)
            if subtests.failures:
                return
        if (line["directive"] or "").upper().startswith("SKIP"):
            self.tally.failures.append(f"{name}: {line['directive']}")
        elif line["verdict"] != "ok":
            self.tally.failures.append(name)
        elif not subtests:
            self.tally.passed += 1

    def close(self) -> Tally:
        failures = self.tally.failures
        if len(self.plans) != 1:
            failures.append(f"{len(self.plans)} plans instead of one")
        elif self.plans[0] == 0:
            failures.append("an empty plan")
        elif len(self.numbers) < self.plans[0]:
            missing = range(len(self.numbers) + 1, self.plans[0] + 1)
            failures += [f"no result for test {number}" for number in missing]
        elif self.numbers != list(range(1, self.plans[0] + 1)):
            failures.append(f"the results do not follow the plan 1..{self.plans[0]}")
        return self.tally


def _close_deeper(levels: list[_Level], indent: int) -> Tally | None:
    """Returns the subtests that wait for a result line at this indentation."""
    subtests = None
    while levels[-1].indent > indent:
        level = levels.pop()
        if subtests:
            _adopt_orphans(level, subtests)
        subtests = level.close()
    return subtests


def _adopt_orphans(level: _Level, subtests: Tally) -> None:
    level.tally.add(subtests, f"test {len(level.numbers) + 1}")
    if not subtests.failures:
        level.tally.failures.append(f"the subtests of test {len(level.numbers) + 1} have no parent")


def count_ktap(lines: Iterable[str]) -> Tally:
    """Counts the leaves; a parent adds a failure only when its subtests do not explain it."""
    levels = [_Level(0)]
    for text in lines:
        line = _KTAP_LINE.match(text.rstrip())
        if not line:
            continue
        indent = len(line["indent"])
        subtests = _close_deeper(levels, indent)
        if levels[-1].indent < indent:
            levels.append(_Level(indent))
        level = levels[-1]
        if line["verdict"]:
            level.record(line, subtests)
            continue
        if subtests:
            _adopt_orphans(level, subtests)
        if line["plan"]:
            level.plans.append(int(line["plan"]))
        elif line["bail"]:
            level.tally.failures.append(line["bail"])
    if subtests := _close_deeper(levels, 0):
        _adopt_orphans(levels[0], subtests)
    return levels[0].close()


def count_junit(report: Path) -> Tally:
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return Tally(failures=["no report"])
    tally = Tally(failures=[] if cases else ["no tests"])
    for case in cases:
        problems = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
        if case.get("status") == "disabled":
            problems.append("disabled")
        if problems:
            tally.failures.append(f"{case.get('name')} ({problems[0]})")
        else:
            tally.passed += 1
    return tally
