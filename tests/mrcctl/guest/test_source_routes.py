# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Programs and probes on the SRv6 paths of a prefix, with faults in one direction."""

import json
import subprocess

import pytest
from monitor import Monitor
from tool import PATIENCE, attempt, data, mrcctl, shell, until

A, B = "fd00:a::2", "fd00:b::2"
TO_B = [f"fc00:0:a00:10{spine}:b00:b01::" for spine in (1, 2, 3, 4)]
TO_A = [f"fc00:0:b00:10{spine}:a00:a01::" for spine in (1, 2, 3, 4)]
# The shorter prefix has a profile that leads nowhere.
DEVICE = """
  - name: {}
    formats: [{{id: 1, mode: srv6}}]
    ev-profiles: [{{id: 1, format: 1, evs: ["fc00:0:dead::"]}}, {{id: 2, format: 1, evs: {}}}]
    prefixes: [{{prefix: "fd00::/16", ev-profile: 1}}, {{prefix: "{}", ev-profile: 2}}]"""


@pytest.fixture(scope="module", autouse=True)
def fabric():
    shell("fabric up srv6; fabric attach mrc")
    try:
        devices = DEVICE.format("mrc_a", json.dumps(TO_B), B)
        devices += DEVICE.format("mrc_b", json.dumps(TO_A), A)
        mrcctl("apply -", "version: 1\ndevices:" + devices)
        yield
    finally:
        shell("fabric down")


@pytest.fixture
def repaired():
    yield
    shell("fabric repair all")


def counters(device):
    return data(f"stats {device}")["devices"][0]["counters"]


def growth(device, action):
    before = counters(device)
    action()
    return {name: value - before[name] for name, value in counters(device).items()}


def probe(line=""):
    done = attempt(f"--json probe {B} --device mrc_a {line}")
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["dead"])
    return report


def test_a_plain_qp_takes_the_source_routes_of_its_prefix():
    grown = growth("mrc_b", lambda: shell("mrc-write-check -d mrc_a -D mrc_b --bytes 256K"))
    assert grown["rx_data_bytes"] == 256 << 10
    assert grown["rx_decapsulated"] >= grown["rx_data_packets"]


def test_an_ev_that_is_dead_before_the_job_is_a_bad_path_until_it_answers(repaired):
    # The job is slow enough to last until all has been looked at.
    shell("fabric impair all --direction forward --rate 500kbit; fabric cut 1 --direction forward")
    events = Monitor("mrc_a")
    command = f"mrc-write-check -d mrc_a -D mrc_b --bytes 8M --timeout {4 * PATIENCE}"
    with subprocess.Popen(command.split()) as transfer:
        try:
            events.up_to(event="path", ev=TO_B[0], status="assumed-bad")
            assert f"to {B}: EV {TO_B[0]} of ev-profile 2 is assumed bad" in mrcctl("")
            shell("fabric repair 1")
            events.up_to(event="path", ev=TO_B[0], status="good")
        finally:
            transfer.kill()
            events.stop()
    assert TO_B[0] not in mrcctl("peer show mrc_a")


def test_datagrams_take_them_too_and_get_round_a_dead_one(repaired):
    def ping_pong():
        def command(device):
            gid = shell(f"fabric gid {device}").strip()
            return f"timeout {PATIENCE} ibv_ud_pingpong -d {device} -g {gid} -n 20 -s 512 -c -e"

        with subprocess.Popen(command("mrc_b").split(), stdout=subprocess.DEVNULL) as server:
            until(lambda: shell("ss -Hltn sport 18515"))
            shell(command("mrc_a") + " localhost")
        assert server.returncode == 0

    shell("fabric cut 1; fabric cut 2")
    grown = growth("mrc_b", ping_pong)
    assert grown["ext_rx_datagrams"] == 20
    assert grown["rx_decapsulated"] == grown["ext_rx_packets"]


def test_rdma_cm_connects_on_source_routes_alone():
    def ping():
        rping = f"timeout {PATIENCE} rping -a {B} -C 2 -V"
        with subprocess.Popen([*rping.split(), "-s"], stderr=subprocess.DEVNULL) as server:
            until(lambda: "LISTEN" in shell("rdma resource show cm_id"))
            shell(f"{rping} -c -I {A}")
        assert server.returncode == 0

    grown = growth("mrc_b", ping)
    assert grown["ext_rx_datagrams"] >= 2 and grown["ext_rx_reads"] + grown["ext_rx_sends"] > 0
    # Only the first answer to a probe also comes in plain IPv6.
    assert grown["rx_decapsulated"] >= grown["ext_rx_packets"] + grown["rx_endpoint_requests"]


def test_a_probe_blames_no_ev_for_the_way_back(repaired):
    shell("fabric cut 1 --direction reverse; fabric impair 2 --direction reverse --loss 30")
    # A peer without a QP answers on two paths, so the firewall takes most of the rest.
    shell("""nft 'add table ip6 plain { chain input { type filter hook input priority 0;
        udp dport 4971 @th,64,8 0xd9 numgen inc mod 4 != 0 drop; }; }'""")
    try:
        report = probe()
    finally:
        shell("nft delete table ip6 plain")
    assert [(ev["sent"], ev["lost"]) for ev in report["evs"]] == [(64, 0)] * 4
    assert sum(ev["lost-replies"] for ev in report["evs"]) > 0


def test_a_probe_counts_the_losses_of_each_ev(repaired):
    shell("fabric cut 1; fabric impair 3 --loss 10")
    before = counters("mrc_b")["rx_decapsulated"]
    report = probe("--count 200")
    assert (report["dead"], report["lossy"]) == ([TO_B[0]], [TO_B[2]])
    assert 0.01 < report["evs"][2]["loss"] < 0.25
    assert not any(ev["unknown"] for ev in report["evs"])
    assert counters("mrc_b")["rx_decapsulated"] - before >= 800 - 200 - report["evs"][2]["lost"]


def test_a_continuous_probe_reports_on_each_peer_each_time():
    lines = mrcctl("--json probe --count 2 --continuous --reports 2 --interval 0.01").splitlines()
    assert [json.loads(line)["remote"] for line in lines] == [B, A, B, A]
