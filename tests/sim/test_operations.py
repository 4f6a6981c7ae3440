# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Sends and Reads, which the RC extension carries."""

from typing import Any

import pytest

from softmrc import CHECKOUT

GUEST = CHECKOUT / "tools/sim/scenarios/guest"
SIZE = 2_000_000
HOSTS = 8


@pytest.fixture(params=["send", "read"])
def operation(request: pytest.FixtureRequest) -> str:
    return f"workload.operation={request.param}"


def assert_delivered(run: dict[str, Any], size: int) -> None:
    assert (run["bytes"], run["failed_qps"]) == (size, 0)
    assert run["last_finish_us"] is not None


def test_write_is_the_default(sim: Any) -> None:
    assert sim.output("--json", "--set=workload.operation=write") == sim.output("--json")


@pytest.mark.parametrize("protocol", ["roce", "irn", "uet-rod", "uet-rud"])
def test_the_models_have_only_writes(sim: Any, operation: str, protocol: str) -> None:
    refusal = sim.refusal(f"--set={operation}", f"--set=transport.protocol={protocol}")
    assert f"workload.operation: the model of {protocol} has only writes" in refusal


def test_bytes_go_the_way_of_the_flow(sim: Any, operation: str) -> None:
    clean = sim.lone(operation)
    assert_delivered(clean, SIZE)
    assert (clean["packets"], clean["resends"]) == (489, 0)

    def finish_us(slow_sender: int) -> float:
        rule = f"links=[{{host: {slow_sender}, direction: up, rate: 10Gbps}}]"
        # The first and last hosts' links would also set the line rate.
        flow = "workload={pattern: listed, flows: [{from: 1, to: 6}]}"
        return float(sim.run(flow, operation, rule)["last_finish_us"])

    assert finish_us(1) > 5 * finish_us(6)


def test_a_read_takes_half_a_round_trip_to_ask_and_saves_that_of_the_ack(sim: Any) -> None:
    write, read = (sim.lone(f"workload.operation={each}") for each in ("write", "read"))
    assert read["last_finish_us"] == pytest.approx(write["last_finish_us"], rel=0.02)
    # The other two are the requests.
    assert read["counters"]["rx_data_packets"] == write["counters"]["rx_data_packets"] + 2


def test_a_send_is_placed_only_in_its_turn(sim: Any) -> None:
    def run(name: str) -> Any:
        # It ends before any hole can have been filled.
        hole = "links=[{spine: 0, dead: true}]", "duration=14us"
        return sim.lone(f"workload.operation={name}", "transport.policy=oblivious", *hole)

    write, send = run("write"), run("send")
    assert send["counters"]["rx_data_packets"] == write["counters"]["rx_data_packets"]
    assert send["bytes"] < write["bytes"] / 2


@pytest.mark.parametrize("message", ["1000", "64KiB", "1MiB"])
@pytest.mark.parametrize(
    "fault",
    [
        "fabric.link.loss=1%",
        "links=[{spine: 1, at: 20us, dead: true}]",
        "fabric.link={queue: 4, ecn: false, jitter: 2us}",
    ],
    ids=["loss", "dead-path", "trimming"],
)
def test_all_bytes_arrive(sim: Any, operation: str, fault: str, message: str) -> None:
    run = sim.run(operation, fault, f"workload={{message: {message}, queue_depth: 256}}")
    assert_delivered(run, HOSTS * SIZE)
    assert run["resends"] > 0


def test_a_ring_passes_on_what_has_arrived(sim: Any, operation: str) -> None:
    ring = "workload={pattern: ring-all-reduce, offset: 1}"
    assert_delivered(sim.run(operation, ring, "fabric.link.loss=0.1%"), sim.run(ring)["bytes"])


def test_a_qp_fails_when_its_source_is_cut_off(sim: Any, operation: str) -> None:
    run = sim.lone(operation, "links=[{host: 0, at: 50us, dead: true}]")
    assert run["failed_qps"] == 1
    assert 0 < run["bytes"] < SIZE


@pytest.mark.parametrize(
    ("scenario", "links", "paths", "share"),
    [
        ("spray4", "[]", 4, 0.9),
        ("skew4", "[]", 4, 0.9),
        ("loss1", "[]", 4, 0.85),
        ("spray4", "[{spine: 3, at: 1s, dead: true}]", 3, 0.85),
    ],
    ids=["spray4", "skew4", "loss", "dead-path"],
)
def test_one_qp_fills_the_guests_fabrics(
    sim: Any, operation: str, scenario: str, links: str, paths: int, share: float
) -> None:
    sim.file.write_text(f"extends: {GUEST / scenario}.yaml\nlinks: {links}\n")
    run = sim.run(operation)
    assert run["failed_qps"] == 0
    assert run["total_rate_bps"] > share * paths * 25e6 * 4096 / 4194
