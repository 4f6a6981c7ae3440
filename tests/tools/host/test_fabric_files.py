# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What tools/fabric makes of a scenario file without building it."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from softmrc import BUILD, CHECKOUT, output_of
from softmrc.fabric import FabricError, named, scenario, tomography, wiring
from softmrc.fabric.clos import Clos
from softmrc.fabric.options import Options

FABRIC = CHECKOUT / "tools/fabric"
FOUR_HOSTS = str(CHECKOUT / "tools/sim/scenarios/lab/four-hosts.yaml")
THREE_TIERS = "fabric={pods: 2, cores: 2}"


def clos_of(*settings):
    return Clos(scenario.from_file(FOUR_HOSTS, list(settings)))


def refusal(*words):
    done = subprocess.run([FABRIC, *words], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def configure(directory, *options):
    """Each host's device, as mrcctl reads it."""
    output_of(FABRIC, "config", FOUR_HOSTS, directory, *options)
    check = [BUILD / "userspace/bin/mrcctl", "--json", "check"]
    files = sorted(directory.glob("host*.yaml"))
    return [json.loads(output_of(*check, file))["devices"][0] for file in files]


def test_the_named_fabrics_are_what_their_files_say():
    stored = Path(scenario.NAMED_DESCRIPTIONS).read_text()
    assert stored == named.descriptions(), "run tools/dev fabrics"


def test_the_commands_that_tests_lean_on_import_nothing_slow():
    modules = "cli, devices, faults, lifecycle, perftest, stats, two_hosts"
    script = FABRIC.read_text().replace("import cli", f"import {modules}")
    script = script.replace("cli.main(sys.argv[1:])", "print(*sys.modules)")
    loaded = output_of("/usr/bin/python3", "-ISBc", f"__file__ = {str(FABRIC)!r}\n{script}")
    assert not {"re", "enum", "typing", "collections", "subprocess"} & set(loaded.split())


def test_a_link_s_name_is_the_rule_that_selects_it():
    names = clos_of(THREE_TIERS).link_names()
    rules = [
        {key: int(number) for key, number in re.findall(r"([a-z]+)(\d+)", name)} for name in names
    ]
    # The simulator refuses a rule that matches no link.
    clos = clos_of(THREE_TIERS, f"links={json.dumps(rules)}")
    matches = [clos.scenario.rules_of(clos.place(*link)) for link in clos.links()]
    assert matches == [[number] for number in range(2 * (8 + 4 * 2 + 4 * 2))]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("fabric.routing=adaptive", "fabric.routing: Linux has no adaptive routing"),
        ("fabric.routing=flowlet", "fabric.routing: Linux has no flowlet routing"),
        ("fabric.link.overflow=pause", "fabric.link.overflow: a veth has no PFC"),
        ("links=[{spine: 1, overflow: pause}]", "links.0.overflow: a veth has no PFC"),
        ("links=[{plane: 1, withdrawn: true}]", "links.0.withdrawn: nothing tells other hosts"),
        ("fabric.routing=conweave", "fabric.routing: Linux has no conweave routing"),
        ("fabric.link.overflow=credit", "fabric.link.overflow: a veth has no credit-based"),
        ("links=[{spine: 1, retry: true}]", "links.0.retry: a veth has no link-level retry"),
        ("fabric.link.ecn_pmax=1%", "fabric.link.ecn_pmax: the lab's queues"),
        ("transport={cc: swift, congestion: configured}", "transport.cc: only the simulator has"),
        ("fabric.framing=38", "fabric.framing"),
        ("fabric.link.queue=1", "cannot trim at a depth of 1"),
        ("fabric.leaves=1000", "has 2000 hosts"),
        ("fabric.leafs=2", "unknown key 'leafs'"),
    ],
)
def test_what_the_kernel_cannot_do_is_refused_by_name(setting, complaint):
    with pytest.raises(FabricError, match=complaint):
        wiring.plan_of(clos_of(setting).scenario, Options([]))


def test_each_host_gets_every_route_to_every_peer(tmp_path):
    devices = configure(tmp_path, "--set", THREE_TIERS, "--deny", "plane1-pod1-spine0-core1")
    assert len(devices) == 8
    profiles = {profile["id"]: profile for profile in devices[0]["ev-profiles"]}
    table = {row["prefix"]: profiles[row["ev-profile"]] for row in devices[0]["prefixes"]}
    assert [len(profile["evs"]) for profile in table.values()] == [2, 4, 4, 8, 8, 8, 8]
    far = table["fd00:1:3:7::1/128"]
    assert far["denied"] == ["fc00:0:1000:2000:3001:2002:1003:8007@2"]
    assert sum(len(profile.get("denied", [])) for profile in table.values()) == 4


