# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""fabric run, beside the simulator. Its rates need a machine that has nothing else to do."""

import subprocess

import pytest
from lab_tool import in_lab, refusal, scenario, simulated

SHORT = ["duration=100s", "warmup=0", "workload.size=300kB"]


@pytest.mark.parametrize(
    "name",
    [
        *("guest/spray4", "guest/loss5", "guest/slow4", "guest/planes4", "guest/incast-trim"),
        *("lab/four-hosts", "lab/link-failure", "lab/all-to-all", "lab/all-reduce"),
        *("lab/three-tiers", "lab/sixteen-hosts"),
    ],
)
def test_the_total_rates_agree(name):
    real, model = (run(name)["summary"] for run in (in_lab, simulated))
    rates = [summary["total_rate_bps"] / 1e6 for summary in (model, real)]
    print(
        f"| `{name}` | {rates[0]:.1f} | {rates[1]:.1f} | {100 * (rates[1] / rates[0] - 1):+.1f} % |"
    )
    assert real["failed_qps"] == real["unfinished_flows"] == 0
    assert rates[1] == pytest.approx(rates[0], rel=0.1)


@pytest.mark.parametrize("operation", ["send", "read"])
def test_each_operation_moves_every_byte_over_several_qps(operation):
    settings = [f"workload.operation={operation}", "transport.qps=3", "workload.message=10kB"]
    run = in_lab("lab/four-hosts", *SHORT, *settings, "fabric.link.loss=1%")
    assert [flow["bytes"] for flow in run["flows"]] == [300_000] * 4
    assert run["counters"]["ext_tx_packets"] > 4 * 30
    assert run["summary"]["losses"] > 0


def test_the_transport_s_keys_reach_the_driver():
    settings = ["transport={policy: single, evs: 8, cc: nscc, congestion: configured, mtu: 1024}"]
    run = in_lab("guest/spray4", *SHORT, *settings)
    assert run["summary"]["packets"] == -(-65536 // 1024) * 4 + -(-(300_000 % 65536) // 1024)
    assert sum(path["data_bytes"] > 200_000 for path in run["paths"]) == 1


def test_switches_route_around_withdrawn_links():
    rules = "links=[{spine: 0, withdrawn: true}, {leaf: 1, spine: 1, at: 1ms, withdrawn: true}]"
    late = "workload.flows=[{from: 0, to: 1, start: 2s}]"
    run = in_lab("guest/spray4", *SHORT, rules, late)
    assert [path["data_bytes"] > 20_000 for path in run["paths"]] == [False, False, True, True]


def test_a_run_says_when_the_cpus_are_its_bottleneck():
    unshaped = scenario("lab/four-hosts", "fabric.link.rate=100Gbps", "fabric.link.delay=1us")
    command = ["fabric", "run", *unshaped, "--set=duration=3s"]
    assert "% busy" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_a_qp_that_fails_is_a_result():
    dead = ["links=[{tier: spine, at: 1ms, dead: true}]", "transport.timeout=10"]
    summary = in_lab("guest/spray4", "warmup=0", "duration=100s", *dead)["summary"]
    assert summary["failed_qps"] == 1


def test_what_the_driver_cannot_do_is_refused_before_anything_is_built():
    for setting, complaint in {
        "transport={protocol: roce, congestion: off}": "transport.protocol: 'roce' is a model",
        "transport.mpr=4": "transport.mpr: the lab's QPs are made by plain verbs",
        "workload.message=1GiB": "over half of this machine's memory",
        "links=[{at: 1s, for: 1ms, dead: true}]": "links.1: the kernel cannot follow",
        "links=[{at: 1s, ecn: true}]": "links.1.ecn: a queue cannot change its kind",
    }.items():
        assert complaint in refusal("run", *scenario("guest/spray4", setting))
