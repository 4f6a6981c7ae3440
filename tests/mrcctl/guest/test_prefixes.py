# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The table from destination prefix to EV profile, without traffic."""

import pytest
from tool import UNPRIVILEGED, attempt, data, edited, mrcctl, refusal

CONFIGURATION = """\
version: 1
devices:
  - name: mrc0
    ports: [d0]
    formats: [{id: 1, mode: udp}]
    ev-profiles:
      - {id: 1, format: 1, evs: [49152]}
      - {id: 2, format: 1, evs: [49153]}
    prefixes:
      - {prefix: "fd00:d::/32", ev-profile: 1}
      - {prefix: "fd00:d::1", ev-profile: 2}
"""


@pytest.fixture(autouse=True)
def device(no_device):
    mrcctl("apply -", CONFIGURATION)


def table():
    return {entry["prefix"]: entry["ev-profile"] for entry in data("prefix show")["prefixes"]}


def test_commands_change_the_table_and_name_what_they_refuse():
    mrcctl("prefix add mrc0 10.0.0.0/8 ev-profile 0")
    (change,) = data("prefix set mrc0 fd00:d::1/128 ev-profile 1")["changes"]
    assert (change["object"], change["id"], change["after"]) == ("prefix", "fd00:d::1/128", 1)
    assert table() == {"10.0.0.0/8": 0, "fd00:d::/32": 1, "fd00:d::1/128": 1}
    assert "used by the prefix fd00:d::/32" in refusal("ev-profile delete mrc0 1")
    assert "ev-profile 7 does not exist" in refusal("prefix add mrc0 ::/0 ev-profile 7")
    assert "exists already" in refusal("prefix add mrc0 10.0.0.0/8 ev-profile 1")
    assert "CAP_NET_ADMIN" in refusal("prefix delete mrc0 10.0.0.0/8", prefix=UNPRIVILEGED)
    mrcctl("ev-profile delete mrc0 2")


def test_apply_rebuilds_a_profile_under_its_prefix_and_prunes_only_if_asked():
    mrcctl("prefix add mrc0 ::/0 ev-profile 2")
    before = table()
    longer = edited("[49153]", "[49153, 49154]", CONFIGURATION)
    mrcctl("apply -", longer)
    assert table() == before
    assert "unfinished" not in attempt("doctor").stdout
    assert mrcctl("apply --prune -", mrcctl("export")) == "no changes\n"

    # The kernel refuses the second device only once the first has been changed.
    failing = edited("fd00:d::1", "fd00:d::9", CONFIGURATION) + "  - {name: mrc1, ports: [lo]}\n"
    assert "not an Ethernet device" in refusal("apply --prune -", failing)
    assert table() == before
    assert mrcctl("apply --prune -", longer) == "- mrc0 prefix ::/0 ev-profile 2\n"


def test_a_probe_takes_the_profile_of_the_longest_prefix():
    report = data("probe --count 2")
    assert (report["remote"], report["ev-profile"]) == ("fd00:d::1", 2)
    mrcctl("prefix delete mrc0 fd00:d::1")
    assert data("probe fd00:d::1 --count 2")["ev-profile"] == 1
    assert "name a peer's address" in refusal("probe", status=2)


def test_a_profile_for_each_peer_does_not_swamp_the_metrics():
    more = "".join(f"      - {{id: {id}, format: 1, evs: [49152]}}\n" for id in range(3, 66))
    more += "      - {id: 99, format: 1, evs: [49152, 49153], denied: [49153]}\n"
    mrcctl("apply -", edited("    prefixes:", more + "    prefixes:", CONFIGURATION))
    metrics = mrcctl("stats --prometheus")
    assert metrics.count("\nmrc_ev_profile_evs{") == 64
    assert '\nmrc_ev_profile_denied_evs{device="mrc0",profile="99"} 1\n' in metrics
