# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Routing that balances load, and links that lose nothing."""

import pytest

FRAME = 4194
ROCE = "transport.protocol=roce"
INCAST = "workload={pattern: incast, senders: 7}"
PAUSE = "fabric.link.overflow=pause"
UNCHECKED = "transport.congestion=off"
THREE_TIERS = "fabric={pods: 2, leaves: 2, hosts_per_leaf: 2, spines: 2, cores: 2}"


def shares(run):
    loads = [path["data_bytes"] for path in run["paths"]]
    return [load / sum(loads) for load in loads]


@pytest.mark.parametrize("routing", ["conga", "drill", "conweave"])
def test_a_balancer_crosses_three_tiers_and_avoids_a_withdrawn_link(sim, routing):
    cut = "links=[{spine: 0, pod: 1, dead: true, withdrawn: true}]"
    run = sim.run(THREE_TIERS, cut, f"fabric.routing={routing}", "workload.size=500kB")
    assert (run["bytes"], run["losses"]) == (8 * 500_000, 0)


def test_drill_spreads_one_flow_and_avoids_a_slow_uplink(sim):
    slow = "links=[{spine: 0, rate: 1Gbps}]"
    run = sim.lone("transport.policy=single", "fabric.routing=drill", slow)
    assert shares(run)[0] < 0.05 < 0.2 < min(shares(run)[1:])


def test_conga_sees_a_busy_link_at_the_far_leaf_and_flowlets_do_not(sim):
    def run(routing):
        return sim.run(
            ROCE,
            PAUSE,
            f"fabric.routing={routing}",
            "links=[{spine: 0, direction: down, rate: 5Gbps}]",
            "workload={size: 4MB, message: 16KiB, queue_depth: 1}",
        )

    conga = run("conga")
    assert conga["counters"]["conga_reports"] > 0
    assert shares(conga)[0] < 0.4 * shares(run("flowlet"))[0]


def test_conweave_moves_a_flow_without_a_gap_and_the_host_sees_no_reordering(sim):
    def run(routing):
        crowded = "fabric.spines=5", "workload.size=8MB", "transport.cc=nscc", "seed=2"
        return sim.run(ROCE, PAUSE, *crowded, f"fabric.routing={routing}")

    woven = run("conweave")
    assert woven["counters"]["conweave_reroutes"] > 0
    assert woven["counters"]["conweave_peak_held_bytes"] > 0
    assert woven["counters"]["rx_discarded"] == woven["resends"] == 0
    assert woven["last_finish_us"] < 0.8 * run("ecmp")["last_finish_us"]


def test_conweave_gives_up_a_tail_that_died_with_its_path(sim):
    run = sim.run(ROCE, "fabric.routing=conweave", "links=[{spine: 0, direction: up, dead: true}]")
    assert run["counters"]["conweave_lost_tails"] > 0


def test_link_retry_hides_loss_from_the_transport_and_costs_a_round_trip(sim):
    lossy = ROCE, "workload.size=10MB", "links=[{host: 0, direction: up, loss: 2%}]"
    run = sim.lone(*lossy, "fabric.link.retry=true")
    replays = run["counters"]["link_replays"]
    assert replays == pytest.approx(0.02 * run["packets"], rel=0.4)
    assert run["losses"] == run["resends"] == run["counters"]["rx_discarded"] == 0
    clean = sim.lone(*lossy, "links.0.loss=0%")["last_finish_us"]
    assert (run["last_finish_us"] - clean) / replays == pytest.approx(2 + 2 * 0.334, rel=0.05)


def test_link_retry_gives_up_on_a_link_that_loses_everything(sim):
    run = sim.lone("workload.size=1", "links=[{host: 0, loss: 100%, retry: true}]")
    assert run["counters"]["link_replays"] == 8 * run["losses"] > 0


@pytest.mark.parametrize("frames", [4, 16, 64])
def test_credits_allow_their_bytes_in_each_round_trip_of_the_link(sim, frames):
    run = sim.lone(
        UNCHECKED,
        f"fabric.link={{overflow: credit, queue: {frames}, delay: 5us}}",
        "workload.size=20MB",
    )
    allowed = frames * 4096 * 8 / (10e-6 + FRAME * 8 / 100e9)
    assert run["total_rate_bps"] == pytest.approx(min(allowed, run["line_rate_bps"]), rel=0.04)


def test_credits_bound_a_queue_and_come_back_for_lost_frames(sim):
    run = sim.run(INCAST, UNCHECKED, "fabric.link={overflow: credit, queue: 10, loss: 2%}")
    assert run["drops"] == run["trims"] == run["unfinished_flows"] == 0 < run["losses"]
    # Three hosts and four spines feed the receiver's port.
    assert 50 * FRAME < run["counters"]["peak_queue_bytes"] <= 70 * FRAME


@pytest.mark.parametrize("senders", [2, 7])
def test_each_paused_link_holds_its_share_of_what_is_free(sim, senders):
    run = sim.run(
        ROCE,
        PAUSE,
        UNCHECKED,
        "fabric={leaves: 1, hosts_per_leaf: 8, shared_buffer: 2MB, pause_alpha: 50%}",
        f"workload={{pattern: incast, senders: {senders}}}",
    )
    assert run["pauses"] > 0 == run["drops"]
    full = 2e6 * senders / (senders + 2)
    headroom = senders * (25_000 + 2 * FRAME)
    assert full < run["counters"]["peak_buffer_bytes"] < full + headroom


def test_ecn_pmax_scales_the_chance_of_a_mark(sim):
    def marks(pmax):
        marking = f"fabric.link={{queue: 1000, ecn_max: 1000, ecn_pmax: {pmax}}}"
        return sim.run(INCAST, UNCHECKED, marking, "workload.size=500kB")["marks"]

    assert marks("20%") == pytest.approx(marks("100%") / 5, rel=0.35)
