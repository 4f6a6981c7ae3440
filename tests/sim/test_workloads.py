# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Workloads from files, rails, and several jobs."""

import json
from statistics import fmean, pstdev

import pytest

CDF = "0 0\n1000 50\n9000 100\n"
MATRIX = """\
Nodes 8
Connections 4
Triggers 2
0->4 id 1 start 0 size 100000 send_done_trigger 1
1->5 id 2 start 30000000 size 200000 send_done_trigger 1 recv_done_trigger 2
2->6 id 3 trigger 1 size 1000
3->7 id 4 trigger 2 size 1000
trigger id 1 barrier count 2
trigger id 2 oneshot
"""
GOAL = """\
num_ranks 2
rank 0 {
l1: send 100000b to 1 tag 7 cpu 0 nic 0
l2: recv 8b from 1 tag 8
l3: calc 3000
l3 requires l2
}
rank 1 {
l1: recv 100000b from 0 tag 7
l2: calc 50000
l3: send 8b to 0 tag 8
l2 requires l1
l3 requires l2
}
"""
SAMPLES = {"poisson": CDF, "matrix": MATRIX, "goal": GOAL}
# Of an acknowledgement between two hosts of one leaf, in us.
WAY_BACK = pytest.approx(2, abs=0.1)


def with_file(sim, pattern, text):
    data = text if isinstance(text, bytes) else text.encode()
    sim.file.with_name("input").write_bytes(data)
    return f"workload={{pattern: {pattern}, file: input, arrivals: 50}}"


def end_of(flow):
    return flow["start_us"] + flow["completion_us"]


def ranks(*programs):
    blocks = (f"rank {n} {{\n{text.replace(';', chr(10))}\n}}\n" for n, text in enumerate(programs))
    return f"num_ranks {len(programs)}\n{''.join(blocks)}"


def test_arrivals_are_poisson_at_the_load_with_the_file_s_sizes(sim):
    run = sim.run(with_file(sim, "poisson", CDF), "workload={arrivals: 3000, load: 20%}")
    flows = run["flows"]
    sizes = [flow["size"] for flow in flows]
    gaps = [b["start_us"] - a["start_us"] for a, b in zip(flows, flows[1:], strict=False)]
    assert (run["unfinished_flows"], run["bytes"]) == (0, sum(sizes))
    assert fmean(size <= 1000 for size in sizes) == pytest.approx(0.5, abs=0.03)
    assert fmean(size <= 5000 for size in sizes) == pytest.approx(0.75, abs=0.03)
    assert 8e6 * sum(sizes) / sum(gaps) == pytest.approx(0.2 * 8 * 100e9, rel=0.07)
    assert pstdev(gaps) == pytest.approx(fmean(gaps), rel=0.07)
    assert len({(flow["from"], flow["to"]) for flow in flows}) == 8 * 7


def test_the_load_is_of_the_hosts_links(sim):
    def last_start(*settings):
        return sim.run(with_file(sim, "poisson", CDF), *settings)["flows"][-1]["start_us"]

    slowed = last_start("links=[{tier: host, rate: 25Gbps}]", "fabric.planes=2")
    assert slowed == pytest.approx(2 * last_start(), rel=1e-4)


def test_every_protocol_gets_the_same_flows(sim):
    def flows(protocol):
        run = sim.run(with_file(sim, "poisson", CDF), f"transport.protocol={protocol}")
        return [(flow["from"], flow["to"], flow["start_us"], flow["size"]) for flow in run["flows"]]

    assert flows("mrc") == flows("roce")


@pytest.mark.parametrize(
    "text", ["0 0\n1000 0.5\n9000 1", 'Sizes\n\n"bytes";"cdf"\n0;0%\n1e3;50%\n9kB;100%\n;\n']
)
def test_a_cdf_may_be_in_fractions_or_from_a_spreadsheet(sim, text):
    assert sim.run(with_file(sim, "poisson", text)) == sim.run(with_file(sim, "poisson", CDF))


@pytest.mark.parametrize("pattern", SAMPLES)
def test_windows_files_and_capitals_give_the_same_results(sim, pattern):
    clean = sim.run(with_file(sim, pattern, SAMPLES[pattern]))
    saved = f"# A note\n{SAMPLES[pattern]}".upper().replace("\n", " \r\n").encode("utf-8-sig")
    assert sim.run(with_file(sim, pattern, saved)) == clean


