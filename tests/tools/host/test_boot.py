# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""tools/vm with real guests."""

import subprocess

from softmrc import CHECKOUT


def boot(script, *arguments, stdin=""):
    command = [CHECKOUT / "tools/vm", "--no-module", "--no-build", "--timeout", "180", "--"]
    command += ["bash", "-c", script, "bash", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def test_a_command_runs_as_root_in_the_checkout_with_its_arguments_intact():
    arguments = ["two words", "", "$(id)", "`id`", "it's", '"', "--", "a\nb", "*", "é"]
    script = """
        sleep 1000 &
        printf '%s|' "$@" "$EUID" "$PWD" "$(type -P fabric)" "$(cat)" /sys/class/net/*
        test -d /sys/module/ib_uverbs && echo complaint >/dev/stderr
        exit 42
    """
    done = boot(script, *arguments, stdin="input")
    expected = ["0", str(CHECKOUT), f"{CHECKOUT}/tools/fabric", "input", "/sys/class/net/lo", ""]
    assert done.stdout.split("|") == arguments + expected
    assert done.stderr.endswith("complaint\n")
    assert done.returncode == 42


def test_a_panic_fails_the_run():
    done = boot("echo c >/proc/sysrq-trigger")
    assert done.returncode == 125
    assert "Kernel panic - not syncing: sysrq triggered crash" in done.stderr