def test_real_machines_have_their_own_names_and_addresses(tmp_path):
    listed = tmp_path / "addresses"
    listed.write_bytes(
        b"\xef\xbb\xbf2001:DB8::1\r\n\r\n2001:db8::2 # b\r\n2001:db8::3\r\n2001:db8:0::4"
    )
    options = ["--addresses", listed, "--netdevs", 'a"b,#c', "--block", "5f00:7::/32"]
    first = configure(tmp_path, *options, "--device", "nic0")[0]
    assert (first["name"], [port["netdev"] for port in first["ports"]]) == ("nic0", ['a"b', "#c"])
    assert [row["prefix"] for row in first["prefixes"]] == [f"2001:db8::{n}/128" for n in (2, 3, 4)]
    assert first["ev-profiles"][0]["evs"][1] == "5f00:7:1000:8001::@2"

    command = ["config", FOUR_HOSTS, tmp_path / "refused"]
    for text, complaint in {
        "::1\n::1": "on line 1 too",
        "::1\nx": ":2: 'x'",
        "::1": "1 addr",
    }.items():
        listed.write_text(text)
        assert complaint in refusal(*command, "--addresses", listed)
    assert "each of the 2 planes" in refusal(*command, "--netdevs", "eth0")
    assert "bad link 'plane2-*'" in refusal(*command, "--deny", "plane2-*")
    assert "every route from host0 to host3" in refusal(*command, "--deny", "*-host3")
    assert "a device holds" in refusal(*command, "--set", "fabric.leaves=3000")
    assert not (tmp_path / "refused").exists()


def test_a_hashed_fabric_gets_the_transport_that_the_file_gives(tmp_path):
    transport = "transport={policy: skip, evs: 16, cc: nscc, nscc: {base_rtt: 2ms}}"
    first = configure(tmp_path, "--set", "fabric.routing=ecmp", "--set", transport)[0]
    (evs,), (cc,) = first["ev-profiles"], first["cc-profiles"]
    assert (evs["policy"], evs["count"]) == ("skip", 32)
    assert (cc["algorithm"], cc["base-rtt-ns"]) == ("nscc", 2_000_000)


def probe(clos, losses, draw, count=60, background=0.0, detours=True):
    """What probes of all routes would find. The losses are by link and direction."""
    hosts, paths = range(clos.scenario.hosts), []
    routes = [route for a in hosts for b in hosts if a != b for route in clos.routes(a, b)]
    routes += [route for host in hosts if detours for route in clos.detours(host)[1]]
    for plane in range(clos.scenario.planes):
        for route in routes:
            lanes, survival = clos.lanes_along(plane, route), 1 - background
            for link, direction in lanes:
                survival *= 1 - losses.get((link, direction), losses.get((link, "both"), 0))
            lost = sum(draw.random() >= survival for _ in range(count))
            paths.append(tomography.Path(lanes, count, lost))
    return paths


def blamed(paths):
    return {tuple(fault.suspects) for fault in tomography.explain(paths)}


@pytest.mark.parametrize("shape", ["seed=1", THREE_TIERS, "fabric={leaves: 4, hosts_per_leaf: 1}"])
def test_single_faults_are_named_with_their_direction_amid_stray_losses(shape):
    clos = clos_of(shape)
    for seed in range(20):
        draw = random.Random(seed)
        suspect = draw.choice(clos.link_names()), draw.choice(["up", "down", "both"])
        losses = {suspect: 0.1 if seed % 2 else 1}
        assert blamed(probe(clos, losses, draw, 100, background=0.001)) == {(suspect,)}
        assert blamed(probe(clos, {}, draw, background=0.002)) == set()


def test_several_faults_give_the_smallest_set():
    clos = clos_of("fabric={leaves: 4, hosts_per_leaf: 1, spines: 4}")
    # Together the first two look much like a lossy link of host 0.
    losses = {("plane0-leaf0-spine0", "both"): 1, ("plane0-leaf0-spine1", "both"): 1}
    losses |= {("plane0-leaf2-spine3", "up"): 0.2, ("plane1-host3", "down"): 0.1}
    assert blamed(probe(clos, losses, random.Random(1))) == {(each,) for each in losses}


def test_links_that_the_probes_cannot_tell_apart_are_both_named():
    paths = probe(clos_of(), {("plane0-leaf1-spine0", "down"): 1}, random.Random(1), detours=False)
    assert blamed(paths) == {(("plane0-leaf0-spine0", "up"), ("plane0-leaf1-spine0", "down"))}


def test_saved_probes_name_the_link(tmp_path):
    lines = []
    for host, device in enumerate(configure(tmp_path)):
        addresses = [clos_of().address(number) for number in range(4)]
        for profile in device["ev-profiles"]:
            evs = [
                {"ev": ev, "port": 1 + ev.endswith("@2"), "sent": 50}
                | {"lost": 50 * (":1001:2000:" in ev and ev.endswith("@2"))}
                for ev in profile["evs"]
            ]
            peer = int(re.findall(r":800(\d)", evs[0]["ev"])[0])
            lines.append({"local": addresses[host], "remote": addresses[peer], "evs": evs})
    saved = tmp_path / "probes"
    text = "\r\n".join(map(json.dumps, lines))
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        saved.write_bytes(text.encode(encoding))
        found = output_of(FABRIC, "locate", FOUR_HOSTS, saved)
        assert found == "plane1-leaf1-spine0 is dead upwards (300 of 300 probes lost)"

    saved.write_text(json.dumps(lines[0]))
    assert "no probe crossed 12 of the links" in output_of(FABRIC, "locate", FOUR_HOSTS, saved)
    assert "need source routing" in refusal("locate", "spray4", saved)
    for wrong, complaint in {
        text[:-9]: ":16: is not a line of mrcctl",
        text.replace("fd00::1", "fd00::9"): "no host has fd00::9",
        text.replace(":2001:", ":2007:"): "is no route from host0",
        "": "hold no probes",
    }.items():
        saved.write_text(wrong)
        assert complaint in refusal("locate", FOUR_HOSTS, saved)
