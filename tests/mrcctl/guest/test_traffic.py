# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The commands that watch and steer traffic, on a fabric whose EVs name their spines."""

import json
import re
import subprocess

import pytest
from tool import PATIENCE, UNPRIVILEGED, attempt, data, edited, mrcctl, refusal, shell, until

PEER = "fd00:b::2"
SPINES = [f"fc00:0:a00:10{spine}:b00:b01::" for spine in (1, 2, 3, 4)]
CONFIGURATION = f"""\
version: 1
devices:
  - name: mrc_a
    settings: {{default-ev-profile: 1}}
    formats: [{{id: 1, mode: srv6}}]
    ev-profiles:
      - id: 1
        format: 1
        evs: {json.dumps(SPINES[:3])}
"""


@pytest.fixture(scope="module", autouse=True)
def fabric():
    shell("fabric up srv6; fabric attach mrc")
    try:
        mrcctl("apply -", CONFIGURATION)
        yield
    finally:
        shell("fabric down")


def sender():
    return next((qp for qp in data("qp show --paths mrc_a")["qps"] if qp.get("packets")), None)


def packets():
    return {path["ev"]: path["packets"] for path in sender()["paths"]}


def test_probe_finds_the_dead_evs():
    report = data(f"probe {PEER} --profile 0 --spread 8 --seed 1 --timeout 5")
    assert (report["device"], report["local"], report["dead"]) == ("mrc_a", "fd00:a::2", [])
    assert len({ev["ev"] for ev in report["evs"]}) == 8
    assert all(ev["rtt-ns"] > 1_000_000 for ev in report["evs"])

    shell("fabric cut 2 --direction forward")
    done = attempt(f"probe {PEER} --tries 2 --timeout 0.7")
    shell("fabric repair 2")
    assert done.returncode == 1
    assert "2 of 3 EVs alive; RTT" in done.stdout
    assert done.stdout.endswith(f"\ndead: {SPINES[1]}\n")
    assert "probing needs CAP_NET_ADMIN" in refusal(f"probe {PEER}", prefix=UNPRIVILEGED)
    assert "an address from which to reach 10.1.1.1" in refusal("probe 10.1.1.1")


def test_a_transfer_is_watched_and_steered_and_arrives_intact(monitor):
    # Slow enough to last until the paths are repaired.
    shell("fabric impair all --direction forward --rate 300kbit --queue 8")
    command = f"mrc-write-check -d mrc_a -D mrc_b --bytes 8M --timeout {PATIENCE}".split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as transfer:
        try:
            watch_the_transfer()
            steer_the_transfer(monitor("mrc_a --group change"))
        finally:
            shell("fabric repair all")
        assert transfer.communicate()[0].startswith("ok: 8388608 bytes")

    counters = data("stats mrc_a")["devices"][0]["counters"]
    assert counters["tx_data_bytes"] == 8 << 20
    assert re.search(r"^  tx_data_bytes +8388608$", mrcctl("stats mrc_a"), re.M)
    metrics = mrcctl("stats --prometheus")
    assert '\nmrc_tx_data_bytes_total{device="mrc_a"} 8388608\n' in metrics
    assert '\nmrc_port_active{device="mrc_b",port="1"} 1\n' in metrics


def watch_the_transfer():
    qp = until(lambda: (qp := sender()) and qp["srtt-ns"] and qp)
    assert (qp["state"], qp["remote"], qp["ev-profile"]) == ("RTS", PEER, 1)
    assert qp["window"] > 0
    assert [path["ev"] for path in qp["paths"]] == SPINES[:3]
    shown = mrcctl(f"qp show mrc_a {qp['qpn']}")
    assert re.search(rf"mrc_a +{qp['qpn']} +RTS +{PEER} +{qp['peer-qpn']} +1/0", shown)
    until(lambda: re.search(r"b01:: +\w+ .*% #{10}\n", mrcctl("top --count 1 --interval 0.3")))
    (added,) = data("top mrc_a --count 1 --interval 0.01")["qps"]
    assert added["packets"] < sender()["packets"]


def steer_the_transfer(events):
    longer = edited('"]', f'", "{SPINES[3]}"]', CONFIGURATION)
    busy = ":7: mrc_a ev-profile 1: busy: it cannot change its count while it is used by 1 QP"
    assert busy in refusal("apply --dry-run -", longer)
    assert "used by 1 QP" in refusal("ev-profile delete mrc_a 1")

    steered = edited(SPINES[0], SPINES[3], CONFIGURATION) + f'        denied: ["{SPINES[1]}"]\n'
    mrcctl("apply -", steered)
    before = packets()
    after = until(lambda: (now := packets())[SPINES[3]] > before[SPINES[3]] + 4 and now)
    assert after[SPINES[1]] == before[SPINES[1]]
    mrcctl("device set mrc_a mpr-limit 0")
    assert [event["state"] for event in events.up_to(object="device")] == ["online", "present"]


def test_a_stateful_firewall_sees_the_inner_packet_as_untracked():
    shell("""nft 'add table ip6 inner { chain input { type filter hook input priority 0;
        ip6 saddr fd00:a::2 udp dport 4971 ct state != untracked drop; }; }'""")
    try:
        before = data("stats mrc_b")["devices"][0]["counters"]["rx_decapsulated"]
        shell(f"mrc-write-check -d mrc_a -D mrc_b --bytes 64K --timeout {PATIENCE}")
        assert data("stats mrc_b")["devices"][0]["counters"]["rx_decapsulated"] > before
    finally:
        shell("nft delete table ip6 inner")
