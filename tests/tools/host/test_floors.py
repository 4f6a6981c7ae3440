# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The check of the driver's floors, on a small driver of its own."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "tools/lib/check-floors"


def function(name, body="", static=False):
    return f"{'static ' if static else ''}void {name}(void)\n{{\n\t{body}\n}}\n"


SOUND = {
    "net/net.h": "void mrc_net_send(void);\n",
    "net/route.h": "void mrc_route(void);\n",
    "net/send.c": function("mrc_net_send") + function("mrc_route"),
    "paths/paths.h": "void mrc_paths_find(void);\n",
    "paths/find.c": function("mrc_paths_find"),
    "datapath/datapath.h": "void mrc_qp_send(void);\n",
    "datapath/qp.c": '#include "net/net.h"\n' + function("mrc_qp_send", "mrc_net_send();"),
}


def check(folder, added):
    for name, text in {**SOUND, **added}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    for source in folder.rglob("*.c"):
        command = ["cc", "-c", "-I", folder, source, "-o", source.with_suffix(".o")]
        subprocess.run(command, check=True)
    return subprocess.run([CHECK, folder, folder], capture_output=True, text=True, check=False)


def calls(name):
    """With a declaration of its own, so that only the objects can show it."""
    return f"void {name}(void);\n" + function("mrc_caller", f"{name}();")


def test_calls_downwards_pass(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("net/up.c", calls("mrc_qp_send"), "uses mrc_qp_send of datapath/, which is not below"),
        ("paths/across.c", calls("mrc_net_send"), "uses mrc_net_send of net/, which is not below"),
        ("datapath/inside.c", calls("mrc_route"), "uses mrc_route, which is not in net/net.h"),
        ("datapath/inside.h", '#include "net/route.h"\n', "includes net/route.h"),
        ("net/up.h", '#include "datapath/datapath.h"\n', "includes datapath/datapath.h"),
        ("net/bare.c", function("work", static=True), "work() lacks the prefix"),
        ("datapath/peek.h", "#define PSN(qp) (qp)->requester.next\n", "is the engine's own"),
        ("attic/old.h", "", "its folder is no floor"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, path, text, complaint):
    result = check(tmp_path, {path: text})
    assert result.returncode == 1
    (line,) = result.stdout.splitlines()
    assert line.startswith(path) and complaint in line
