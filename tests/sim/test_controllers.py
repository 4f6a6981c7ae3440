# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Each congestion controller shows the behaviour that defines it."""

import pytest

UET = "transport.protocol=uet-rud"
ROCE = "transport.protocol=roce"
INCAST = "workload={pattern: incast, senders: 7}"
LONG = "workload.size=endless", "duration=4ms", "warmup=2ms"
DEEP = "fabric.link={overflow: drop, queue: 1000}"
FRAME = 4218


def using(cc):
    return f"transport.cc={cc}"


@pytest.mark.parametrize(
    ("protocol", "cc"), [("mrc", "swift"), ("mrc", "mp-rdma"), ("mrc", "srd"), ("uet-rud", "srd")]
)
def test_a_wide_incast_with_trimming_ends(sim, protocol, cc):
    run = sim.run(
        "workload={pattern: incast, senders: 48, size: 200kB}",
        f"transport={{protocol: {protocol}, cc: {cc}}}",
        "fabric={leaves: 8, hosts_per_leaf: 8, link: {overflow: trim, queue: 8}}",
        "duration=50ms",
    )
    assert {flow["bytes"] for flow in run["flows"]} == {200_000}


@pytest.mark.parametrize(
    "cc", ["measured", "nscc", "rccc", "nscc+rccc", "dcqcn", "swift", "csig", "srd", "mp-rdma"]
)
@pytest.mark.parametrize("protocol", ["uet-rud", "roce"])
def test_every_byte_arrives_under_any_controller(sim, protocol, cc):
    run = sim.run(
        INCAST,
        f"transport={{protocol: {protocol}, cc: {cc}, qps: 2}}",
        "fabric={planes: 2, link: {loss: 1%, queue: 8}}",
        "workload={size: 300001, message: 50000, queue_depth: 2}",
    )
    assert {flow["bytes"] for flow in run["flows"]} == {300_001}
    assert run["unfinished_flows"] == 0 < run["resends"]


@pytest.mark.parametrize("cc", ["nscc", "nscc+rccc", "swift", "csig", "srd", "mp-rdma"])
def test_an_incast_is_shared_fairly_with_a_short_queue(sim, cc):
    run = sim.run(UET, using(cc), INCAST, DEEP, *LONG)
    assert run["total_rate_bps"] > 0.9 * run["ceiling_bps"]
    assert run["jain_index"] > 0.85
    # Seven whole windows would leave a queue of 260 frames.
    assert run["counters"]["peak_queue_bytes"] < 100 * FRAME


@pytest.mark.parametrize("operation", ["write", "read"])
def test_mrc_runs_a_controller_that_only_the_simulator_has(sim, operation):
    unmarked = INCAST, DEEP, "fabric.link.ecn=false", *LONG, f"workload.operation={operation}"

    def queue(cc):
        run = sim.run(*unmarked, using(cc))
        assert run["total_rate_bps"] > 0.9 * run["ceiling_bps"]
        return run["counters"]["peak_queue_bytes"] / FRAME

    assert queue("swift") < 50 < 200 < queue("dcqcn")


def test_credits_end_trimming_after_the_first_window(sim):
    short, long = (sim.run(UET, using("rccc"), INCAST, f"workload.size={n}MB") for n in (1, 4))
    assert short["counters"]["grants"] > 0
    assert long["jain_index"] > 0.99 and long["total_rate_bps"] > 0.97 * long["ceiling_bps"]
    assert long["trims"] < 1.1 * short["trims"] < 7 * 42 * 1.5


def test_credits_alone_do_not_see_a_full_core(sim):
    def trims(cc):
        return sim.run(UET, using(cc), "fabric.spines=1", "workload.size=2MB")["trims"]

    assert trims("rccc") > 5 * trims("nscc+rccc")


def test_swift_paces_a_window_below_one_packet(sim):
    crowd = UET, INCAST, "transport.qps=32", DEEP, *LONG

    def queue(cc):
        return sim.run(*crowd, using(cc))["counters"]["peak_queue_bytes"] / FRAME

    assert queue("swift") < 120 < 7 * 32 - 30 < queue("nscc")


def test_a_csig_tag_ends_as_the_greatest_delay_and_not_the_sum(sim):
    run = sim.lone(
        UET,
        using("csig"),
        DEEP,
        f"workload.size={30 * 4096}",
        "fabric.spines=1",
        "links=[{spine: 0, leaf: 0, rate: 50Gbps}, {host: 7, direction: down, rate: 25Gbps}]",
    )
    # The last packet waits for 29 others: by 0.34 us each at the uplink, and twice that later.
    assert run["counters"]["peak_hop_delay_ns"] == pytest.approx(29 * FRAME * 8 / 50, rel=0.04)


def test_roce_runs_dcqcn_unless_told_otherwise(sim):
    assert sim.run(ROCE, INCAST) == sim.run(ROCE, INCAST, using("dcqcn"))
    assert sim.run(ROCE, INCAST, using("nscc"))["counters"]["window_decreases"] > 0


def test_dcqcn_halves_its_rate_at_the_first_mark_and_recovers_by_halves(sim):
    run = sim.lone(
        ROCE,
        "workload.size=endless",
        "duration=1ms",
        "sample=50us",
        "transport.dcqcn={timer: 200us, cnp_interval: 1s}",
        "links=[{host: 7, direction: down, for: 5us, rate: 50Gbps, ecn_min: 0, ecn_max: 0}]",
    )
    shares = [run["rate"][n]["rate_bps"] / run["line_rate_bps"] for n in (2, 6, 10, 14)]
    assert shares == pytest.approx([1 / 2, 3 / 4, 7 / 8, 15 / 16], abs=0.015)
