# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The manual's walk-through, and one scenario in both worlds. Run inside tools/vm."""

import os
import re
import subprocess

from lab_tool import counter, in_lab, simulated

from softmrc import CHECKOUT

LINK = "plane1-leaf0-spine1"


def sent_up(output):
    return [int(row.split()[3]) for row in re.findall(r"^plane\S+ +up .*", output, re.MULTILINE)]


def test_the_walk_through():
    page = (CHECKOUT / "Documentation/walk-through.md").read_text()
    blocks = re.findall(r"^```sh walk\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    patience = str(60 * int(os.environ["MRC_TIME_SCALE"]))

    def step():
        command = ["timeout", patience, "bash", "-ec", blocks.pop(0)]
        return subprocess.check_output(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, text=True)

    step()
    assert len(set(re.findall(r"fc00:0:1000:200[01]:1001:8002::(?:@2)?", step()))) == 4

    collective = step()
    assert "4 ranks have exchanged every byte correctly" in collective
    assert [carried > 262144 for carried in sent_up(collective)] == [True] * 4
    for host in range(4):
        assert counter(host, "rx_decapsulated") >= 3 * 3 * 262144 // 4096

    step()
    assert counter(0, "tx_resends") > 0
    assert re.fullmatch(rf"{LINK} loses [\d.]+ % in both directions \(.*\)\n", step())
    before, after = sent_up(step())
    assert after - before < 4096
    assert step().startswith("no link is to blame")
    assert blocks == []


def test_a_run_makes_its_faults_and_gives_the_simulator_s_results():
    cut = "links=[{spine: 1, direction: up, at: 200ms, dead: true}]"
    settings = ["guest/spray4", "duration=100s", "warmup=0", "workload.size=16MB", cut]
    real, model = in_lab(*settings), simulated(*settings)

    assert real["label"] == "mrc recycle (lab)"
    assert (real.keys(), real["summary"].keys()) == (model.keys(), model["summary"].keys())
    assert real["summary"]["bytes"] == real["counters"]["rx_data_bytes"] == 16_000_000
    assert real["summary"]["unfinished_flows"] == 0 < real["summary"]["resends"]
    assert [path["losses"] > 0 for path in real["paths"]] == [False, True, False, False]
    assert [epoch["ceiling_bps"] for epoch in real["epochs"]] == [
        epoch["ceiling_bps"] for epoch in model["epochs"]
    ]
