# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs mrcctl as a user does."""

import json
import os
import shlex
import subprocess
import time

from softmrc import BUILD, CACHE, CHECKOUT

MRCCTL = str(BUILD / "userspace/bin/mrcctl")
SAMPLE = CHECKOUT / "tests/mrcctl/version-1.yaml"
PROMETHEUS = CACHE / "prometheus/usr/bin"
PATIENCE = 15 * int(os.environ.get("MRC_TIME_SCALE", 1))
UNPRIVILEGED = "setpriv --bounding-set -net_admin"


def attempt(line, text=None, prefix=""):
    command = [*shlex.split(prefix), MRCCTL, *shlex.split(line)]
    return subprocess.run(
        command, input=text or "", capture_output=True, text=True, timeout=PATIENCE
    )


def mrcctl(line, text=None, prefix=""):
    done = attempt(line, text, prefix)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def data(line, text=None, prefix=""):
    return json.loads(mrcctl("--json " + line, text, prefix))


def refusal(line, text=None, prefix="", status=1):
    done = attempt(line, text, prefix)
    assert (done.returncode, done.stdout) == (status, ""), (line, done.stderr)
    return done.stderr


def complaints(line="", prefix=""):
    done = attempt(f"--json doctor {line}", prefix=prefix)
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == any(finding["result"] == "error" for finding in findings)
    assert all((finding["result"] == "ok") == (not finding["remedy"]) for finding in findings)
    return {finding["check"]: finding for finding in findings if finding["result"] != "ok"}


def inside(namespace):
    """As a container's runtime enters it: with the host's sysfs."""
    return f"nsenter --net=/run/netns/{namespace}"


def edited(old, new, text=None):
    text = text or SAMPLE.read_text()
    assert text.count(old) == 1, old
    return text.replace(old, new)


def line_with(fragment, text):
    return text[: text.index(fragment)].count("\n") + 1


def by_id(profiles):
    return {profile["id"]: profile for profile in profiles}


def shell(script):
    return subprocess.check_output(["bash", "-ec", script], text=True, timeout=PATIENCE)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
