# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Scenarios, good and bad."""

import re

import pytest

from softmrc.sim import SCENARIOS, simulate
from softmrc.sim.compare import PAGE
from softmrc.sim.targets import TARGETS

BAD = [
    ("seed: 1\nfabrik: {}", "2: unknown key 'fabrik'; the keys here are: version, extends"),
    ("fabric:\n  link:\n    speed: 1", "3: fabric.link: unknown key 'speed'"),
    ("fabric:\n  leaves: 2\n  leaves: 3", "3: the key 'leaves' is given twice"),
    ("fabric:\n  planes: 9", "2: fabric.planes: '9' is not between 1 and 8"),
    ("fabric:\n  planes: 1.5", "2: fabric.planes: '1.5' is not a whole number"),
    ("fabric:\n  planes:\n  pods: 1", "2: fabric.planes: has no value"),
    ("fabric:\n  planes: [1]", "2: fabric.planes: expected a whole number"),
    ("fabric:\n  routing: hash", "2: fabric.routing: 'hash' is not one of ecmp, source"),
    ("fabric:\n\tplanes: 1\n\tpods: 1", "indent with spaces, not tabs"),
    ("name:\u00a0a\nseed: 1", "line 1 has a no-break space"),
    ("fabric: 4", "1: fabric: expected keys with values"),
    ("fabric: {link: {rate: 100}}", "'100' is not a rate in kbps, Mbps, Gbps or Tbps"),
    ("fabric: {link: {rate: 100GBps}}", "'100GBps' is ambiguous; write 100Gbps if it is in"),
    ("fabric: {link: {delay: -1us}}", "'-1us' is not between 0 and 1s"),
    ("fabric: {link: {queue: nan}}", "'nan' is not a number of frames"),
    ("fabric: {link: {loss: 0.1}}", "'0.1' is ambiguous; write 0.1% or 10%"),
    ("fabric: {link: {ecn: maybe}}", "'maybe' is not true or false"),
    ("fabric:\n  link:\n    ecn_min: 30", "3: fabric.link.ecn_min: 30 is above ecn_max, 24"),
    ("\nfabric: {leaves: 4096, hosts_per_leaf: 257}", "2: fabric: has 1052672 hosts; 2 to 1048576"),
    ("fabric: {leaves: 4096, spines: 1024, planes: 4}", "links; the limit is 16777216"),
    ("links:\n- {spine: 1}\n- {spine: [2, 16]}", "3: links.1.spine: there is no number 16"),
    ("links:\n- {core: 0}", "2: links.0.core: this fabric has none"),
    ("links:\n- {spine: 1}\n- {host: 1, spine: 1}", "3: links.1: matches no link"),
    ("links:\n- {every: 1ms}", "2: links.0.every: needs 'for'"),
    ("duration: 1s\nlinks: [{for: 1ns, every: 2ns}]", "times; the limit is 100000"),
    ("duration: 1ms\nwarmup: 1ms", "2: warmup: is not before 'duration'"),
    ("workload:\n  size: endless", "2: workload.size: an endless flow needs"),
    ("workload:\n  size: 2,000", "2: workload.size: '2,000' is not a whole size"),
    ("workload:\n  pattern: incast\n  senders: 128", "3: workload.senders: 128 senders"),
    ("workload:\n  pattern: listed\n  flows:\n  - {from: 1, to: 1}", "4: workload.flows.0.to"),
    ("workload:\n  pattern: listed\n  flows:\n  - {to: 1}", "4: workload.flows.0: needs 'from'"),
    ("fabric: {leaves: 1024}\nworkload: {pattern: all-to-all}", "2: workload: 268419072 flows"),
    ("transport: {mtu: 1500}", "1: transport.mtu: must be 256, 512"),
    ("transport: {protocol: irn, congestion: measured}", "only MRC measures"),
    ("version: 2", "1: version: '2' is not between 1 and 1"),
    ("seed: 1\n---\nseed: 2", "3: a file holds one YAML document"),
    ("{seed: 1},", "1: a file holds one YAML document"),
    ("links:\n- {ecn_min: 30}", "2: links.0: its ecn_min, 30, is above its ecn_max, 24"),
    ("fabric:\n  shared_buffer: 1MB", "2: fabric.shared_buffer: sets PFC's thresholds"),
    ("links:\n- {overflow: credit}", "2: links.0.overflow: either all links have credits or none"),
    ("transport:\n  cc: rccc", "2: transport.cc: MRC's packets have no field for what 'rccc'"),
    ("transport: {protocol: uet-uud, cc: nscc}", "1: transport.cc: nothing answers a datagram"),
    ("transport: {cc: swift, congestion: measured}", "'swift' must be told its fabric"),
    ("extends: absent.yaml", "1: extends: cannot read absent.yaml: No such file"),
    ("extends: .", "Is a directory"),
    ("extends: test.yaml", "1: extends: more than 8 files extend each other"),
    ("fabric: &loop {link: *loop}", "1: an alias is inside its own anchor"),
    ('"\\e[2J": 1', r"unknown key '\x1b[2J'"),
    ('extends: "\\e[2J"', r"cannot read \x1b[2J"),
    ("[" * 100_000, "1: this is nested too deeply"),
    (f"links: [&r {{leaf: [{'0,' * 1024}]}}{',*r' * 1023}]", "1: too many values"),
    (f"seed: &n {'0' * 500_000}\nlinks: [{{leaf: [{'*n,' * 1024}]}}]", "2: too many values"),
    ("#" * (2**20 + 1), "larger than 1 MiB"),
    ("", "1: is empty"),
]


