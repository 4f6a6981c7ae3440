# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""tests/conformance/check-table, on a small checkout of its own."""

import subprocess

import pytest

from softmrc import CHECKOUT

TABLE = """\
| Id | Requirement | Level | Section | Status | Tests |
|---|---|---|---|---|---|
| QP-1 | Wraps | must | 7.5 | met | `wire.wraps` |
| QP-2 | Writes | must | 5.1 | met | `Sender.writes` |
| EV-1 | Rotates | must | 9.3 | pending | |
"""


def check(root, table):
    files = {
        "Documentation/conformance.md": table,
        "tests/conformance/cases/wire.py": '@case("QP-1", ipv6=True)\ndef wraps(peer): ...\n',
        "tests/unit/sender.cpp": "TEST_F(Sender, writes) {\n}\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    command = [CHECKOUT / "tests/conformance/check-table", root]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "table", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n")], ids=["lf", "crlf"]
)
def test_a_complete_table_passes(tmp_path, table):
    result = check(tmp_path, table)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pending", "met", ":5: EV-1 has no test"),
        ("Sender.writes", "Sender.reads", "QP-2 names Sender.reads, which does not exist"),
        ("Sender.writes", "wire.wraps", "QP-2 names wire.wraps, which does not claim it"),
        ("QP-1", "QP-3", "wire.wraps claims QP-1, which Documentation/conformance.md lacks"),
        ("EV-1", "QP-2", "QP-2 is listed twice"),
        ("pending", "soon", "EV-1 has the status 'soon'"),
        ("| 9.3 ", "", "EV-1 has 5 columns"),
    ],
)
def test_each_fault_is_named(tmp_path, old, new, message):
    result = check(tmp_path, TABLE.replace(old, new))
    assert result.returncode == 1
    assert message in result.stderr