def test_a_matrix_s_triggers_start_its_flows(sim):
    first, second, after_both, after_arrival = sim.run(with_file(sim, "matrix", MATRIX))["flows"]
    assert (first["bytes"], second["bytes"], second["start_us"]) == (100_000, 200_000, 30)
    assert after_both["start_us"] == pytest.approx(end_of(second))
    assert end_of(second) - after_arrival["start_us"] == pytest.approx(4, abs=0.1)


def test_a_multishot_trigger_starts_one_flow_each_time(sim):
    text = """0->4 start 0 size 9 send_done_trigger 1
    1->5 start 50 size 9 send_done_trigger 1
    2->6 trigger 1 size 9
    3->7 trigger 1 size 9
    4->0 trigger 1 size 9
    trigger id 1 multishot"""
    run = sim.run(with_file(sim, "matrix", text), "workload.time_unit=1us")
    flows = run["flows"]
    assert flows[1]["start_us"] == 50
    assert [flow["start_us"] for flow in flows[2:4]] == pytest.approx([*map(end_of, flows[:2])])
    assert (flows[4]["start_us"], run["unfinished_flows"]) == (None, 1)


@pytest.mark.parametrize("setting", ["transport.qps=3", "transport.protocol=irn"])
def test_a_goal_trace_follows_its_dependencies(sim, setting):
    run = sim.run(with_file(sim, "goal", GOAL), setting)
    ask, answer = run["flows"]
    assert end_of(ask) + 50 - answer["start_us"] == WAY_BACK
    assert end_of(answer) + 3 - run["last_finish_us"] == WAY_BACK
    assert run["unfinished_tasks"] == 0


def test_computations_share_a_cpu_and_irequires_waits_only_for_a_start(sim):
    program = "a: calc 10000; b: calc 10000; c: calc 10000 cpu 1; x: send 1b to 1; y: send 1b to 1"
    program += "; z: send 1b to 1; x requires b; y requires c; z irequires b"
    run = sim.run(with_file(sim, "goal", ranks(program, "")))
    assert [flow["start_us"] for flow in run["flows"]] == [20, 10, 10]


@pytest.mark.parametrize("posted_late", [False, True])
@pytest.mark.parametrize(
    "envelope, waits_for",
    [("0 tag 2", 1), ("0 tag -1", 0), ("-1 tag 2", 1), ("-1 tag -1", 0), ("0 tag 1", 0)],
)
def test_a_receive_takes_the_oldest_message_that_fits(sim, envelope, waits_for, posted_late):
    sender = "a: calc 100; b: send 900000b to 1 tag 1; c: send 1b to 1 tag 2; d: send 1b to 1 tag 1"
    sender += "; b requires a; c requires a; d requires a"
    receiver = f"w: calc {200 * posted_late}; r: recv 1b from {envelope}; s: send 1b to 0"
    run = sim.run(with_file(sim, "goal", ranks(sender, receiver + "; r requires w; s requires r")))
    assert end_of(run["flows"][waits_for]) - run["flows"][3]["start_us"] == WAY_BACK


def test_a_trace_that_cannot_finish_says_so(sim):
    programs = ("a: send 1b to 1 tag 1; a: send 1b to 0; recv 1b from 0", "recv 1b from 0 tag 2")
    setting = with_file(sim, "goal", ranks(*programs))
    run = sim.run(setting)
    assert (run["unfinished_flows"], run["unfinished_tasks"], run["last_finish_us"]) == (0, 1, None)
    assert "1 receives and computations unfinished" in sim.output("--set", setting)