@pytest.mark.parametrize("text, cause", BAD, ids=[cause for _, cause in BAD])
def test_a_bad_scenario_is_refused_by_line_and_cause(sim, text, cause):
    sim.file.write_text(text)
    message = sim.refusal()
    assert cause in message
    assert "test.yaml:" in message


@pytest.mark.parametrize(
    "setting, cause",
    [
        ("seed", "expected KEY=VALUE"),
        ("fabric.plains=2", "fabric: unknown key 'plains'"),
        ("workload.offset=8", "workload.offset: there is no number 8"),
        ("links.0.loss=1%", "links: expected a list of rules"),
    ],
)
def test_a_bad_override_is_named(sim, setting, cause):
    assert f"--set '{setting}': {cause}" in sim.refusal("--set", setting)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_results(sim, encoding):
    clean = sim.run()
    sim.file.write_bytes(sim.file.read_text().replace("\n", " \r\n\r\n").encode(encoding))
    assert sim.run() == clean


def test_a_lone_carriage_return_ends_a_comment(sim):
    clean = sim.run()
    sim.file.write_bytes(sim.file.read_bytes().replace(b"\n", b" # a remark\r"))
    assert sim.run() == clean


def test_letter_case_does_not_count_in_a_word(sim):
    spelled = sim.lone("transport.protocol=RoCE", "fabric.link.ecn=False")
    assert spelled == sim.lone("transport.protocol=roce", "fabric.link.ecn=false")


def test_units_are_converted(sim):
    spelled = sim.lone("fabric.link={rate: 0.1 Tbps, delay: 1000ns}", "workload.size=2000kB")
    assert spelled == sim.lone()


def test_later_layers_replace_values_and_add_or_edit_rules(sim):
    sim.file.rename(sim.file.with_name("base.yaml"))
    sim.file.write_text("extends: base.yaml\nfabric: {spines: 2}\nlinks: [{spine: 0, rate: 1Gbps}]")

    def ceiling(*settings):
        return sim.lone("workload.size=1", *settings)["ceiling_bps"] * 4194 / 4096 / 1e9

    assert ceiling("links=[{spine: 1, rate: 2Gbps}]") == pytest.approx(3)
    assert ceiling("links=[{spine: 1, rate: 2Gbps}]", "links.0.rate=5Gbps") == pytest.approx(7)


def test_every_shipped_scenario_runs():
    paths = set(SCENARIOS.rglob("*.yaml")) - set(SCENARIOS.glob("large/*"))
    names = [str(path.relative_to(SCENARIOS).with_suffix("")) for path in paths]
    assert len(names) > 20
    # These have flows that start late, and the targets run them whole.
    staggered = {"hard/both-ways", "hard/late-joiners-100g"}
    assert staggered <= set(TARGETS)
    for name in sorted(set(names) - staggered):
        (run,) = simulate(name, ["duration=2us", "warmup=0", "workload.start_spread=0"])
        assert run["summary"]["packets"] > 0, name


def test_the_manual_s_example_runs(sim):
    sim.file.write_text(re.search("(?s)```yaml\n(.*?)```", PAGE.read_text())[1])
    run = sim.run()
    assert run["unfinished_flows"] == 0 < run["losses"]
