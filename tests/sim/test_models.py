# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Each rival shows the behaviour that it is known for."""

import pytest

from softmrc.sim import median_finish, simulate
from softmrc.sim.targets import HTSIM

SPRAYING = ["uet-rud", "uet-rudi", "srd", "strack", "mp-rdma"]
MODELS = ["roce", "irn", "uet-rod", *SPRAYING]
ROUTINGS = ["ecmp", "source", "adaptive", "flowlet", "conga", "drill", "conweave"]
DEAD = "links=[{spine: 0, dead: true}]"
LOSS = "links=[{host: 0, direction: up, loss: 1%}]"


def using(protocol):
    return f"transport.protocol={protocol}"


@pytest.mark.parametrize("protocol", [*MODELS, "uet-uud"])
def test_a_model_is_labelled_and_fills_a_clean_path(sim, protocol):
    run = sim.lone(using(protocol), "workload.size=20MB")
    assert run["model"] and run["label"] == f"{protocol} (model)"
    assert run["total_rate_bps"] > 0.99 * run["line_rate_bps"]
    assert run["resends"] == run["counters"]["timeouts"] == 0


@pytest.mark.parametrize("protocol", ["mrc", *MODELS])
@pytest.mark.parametrize("routing", ROUTINGS)
def test_every_byte_is_placed_once_whatever_happens(sim, protocol, routing):
    run = sim.run(
        using(protocol),
        f"fabric={{routing: {routing}, planes: 2, link: {{loss: 0.5%, jitter: 1us, queue: 8}}}}",
        "transport.qps=3",
        "workload={size: 300001, message: 50000}",
    )
    assert {flow["bytes"] for flow in run["flows"]} == {300_001}
    assert run["unfinished_flows"] == 0 < run["resends"]


@pytest.mark.parametrize("protocol", ["roce", "uet-rod"])
def test_go_back_n_resends_a_window_for_each_loss(sim, protocol):
    run = sim.lone(using(protocol), LOSS, "workload.size=10MB")
    assert run["resends"] > 10 * run["losses"] > 0
    assert run["counters"]["go_backs"] > run["counters"]["timeouts"]


@pytest.mark.parametrize("protocol", ["irn", *SPRAYING])
def test_selective_repeat_resends_only_what_was_lost(sim, protocol):
    run = sim.lone(using(protocol), LOSS, "workload.size=10MB")
    assert run["resends"] == run["losses"] > 5 * run["counters"]["timeouts"]


def test_more_qps_take_more_paths(sim):
    def paths_used(qps):
        run = sim.lone(using("roce"), f"transport.qps={qps}", "fabric.spines=8")
        return sum(path["data_bytes"] > 0 for path in run["paths"])

    assert 1 == paths_used(1) < paths_used(4) < paths_used(128) == 8


def test_only_uet_is_trimmed(sim):
    incast = "workload={pattern: incast, senders: 7}"
    assert sim.run(incast, using("roce"))["trims"] == 0
    run = sim.run(incast, using("uet-rud"))
    assert run["resends"] == run["trims"] > 0


def test_roce_loses_nothing_behind_pauses(sim):
    run = sim.run(
        "workload={pattern: incast, senders: 7}",
        "transport={protocol: roce, qps: 128}",
        "fabric.link.overflow=pause",
    )
    assert run["pauses"] > 0 == run["resends"]
    assert run["total_rate_bps"] > 0.98 * run["ceiling_bps"]


def test_uet_leaves_a_dead_path_and_roce_does_not(sim):
    assert sim.run(using("roce"), DEAD)["failed_qps"] > 0
    for protocol in "uet-rod", *SPRAYING:
        assert sim.run(using(protocol), DEAD)["unfinished_flows"] == 0


def test_reps_freezes_and_so_keeps_off_a_dead_path(sim):
    run = sim.lone(using("uet-rud"), DEAD, "workload.size=20MB")
    assert run["counters"]["path_failures"] > 0
    assert run["total_rate_bps"] > 0.8 * run["line_rate_bps"]
    assert run["resends"] < 0.05 * run["packets"]