BAD = [
    ("poisson", "0 0\n9 50\n5 100", "input:3: this point is below the last"),
    ("poisson", "0 0\n9 50", "input:2: the last share is 50"),
    ("poisson", "0;0\n9;22,5\n10;100", "input:2: a line must hold two numbers"),
    ("poisson", "0 0\n0 1", "the mean size is below one byte"),
    ("poisson", "", "input:1: the file ends too soon"),
    ("poisson", CDF.encode("utf-16"), "this is binary or UTF-16"),
    ("matrix", MATRIX.replace("Connections 4", "Connections 5"), "input:2: 5 connections are"),
    ("matrix", MATRIX.replace("3->7", "3->8"), "input:7: there is no node 8"),
    ("matrix", "0->1 trigger 4 size 1", "input:1: trigger 4 is never defined"),
    ("matrix", "\r\n0->1 size 1", "input:2: a connection needs one 'start' or one 'trigger'"),
    ("matrix", "0->1 start 0 \x1b[2J", r"or msg, not '\x1b[2J'"),
    ("matrix", "0->1 start 0", "without a size is endless"),
    ("matrix", "0->8 start 0 size 1", "needs 9 hosts, and has 8"),
    ("matrix", "failure switch_type AGG", "give it as a rule under 'links'"),
    ("goal", GOAL.replace("l3 requires l2", "l3 requires l9"), "input:6: rank 0 has no label 'l9'"),
    ("goal", GOAL.replace("l1: send", "l2: send"), "input:6: rank 0 has the label 'l2' twice"),
    ("goal", GOAL.replace("to 1", "to 2"), "input:3: '2' is not between 0 and 1"),
    ("goal", GOAL[:-2], "the file ends too soon"),
    ("goal", MATRIX, "input:1: expected 'num_ranks', not 'Nodes'"),
    ("goal", ranks("calc 1"), "sends nothing from one host to another"),
    ("incast", CDF, "needs 'pattern: poisson', 'matrix' or 'goal'"),
]


@pytest.mark.parametrize("pattern, text, cause", BAD, ids=[cause for _, _, cause in BAD])
def test_a_bad_file_is_refused_by_line_and_cause(sim, pattern, text, cause):
    assert cause in sim.refusal("--set", with_file(sim, pattern, text))


def test_a_workload_is_placed_on_some_hosts(sim):
    run = sim.run("workload={offset: 1, size: 1, first_host: 1, host_stride: 2, hosts: 3}")
    assert [(flow["from"], flow["to"]) for flow in run["flows"]] == [(1, 3), (3, 5), (5, 1)]
    assert "the last would be host 8" in sim.refusal("--set=workload={host_stride: 2, hosts: 5}")


def test_traffic_within_a_rail_crosses_no_spine(sim):
    def on_spines(offset):
        run = sim.run("fabric.rails=2", f"workload={{offset: {offset}, size: 100kB}}")
        assert run["unfinished_flows"] == 0
        return sum(path["data_bytes"] for path in run["paths"])

    assert on_spines(2) == 0
    assert on_spines(1) > 8 * 100_000
    assert "3 rails do not divide a pod's 2 leaves" in sim.refusal("--set=fabric.rails=3")
    assert "fabric.rails: only the simulator" in sim.refusal("--set=fabric.rails=2", "--describe")


JOBS = """\
fabric: {leaves: 2, hosts_per_leaf: 4, spines: 1}
workload: {pattern: listed, size: 1MB}
jobs:
  - {name: new, workload: {flows: [{from: 0, to: 4}]}}
  - {name: old, workload: {flows: [{from: 1, to: 5}]}, transport: {protocol: irn}}
"""


def test_jobs_of_two_protocols_share_a_link(sim):
    sim.file.write_text(JOBS)
    run = sim.run()
    assert (run["protocol"], run["label"]) == ("mixed", "mrc recycle + irn (model)")
    assert [(job["name"], job["bytes"]) for job in run["jobs"]] == [("new", 1e6), ("old", 1e6)]
    assert run["counters"]["rx_data_bytes"] == 1e6
    # One megabyte alone would take 80 us.
    assert min(job["last_finish_us"] for job in run["jobs"]) > 120


def test_a_job_starts_from_the_scenario_s_last_word(sim):
    sim.file.write_text(JOBS)
    run = sim.run("jobs.1.workload.size=5", "workload.size=7")
    assert [(flow["job"], flow["bytes"]) for flow in run["flows"]] == [(0, 7), (1, 5)]
    assert "jobs.1.transport.mtu: must be" in sim.refusal("--set=jobs.1.transport.mtu=999")


def test_jobs_of_one_pattern_draw_different_flows(sim):
    run = sim.run("workload={pattern: poisson, size: 1, arrivals: 20}", "jobs=[{}, {}]")
    pairs = [(flow["from"], flow["to"]) for flow in run["flows"]]
    assert pairs[:20] != pairs[20:]


def test_a_file_counts_from_the_scenario_that_names_it(sim):
    folder = sim.file.with_name("other")
    folder.mkdir()
    (folder / "sizes").write_text("77 1")
    (folder / "base.yaml").write_text("workload: {pattern: poisson, file: sizes, arrivals: 2}")
    sim.file.write_text("extends: other/base.yaml")
    assert sim.run()["bytes"] == 2 * 77
    assert json.loads(sim.output("--check"))["files"][-1] == "other/sizes"
