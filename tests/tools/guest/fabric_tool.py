# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Calls tools/fabric and reads the state that it changes."""

import json
import os
import subprocess

from softmrc import CHECKOUT

A, B = "fd00:a::2", "fd00:b::2"
FABRIC = str(CHECKOUT / "tools/fabric")
PATIENCE = 5 * int(os.environ.get("MRC_TIME_SCALE", 1))


def run(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def fabric(line):
    return run(FABRIC, *line.split())


def refusal(line):
    done = subprocess.run([FABRIC, *line.split()], capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


def ip(*lines, namespace=()):
    command = ["ip", "-6", *namespace, "-batch", "-"]
    return subprocess.check_output(command, input="\n".join(lines) + "\n", text=True)


def host_state():
    state = ip("link", "rule", "route show table all", "address", "netns list")
    return state, run("ip", "-4", "rule"), os.listdir("/sys/class/infiniband")


def stats(direction="forward"):
    """Each counter, as a list by path."""
    lanes = [path[direction] for path in json.loads(fabric("stats --json"))["paths"]]
    return {name: [lane[name] for lane in lanes] for name in lanes[0]}