@pytest.mark.parametrize("protocol", MODELS)
def test_a_probe_finds_a_lost_tail_long_before_the_timeout(sim, protocol):
    tail = "workload.size=1", "links=[{host: 0, for: 1us, dead: true}]", using(protocol)
    run = sim.lone(*tail)
    assert (run["counters"]["probes"], run["counters"]["timeouts"], run["resends"]) == (1, 0, 1)
    assert run["last_finish_us"] < 5 * run["base_rtt_us"]
    assert sim.lone(*tail, "transport.timer_floor=100us")["last_finish_us"] > 100


def test_a_model_has_the_timeout_and_the_retries_of_mrc(sim):
    timers = "transport={timeout: 10, linear_retries: 1, exponential_retries: 2}"
    for protocol in "mrc", "roce", "uet-rud":
        run = sim.lone(using(protocol), timers, "links=[{host: 7, dead: true}]", "workload.size=1")
        assert run["failed_qps"] == 1
        assert run["end_us"] == pytest.approx((1 + 1 + 2 + 4) * 1048.6, rel=0.01)


def test_rudi_answers_each_packet_and_must_repeat_one_whose_answer_is_lost(sim):
    lost_replies = "links=[{host: 7, direction: up, loss: 5%}]"
    rudi = sim.lone(using("uet-rudi"), lost_replies)
    assert (
        rudi["counters"]["replies"]
        == rudi["packets"] + rudi["resends"] + rudi["counters"]["probes"]
    )
    assert rudi["needless_resends"] == pytest.approx(rudi["losses"], abs=2)
    assert rudi["losses"] > 10
    assert sim.lone(using("uet-rud"), lost_replies)["resends"] == 0


def test_uud_delivers_what_is_not_lost_and_sends_nothing_back(sim):
    run = sim.lone(using("uet-uud"), LOSS, f"workload.size={2000 * 4096}")
    assert run["bytes"] == (2000 - run["losses"]) * 4096 < 2000 * 4096
    assert run["resends"] == run["counters"]["replies"] == run["unfinished_flows"] == 0


@pytest.mark.parametrize("protocol, ecn", [("srd", False), ("strack", True), ("mp-rdma", True)])
def test_a_slow_path_is_shunned_and_the_rate_holds(sim, protocol, ecn):
    run = sim.lone(
        using(protocol),
        f"fabric.link={{overflow: drop, queue: 145, ecn: {ecn}}}",
        "links=[{spine: 0, rate: 10Gbps, ecn_min: 0.5, ecn_max: 2}]",
        "workload.size=20MB",
    )
    # With an even share of the packets, that path would hold the flow to 40 %.
    assert run["total_rate_bps"] > 0.6 * run["line_rate_bps"]


def test_mp_rdma_keeps_within_its_bitmap(sim):
    def span(protocol):
        far = "links=[{spine: 0, delay: 20us}]", "transport.nscc.max_window=128KiB"
        return sim.lone(using(protocol), *far)["counters"]["peak_reorder_span"]

    assert span("mp-rdma") < 64 < span("strack")


@pytest.mark.parametrize("name", HTSIM)
def test_the_uet_model_is_no_straw_man(name):
    assert median_finish(simulate(f"reference/{name}", [using("uet-rud")])) < 1.1 * HTSIM[name]


@pytest.mark.parametrize("name", HTSIM)
def test_plain_nscc_keeps_up_with_htsim(name):
    assert median_finish(simulate(f"reference/{name}", ["transport.cc=nscc"])) < 1.05 * HTSIM[name]


def test_the_default_is_told_nothing_of_a_scenarios_profile(sim):
    def finish(congestion, *settings):
        told = f"transport.congestion={congestion}", "workload.size=1MB", *settings
        return sim.lone(*told)["last_finish_us"]

    narrow = "transport.nscc.max_window=10kB"
    assert finish("default", narrow) == finish("default") == finish("measured")
    assert finish("measured", narrow) > 2 * finish("default")


def test_plain_nscc_starts_with_the_window_of_its_link_and_measured_starts_slowly(sim):
    def finish(*settings):
        untold = "transport.congestion=measured", "fabric.link.rate=800Gbps", "workload.size=1MB"
        return sim.lone(*untold, *settings)["last_finish_us"]

    assert finish() == finish("transport.cc=measured") > 1.5 * finish("transport.cc=nscc")
