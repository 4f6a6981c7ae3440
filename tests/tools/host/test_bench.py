# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""How the benchmark plans, reads, judges and reports its measurements."""

import json
import pathlib
import xml.etree.ElementTree

import pytest

from softmrc import ToolError
from softmrc.bench import (
    SampleError,
    SampleTimeoutError,
    applications,
    builds,
    cases,
    compare,
    fairness,
    judge,
    launch,
    machine,
    pair,
    perftest,
    plan,
    recovery,
    results,
    stream,
    tcp,
    worker,
)
from softmrc.bench.__main__ import main, parse
from softmrc.bench.flow import Order
from softmrc.bench.model import PEERS
from softmrc.bench.process import Process, keep_running

BANDWIDTH = """ local address: LID 0000 QPN 0x0011 PSN 0x1
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
 65536      372              0.00               11.62  \t\t   0.000186
"""
LATENCY = """ #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg t_stdev 99% 99.9%
 8       1000          90.10        4000.00      136.50  \t  170.00  \t20.00\t\t1900.25 \t\t3900.00
"""
UNCALIBRATED = "Correlation coefficient r^2: 0.4 < 0.9\n"


def sample(case, peer="mrc", settings="-t 16", **figures):
    return {"case": case, "peer": peer, "settings": settings, **figures}


def run_of(*samples, boot="first"):
    facts = {"setting": "emulated", "icrc": "crc32_le", "boot": boot}
    return results.new_run(complete=True) | {"machine": facts, "samples": list(samples)}


def outcomes(*samples):
    return [verdict.outcome for verdict in judge.verdicts(results.summarise([run_of(*samples)]))]


def paths(*carried, dropped=0):
    return [{"bytes": each, "dropped": dropped, "trimmed": 0} for each in carried]


def counted(resends=0, duplicates=0, dropped=0):
    receiver = {"rx_data_packets": 1000, "rx_duplicates": duplicates}
    counters = {"sender": {"tx_resends": resends}, "receiver": receiver}
    return {"counters": counters, "paths": paths(1, 1, 1, 1, dropped=dropped)}


def test_results_are_read_from_the_programs_output():
    assert perftest.message_rate([BANDWIDTH], 3) == pytest.approx(186)
    assert perftest.latencies(LATENCY) == {"median_us": 136.5, "p99_us": 1900.25}
    pings = "sockperf: ---> percentile 99.000 =  812.5\nsockperf: ---> percentile 50.000 =   70.25"
    assert tcp.sockperf_latencies(pings) == {"median_us": 70.25, "p99_us": 812.5}
    with pytest.raises(SampleError, match="no result"):
        perftest.message_rate([BANDWIDTH.rpartition(" 65536")[0]], 3)


def test_a_clock_that_perftest_distrusts_is_not_used():
    assert perftest.message_rate([BANDWIDTH, BANDWIDTH + UNCALIBRATED], 3) == 2 * 372 / 3
    with pytest.raises(SampleError, match="calibrate"):
        perftest.latencies(LATENCY + UNCALIBRATED)


def test_a_program_that_fails_or_hangs_is_named():
    failing, hanging = Process("sh", "-c", "echo Failed status 12; echo bye"), Process("sleep", "9")
    try:
        with pytest.raises(SampleError, match="^sh: Failed status 12$"):
            keep_running([hanging, failing], 9)
        with pytest.raises(SampleTimeoutError, match="sleep timed out"):
            hanging.finish(0.01)
    finally:
        failing.close()
        hanging.close()


def test_polling_counts_as_busy_but_not_as_kernel_time():
    ticks = [200, 0, 60, 100, 0, 0, 40, 0]
    used = machine.cpus_used((5, [0] * 8), (7, ticks), cpus=2)
    assert used == {"busy_cpus": 1.5, "kernel_cpus": 0.5}


@pytest.mark.parametrize(("carried", "back"), [(500, False), (80_000, False), (400_000, True)])
def test_a_path_is_back_only_with_a_real_share(carried, back):
    readings = [(0, dict.fromkeys((1, 2, 3, 4), 7)), (0.3, {1: 9e5, 2: 9e5, 3: carried, 4: 9e5})]
    assert recovery.in_service(readings, 3) == back


