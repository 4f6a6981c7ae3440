# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Calls tools/fabric and mrc-sim on scenario files."""

import json
import subprocess
from pathlib import Path

from softmrc import CHECKOUT, output_of

SCENARIOS = CHECKOUT / "tools/sim/scenarios"


def fabric(*words):
    return output_of(CHECKOUT / "tools/fabric", *words)


def refusal(*words):
    done = subprocess.run([CHECKOUT / "tools/fabric", *words], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def scenario(name, *settings):
    return [SCENARIOS / f"{name}.yaml", *(f"--set={each}" for each in settings)]


def in_lab(*arguments):
    return json.loads(fabric("run", "--json", *scenario(*arguments)))["runs"][0]


def simulated(*arguments):
    return json.loads(output_of("mrc-sim", "--json", *scenario(*arguments)))["runs"][0]


def counter(host, name):
    return int(Path(f"/sys/class/infiniband/mrc_host{host}/hw_counters/{name}").read_text())


def links(pattern="all"):
    return {row["link"]: row for row in json.loads(fabric("stats", pattern, "--json"))["links"]}


def faults():
    return json.loads(fabric("locate", "--json"))["faults"]
