# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The command line, and that the man page, the manual and the completion keep up with it."""

import functools
import re
import shlex
import subprocess

import pytest
from tool import MRCCTL, mrcctl, refusal, shell

from softmrc import CHECKOUT

SOURCES = CHECKOUT / "userspace/mrcctl"


def subcommands(line):
    listing = mrcctl(f"{line} --help").partition("Subcommands:\n")[2]
    return re.findall(r"^  ([a-z-]+)", listing, re.M)


@functools.cache
def commands():
    return [
        f"{noun} {verb}".strip() for noun in subcommands("") for verb in subcommands(noun) or [""]
    ]


def options(command):
    return set(re.findall(r"--[a-z-]+", mrcctl(f"{command} --help"))) - {"--help"}


def keys(command):
    listing = mrcctl(f"{command} --help").partition("Keys: ")[2].split("\n\n")[0]
    return {item.split()[0] for item in re.split(r",\s", listing) if item}


def complete(line):
    words = shlex.join([MRCCTL, *line.split(" ")])
    script = f"""
        . {SOURCES}/mrcctl.bash
        COMP_WORDS=({words}) COMP_CWORD={line.count(" ") + 1}
        _mrcctl || true
        echo "${{COMPREPLY[*]}}"
    """
    return set(shell(script).split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lnk", "not expected: lnk"),
        ("link add mrc0", "usage: mrcctl link add DEV NETDEV..."),
        ("link delete a b", "usage: mrcctl link delete DEV"),
        ("link add a 1 2 3 4 5 6 7 8 9", "at most 8 ports"),
        ("port set a 9 up", "bad port '9'; use a whole number from 1 to 8"),
        ("port set a 1 sideways", "use down or up"),
        ("device set a udp-port 1 udp-port 2", "udp-port is given twice"),
        ("device set a colour red", "no setting 'colour'"),
        ("format add a one mode udp", "bad id 'one'"),
        ("format add a 1 mode", "mode needs a value"),
        ("ev-profile add a 1 field 16", "bad field '16'"),
        ("probe fd00::x", "use an IPv6 or IPv4 address"),
        ("probe ::1 --timeout 6", "bad --timeout '6'"),
        ("probe ::1 --count 2 --tries 2", "exclude each other"),
        ("probe ::1 --reports 2", "need --continuous"),
        ("prefix add a 10.1.2.3/8 ev-profile 1", "use 10.0.0.0/8 or 10.1.2.3"),
        ("prefix delete a 10.0.0.0/33", "bad prefix length '33'"),
        ("top --interval 0", "bad --interval '0'"),
        ("monitor --group all", "use ev, change or path"),
        ("stats --json --prometheus", "exclude each other"),
    ],
)
def test_bad_usage_is_named_with_status_2(line, cause):
    assert cause in refusal(line, status=2)


def test_the_man_page_is_well_formed_and_both_manuals_complete():
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=999n", SOURCES / "mrcctl.8"]
    page = subprocess.run(groff, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    assert len(commands()) > 25
    for manual in page.stdout, (CHECKOUT / "Documentation/mrcctl.md").read_text():
        for command in commands():
            wanted = {command, *options(command), *keys(command)}
            assert {word for word in wanted if word not in manual} == set()


def test_completion_offers_every_command_option_and_key():
    assert complete("") == set(subcommands(""))
    assert complete("--json ev") == {"ev-profile"}
    assert complete("format add mrc0 1 mode s") == {"srv6", "structured"}
    assert complete("ev-profile set mrc0 1 policy s") == {"single", "skip"}
    for noun in subcommands(""):
        assert not subcommands(noun) or complete(f"{noun} ") == set(subcommands(noun))
    for command in commands():
        assert complete(f"{command} --") == options(command) | {"--help", "--json"}
        if wanted := keys(command):
            before = "mrc0" if command.startswith("device") else "mrc0 1"
            assert complete(f"{command} {before} ") == wanted
