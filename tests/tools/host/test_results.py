# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A test run must not look better than it was."""

import pytest

from softmrc import testrun
from softmrc.results import Tally, count_junit, count_ktap

# A report's lines are joined by "|"; then the cases that passed and those that failed.
REPORTS = {
    "flat": ("KTAP version 1|1..2|ok 1 a|not ok 2 b", 1, 1),
    "plan last": ("ok 1 a|ok 2 b|1..2", 2, 0),
    "leaves only": ("1..2|  KTAP version 1|  1..2|  ok 1 x|  ok 2 y|ok 1 a|ok 2 b", 3, 0),
    "three levels": ("1..1|  1..1|    1..2|    ok 1 p|    ok 2 q|  ok 1 x|ok 1 a", 2, 0),
    "a failed leaf counts once": ("1..1|  1..2|  ok 1 x|  not ok 2 y|not ok 1 a", 1, 1),
    "a parent cannot hide a leaf": ("1..1|  1..1|  not ok 1 x|ok 1 a", 0, 1),
    "a parent fails by itself": ("1..1|  1..1|  ok 1 x|not ok 1 a", 1, 1),
    "everything skipped": ("1..2|ok 1 a # SKIP no device|ok 2 # skip", 0, 2),
    "skipped by plan": ("1..0 # SKIP not root", 0, 1),
    "subtests skipped by plan": ("1..1|  1..0 # SKIP|ok 1 a", 0, 1),
    "no output": ("", 0, 1),
    "no plan": ("ok 1 a", 1, 1),
    "missing results": ("1..3|ok 1 a", 1, 2),
    "too many results": ("1..1|ok 1 a|ok 2 b", 2, 1),
    "a repeated number": ("1..2|ok 1 a|ok 1 a", 2, 1),
    "a short subtest plan": ("1..1|  1..2|  ok 1 x|ok 1 a", 1, 1),
    "cut off in subtests": ("1..1|  1..2|  ok 1 x", 1, 2),
    "subtests without a parent": ("1..1|ok 1 a|  1..1|  ok 1 x", 2, 1),
    "bail out": ("1..1|ok 1 a|Bail out! no module", 1, 1),
    "chatter": ("1..1|# not ok 1 quoted|  okay then|ok 1 a", 1, 0),
}


@pytest.mark.parametrize("name", REPORTS)
def test_ktap(name):
    report, passed, failed = REPORTS[name]
    tally = count_ktap(report.split("|"))
    assert (tally.passed, len(tally.failures)) == (passed, failed)


def test_a_failure_is_named_with_its_parents():
    assert count_ktap(["1..1", "  1..1", "  not ok 1 x", "not ok 1 a"]).failures == ["a: x"]


def test_junit_passes_only_what_ran_and_passed(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text(
        """<testsuite><testcase name="a"><system-out/></testcase>
        <testcase name="b"><failure/></testcase><testcase name="c"><skipped/></testcase>
        <testcase name="d" status="disabled"/></testsuite>"""
    )
    assert count_junit(report) == Tally(1, ["b (failure)", "c (skipped)", "d (disabled)"])


def test_an_empty_junit_report_fails(tmp_path):
    (tmp_path / "report.xml").write_text("<testsuite/>")
    assert count_junit(tmp_path / "report.xml") == Tally(0, ["no tests"])


def test_an_earlier_runs_report_is_not_counted(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text('<testsuite><testcase name="a"/></testsuite>')
    assert testrun.run_junit(["true"], report) == Tally(0, ["no report"])


def test_the_last_line_sums_all_stages(capsys):
    assert testrun.run_stages({"one": lambda: Tally(2), "two": lambda: Tally(3)}) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "5 passed, 0 failed"