@pytest.mark.parametrize(
    ("case", "figures", "expected"),
    [
        ("spray4", {"mbit": 92.8}, ["met"]),
        ("spray4", {"mbit": 92.7}, ["MISSED"]),
        ("spray4", {"error": "ib_write_bw timed out"}, ["MISSED"]),
        ("loss", {"mbit": 90, **counted(resends=80, dropped=10)}, ["met", "met"]),
        ("loss", {"mbit": 89, **counted(resends=81, dropped=10)}, ["MISSED", "MISSED"]),
        ("skew4", {"mbit": 88, **counted(duplicates=11)}, ["met", "MISSED"]),
        ("slow4", {"mbit": 70.4}, ["met"]),
        ("dead", {"mbit": 66, "recovery_s": 1.9}, ["met", "met"]),
        ("dead", {"mbit": 65.8, "recovery_s": None}, ["MISSED", "MISSED"]),
        ("incast-ecn", {"mbit": 96, "sender_mbit": [12] * 8}, ["met", "met"]),
        ("incast-ecn", {"mbit": 91, "sender_mbit": [13] * 7 + [0]}, ["met", "MISSED"]),
        ("seed1", {"mbit": 95, "paths": paths(31, 23, 23, 23)}, ["met", "met", "MISSED"]),
        ("send-skew4", {"mbit": 87.9}, ["met"]),
        ("read-spray4", {"mbit": 87.8}, ["MISSED"]),
        ("read-loss", {"mbit": 83.1}, ["met"]),
        ("send-loss", {"mbit": 82.9}, ["MISSED"]),
        ("read-dead", {"mbit": 62.3, "recovery_s": None}, ["met"]),
        ("send-dead", {"mbit": 62.2, "recovery_s": 1}, ["MISSED"]),
        ("messages", {"mbit": 9, "messages_per_s": 9}, ["not judged"]),
    ],
)
def test_targets(case, figures, expected):
    assert outcomes(sample(case, **figures)) == expected


def test_ratios_are_of_medians_and_a_goal_fails_nothing():
    samples = [sample("mtu1024", mbit=rate) for rate in (10, 1200, 9000)]
    samples += [
        sample("mtu1024", peer, mbit=rate) for peer, rate in [("rxe-1", 200), ("siw-crc", 1)]
    ]
    samples += [sample("mtu1024", "tcp-no-gso", mbit=800), sample("mtu1024", "tcp-1", mbit=2400)]
    table = results.summarise([run_of(*samples)])
    found = [(verdict.value, verdict.outcome) for verdict in judge.verdicts(table)]
    assert found == [
        *((6, "met"), (1200, "met"), (None, "not judged")),
        *((1.5, "met"), (0.5, "not reached")),
    ]
    assert judge.passed(table)
    many = sample("qps-1024", mbit=84), sample("qps-1024", "rxe-1", mbit=56)
    assert outcomes(sample("qps-1", mbit=100), *many) == ["MISSED", "met"]


@pytest.mark.parametrize(
    ("case", "figure", "met", "missed"),
    [
        ("read-direct", "mbit", 300, 299),
        ("atomic-latency", "median_us", 50, 51),
        ("segmented4096", "mbit", 350, 349),
        ("segmented1024", "mbit", 500, 499),
        ("pair-writes", "mbit", 200, 199),
    ],
)
def test_other_operations_are_held_against_rxes(
    case: str, figure: str, met: float, missed: float
) -> None:
    rxe = sample(case, "rxe-1", **{figure: 100})
    assert outcomes(sample(case, **{figure: met}), rxe) == ["met"]
    assert outcomes(sample(case, **{figure: missed}), rxe) == ["MISSED"]


@pytest.mark.parametrize(
    ("case", "program", "client"),
    [
        ("spray4", "ib_write_bw", "mrc_a"),
        ("send-loss", "ib_send_bw", "mrc_a"),
        ("read-loss", "ib_read_bw", "mrc_b"),
        ("read-latency", "ib_read_lat", "mrc_b"),
        ("atomic-latency", "ib_atomic_lat", "mrc_a"),
    ],
)
def test_data_flows_from_a_to_b_whatever_the_program(case: str, program: str, client: str) -> None:
    load = cases.CASES[case].load
    serving, calling = perftest.devices(Order(PEERS["mrc"], "", load, seconds=1, speed=1), 0)
    assert (perftest.program(load), calling) == (program, client)
    assert {serving, calling} == {"mrc_a", "mrc_b"}


@pytest.mark.parametrize("case", ["allreduce-spray4", "allreduce-loss", "nvme-spray4", "nvme-loss"])
def test_applications_must_have_three_times_rxes_rate(case):
    rxe = sample(case, "rxe-1", mbit=20)
    assert outcomes(sample(case, mbit=60), rxe) == ["met"]
    assert outcomes(sample(case, mbit=59), rxe) == ["MISSED"]


