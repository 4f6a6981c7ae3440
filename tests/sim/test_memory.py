# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs that are large, and runs that are too large."""

import json
import resource

import pytest

from softmrc.sim import SCENARIOS

MANY_FLOWS = "--set=workload={pattern: poisson, size: 1000, arrivals: 40000, load: 1%}"


def within(mebibytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)}


@pytest.mark.parametrize("protocol", ["mrc", "uet-rud"])
def test_the_qps_of_flows_that_have_ended_are_freed(sim, protocol):
    """They would need over 80 MiB. Loss and jitter make packets outlive their flows."""
    link = "--set=fabric.link={loss: 0.1%, jitter: 3us}"
    done = sim.attempt(MANY_FLOWS, link, f"--set=transport.protocol={protocol}", "--memory=64MiB")
    assert "0 QPs failed, 0 flows unfinished" in done.stdout, done.stderr


def test_a_host_s_pool_takes_memory_only_as_it_is_used(sim):
    """Whole, the pools would be 2 GiB."""
    settings = ["fabric.leaves=1024", "transport.reorder_blocks=32767", "workload.size=1"]
    done = sim.attempt(*(f"--set={setting}" for setting in settings), **within(128))
    assert "4096 hosts, 4096 flows" in done.stdout, done.stderr


@pytest.mark.parametrize(
    "setting, part",
    [
        ("fabric={planes: 8, leaves: 512, spines: 512}", "for links"),
        ("workload={pattern: poisson, arrivals: 16000000}", "for flows"),
        ("jobs=[{transport: {qps: 400}, workload: {queue_depth: 32768}}]", "for QPs"),
        ("fabric={routing: source, leaves: 128, spines: 1024, pods: 2, cores: 64}", "EVs"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_its_need(sim, setting, part):
    done = sim.attempt(f"--set={setting}", **within(512))
    assert done.returncode == 1
    assert "the run needs about" in done.stderr and "the limit is 512 MiB" in done.stderr
    assert part in done.stderr


def test_a_run_whose_flows_pile_up_is_stopped(sim):
    message = sim.refusal(MANY_FLOWS, "--set=links=[{tier: spine, rate: 1Mbps}]", "--memory=48MiB")
    assert "has outgrown the limit of 48 MiB" in message


@pytest.mark.parametrize("name", ["131072-hosts", "all-to-all-1024", "million-flows"])
def test_a_machine_of_12_gib_takes_the_large_scenarios(sim, name):
    sim.file.write_text(f"extends: {SCENARIOS}/large/{name}.yaml")
    assert 2**28 < json.loads(sim.output("--check", "--memory=12GiB"))["memory_bytes"] < 12 * 2**30