def test_an_application_must_survive_a_cut_that_rxe_need_not():
    rxe = sample("nvme-cut", "rxe-1", error="no round ended in 20 s")
    assert outcomes(sample("nvme-cut", mbit=60), rxe) == ["met"]
    assert outcomes(sample("nvme-cut", error="wrong bytes"), rxe) == ["MISSED"]


def test_an_applications_rate_is_of_whole_rounds_and_includes_a_stall():
    lines = [f"correct at {time}\n" for time in (1.0, 2.0, 2.5, 3.0, 8.0, 8.1)]
    ends = applications.round_ends("".join(["a warning\n", *lines, "correct at 9"]))
    assert ends == [1, 2, 2.5, 3, 8, 8.1]
    assert applications.rounds_per_second(ends, opened=2.2, closed=4) == 3 / 6


def test_a_peer_is_shown_with_its_best_settings():
    trials = [
        sample("loss", "rxe-1", f"-t {depth}", mbit=rate) for depth, rate in [(1, 9), (2, 20)]
    ]
    trials.append(sample("loss", "rxe-1", "-t 3", error="failed"))
    trials.append(sample("loss", "rxe-16", error="timed out", timed_out=True))
    assert worker.best_settings(trials) == {"rxe-1": "-t 2"}
    assert results.summarise([run_of(*trials)])["loss", "rxe-1"].settings == "-t 2"


def test_options_select_pieces():
    options = ["--only=mrc,rxe-1", "--peer-rounds=2"]
    steps = plan.steps(parse(["spray4", "latency", "loss", *options]))
    rounds = [(step["case"], [each["rounds"] for each in step["peers"].values()]) for step in steps]
    assert rounds == [("spray4", [5, 2]), ("loss", [5, 2]), ("latency", [5, 2])]
    for line, complaint in {
        "mesh": "no case or group 'mesh'",
        "--only quic": "no peer 'quic'",
        "planes --only tcp": "none of these cases",
    }.items():
        with pytest.raises(ToolError, match=complaint):
            plan.steps(parse(line.split()))


@pytest.mark.parametrize(
    ("case", "ours", "expected"),
    [
        ("instructions4096", 6001, ["MISSED", "not reached"]),
        ("instructions4096", 6000, ["met", "not reached"]),
        ("instructions1024", 4001, ["MISSED", "not reached"]),
        ("instructions1024", 2000, ["met", "met"]),
    ],
)
def test_instructions_must_be_fewer_than_rxes(case, ours, expected):
    rxe = sample(case, "rxe-1", instructions_per_packet=12_000)
    assert outcomes(sample(case, instructions_per_packet=ours), rxe) == expected


def test_a_stream_and_a_pairs_tcp_are_read_from_their_output():
    assert stream.instructions('{"ns_per_packet": 5.5}\n') == {"instructions_per_packet": 5.5}
    ends = {"sum_sent": {"bits_per_second": 88}, "sum_received": {"bits_per_second": 80}}
    assert pair.received_bytes_per_second(json.dumps({"end": ends})) == 10
    for read in (stream.instructions, pair.received_bytes_per_second):
        for output in ("", "{}"):
            with pytest.raises(SampleError, match="no result"):
                read(output)


def test_each_kind_of_guest_has_its_own_boot():
    options = parse(["direct", "instructions", "pair", "--cpus=4"])
    boots = plan.by_guest(plan.steps(options))
    assert [step["case"] for step in boots["counting"]] == ["instructions4096", "instructions1024"]
    words = {guest: set(launch.command(options, "worker", 9, True, guest)) for guest in boots}
    assert words["counting"] ^ words["plain"] == {"--count-instructions", "--cpus=4"}
    assert words["pair"] ^ words["plain"] == {"--pair", "--planes=1"}
    assert list(plan.by_guest(plan.steps(parse(["direct"])))) == ["plain"]
    with pytest.raises(ToolError, match="leave out --here"):
        launch.command(parse(["--here"]), "worker", 9, True, "counting")
    with pytest.raises(ToolError, match="in a pair"):
        plan.steps(parse(["pair", "--baseline=other"]))


def test_a_report_names_every_boot(tmp_path, capsys):
    count = sample("instructions1024", instructions_per_packet=5)
    run = run_of(sample("pair-writes", mbit=7), count)
    results.add_machine(run, {"cpus": 1, "icrc": "crc32-pclmul"})
    results.save(run, tmp_path / "1.json")
    assert main(["--report", str(tmp_path / "1.json")]) == 0
    text = capsys.readouterr().out
    assert "iCRC by crc32_le" in text and "iCRC by crc32-pclmul" in text
    assert "| 64 KiB writes, two guests | 7.00 |" in text
    assert "| 64 KiB writes, MTU 1024 | 5.00 |" in text


def test_a_report_joins_files_and_the_later_one_wins(tmp_path, capsys):
    first = run_of(
        sample("messages", mbit=1, messages_per_s=1),
        sample("messages", "rxe-1", mbit=5, messages_per_s=10_000),
        sample("messages", "siw-crc", error="ib_write_bw: a|b <failed>"),
        sample("case-of-a-later-release", mbit=1),
    )
    ours = [sample("messages", mbit=15, messages_per_s=rate) for rate in (29_000, 33_000, 30_000)]
    results.save(first, tmp_path / "1.json")
    results.save(run_of(*ours, boot="second"), tmp_path / "2.json")

    files = [str(tmp_path / name) for name in ("1.json", "2.json")]
    assert main(["--report", *files, "--plots", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert "**emulated**" in text and "iCRC by crc32_le" in text
    assert "| 64 B writes | 30,000 (29,000–33,000) | 10,000 | failed |" in text
    assert r"| 1 of 1 | ib_write_bw: a\|b \<failed> |" in text
    assert "| 3.00× | ≥ 2× | met, across boots |" in text
    assert {"MRC", "rxe"} <= set(
        xml.etree.ElementTree.parse(tmp_path / "bench-sizes.svg").getroot().itertext()
    )
    assert main(["--report", *reversed(files)]) == 1


def test_the_baseline_has_mrcs_settings_and_changes_places_with_it():
    line = "mtu4096 --only mrc,rxe --baseline other --rounds 3 --peer-rounds 2"
    [step] = plan.steps(parse(line.split()))
    assert step["peers"]["baseline"] == step["peers"]["mrc"]
    assert [plan.turns(step["peers"], number) for number in range(3)] == [
        ["mrc", "baseline", "rxe-1"],
        ["baseline", "mrc", "rxe-1"],
        ["mrc", "baseline"],
    ]
    assert "baseline" not in plan.steps(parse(["mtu4096"]))[0]["peers"]
    with pytest.raises(ToolError, match="add that to --only"):
        plan.steps(parse(["--only=rxe", "--baseline=other"]))


@pytest.mark.parametrize(
    ("case", "ours", "theirs", "outcome", "passed"),
    [
        ("mtu1024", {"mbit": 95}, {"mbit": 100}, "level", True),
        ("mtu1024", {"mbit": 94.9}, {"mbit": 100}, "WORSE", False),
        ("mtu1024", {"mbit": 106}, {"mbit": 100}, "better", True),
        ("latency", {"median_us": 105}, {"median_us": 100}, "level", True),
        ("latency", {"median_us": 105.1}, {"median_us": 100}, "WORSE", False),
        ("latency", {"median_us": 50}, {"median_us": 100}, "better", True),
        ("qps-32", {"mbit": 50}, {"mbit": 100}, "worse", True),
        ("mtu1024", {"mbit": 95}, {"error": "timed out"}, "FAILED", False),
        ("qps-32", {"mbit": 95}, {"error": "timed out"}, "not judged", True),
    ],
)
def test_only_a_headline_figure_fails_against_the_baseline(case, ours, theirs, outcome, passed):
    table = results.summarise([run_of(sample(case, **ours), sample(case, "baseline", **theirs))])
    assert [each.outcome for each in compare.comparisons(table)] == [outcome]
    assert judge.passed(table) == passed


def test_a_report_gives_this_build_over_the_baseline(tmp_path, capsys):
    ours = [sample("mtu1024", mbit=rate) for rate in (100, 180, 400)]
    theirs = [sample("mtu1024", "baseline", mbit=rate) for rate in (190, 200, 210)]
    build = {"checkout": "/old", "module": "ab" * 20, "provider": "cd" * 20}
    both, later = tmp_path / "both.json", tmp_path / "later.json"
    results.save(run_of(*ours, *theirs) | {"builds": {"baseline": build}}, both)
    results.save(run_of(*ours, boot="second"), later)

    assert main(["--report", str(both)]) == 1
    text = capsys.readouterr().out
    assert "MRC, baseline: /old, module abababababab, provider cdcdcdcdcdcd." in text
    assert "| 180 (100–400) | 200 (190–210) | 0.900× | WORSE, ranges overlap |" in text
    assert main(["--report", str(both), str(later)]) == 0
    assert "| 0.900× | not judged, across boots |" in capsys.readouterr().out


def test_a_build_is_known_by_its_ids_and_must_be_whole(tmp_path):
    note = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0"
    parts = {"module/6.12/rdma_mrc.ko": b"\n", "userspace/lib/libmrc-rdmav34.so": b"\1"}
    for (name, byte), complaint in zip(parts.items(), ("is not built", "no provider"), strict=True):
        with pytest.raises(ToolError, match=complaint):
            builds.Build.find(tmp_path, "6.12")
        (tmp_path / "build" / name).parent.mkdir(parents=True)
        (tmp_path / "build" / name).write_bytes(b"\x7fELF" + note + byte * 30)
    build = builds.Build.find(tmp_path, "6.12")
    ids = {"module": "0a" * 20, "provider": "01" * 20}
    assert build.describe() == {"checkout": str(tmp_path), **ids}
    build.module.write_bytes(b"\x7fELF")
    with pytest.raises(ToolError, match="has no build id"):
        build.describe()


def test_a_load_must_have_its_own_provider_and_no_other():
    own, other = "/a b/libmrc-rdmav34.so", "/usr/lib/libmrc-rdmav34.so"

    def check(*paths):
        maps = "".join(f"7f00-7f10 r-xp 00000000 00:1f 42    {path}\n" for path in paths)
        builds.check_provider(maps, pathlib.Path(own))

    check(own, own, "/usr/lib/librxe-rdmav34.so")
    for wrong in ([], [other], [own, other], [f"{own} (deleted)"]):
        with pytest.raises(ToolError, match="must have only"):
            check(*wrong)


def test_a_crowd_and_its_neighbour_make_one_sample():
    busy = 'ready\nsending\n{"messages_per_s": 1000}\n'
    serial = 'ready\nsending\n{"writes": 3, "mean_us": 7.5}\n'
    assert fairness.combine(busy, serial, 64) == {
        "messages_per_s": 1000,
        "writes": 3,
        "mean_us": 7.5,
    }
    assert fairness.combine(busy, busy, 500) == {"messages_per_s": 1000, "neighbour_mbit": 4}
    for cut_short in ("", "ready\n"):
        with pytest.raises(SampleError, match="no result"):
            fairness.combine(busy, cut_short, 64)


def test_fairness_takes_no_options_of_perftest():
    steps = plan.steps(parse(["fairness", "--perftest-options=-l 8"]))
    assert [step["case"] for step in steps] == ["small-writes", "shares"]
    assert steps[0]["peers"] == {peer: {"rounds": 5, "settings": [""]} for peer in ("mrc", "rxe-1")}
    assert plan.has_neighbours(steps)
    assert not plan.has_neighbours(plan.steps(parse(["headline"])))


def small_writes(peer, *times):
    return [sample("small-writes", peer, mbit=100, median_us=us, mean_us=us) for us in times]


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ((100, 400, 500), ["met"] * 4),
        ((100, 401, 500), ["MISSED", "MISSED", "met", "met"]),
        ((100, 100, 184_000), ["met", "met", "MISSED", "MISSED"]),
    ],
)
def test_small_writes_are_no_slower_than_rxes_even_in_the_worst_round(ours, expected):
    assert outcomes(*small_writes("mrc", *ours), *small_writes("rxe-1", 300, 400, 500)) == expected


def test_a_report_shows_the_worst_round_and_the_shares(tmp_path, capsys):
    samples = [*small_writes("mrc", 100, 100, 184_000), *small_writes("rxe-1", 400)]
    samples.append(sample("shares", mbit=300, neighbour_mbit=100))
    results.save(run_of(*samples), tmp_path / "1.json")
    assert main(["--report", str(tmp_path / "1.json")]) == 1
    text = capsys.readouterr().out
    assert "| Mean latency, µs | 100 (100–184,000) | 400 |" in text
    assert "| Mean latency against rxe, worst rounds | 460× | ≤ 1× | MISSED |" in text
    assert "| Share of the many QPs, % of bytes | 75.0 |" in text
    assert "| Share of the one QP, % of bytes | 25.0 |" in text


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("{", "is not JSON"),
        ("[]", "does not hold results"),
        (json.dumps(run_of() | {"version": 2}), "has version 2"),
        (json.dumps(run_of(sample("spray4"))), "is damaged"),
        (json.dumps(run_of() | {"builds": {"mrc": {}}}), "is damaged"),
    ],
    ids=["cut", "other", "newer", "damaged", "damaged-builds"],
)
def test_a_bad_file_is_named(tmp_path, capsys, content, complaint):
    (tmp_path / "bad.json").write_text(content)
    assert main(["--report", str(tmp_path / "bad.json")]) == 2
    assert f"bad.json {complaint}" in capsys.readouterr().err
