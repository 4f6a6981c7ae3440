# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""apply and export, against the module."""

import pytest
from tool import SAMPLE, UNPRIVILEGED, data, edited, line_with, mrcctl, refusal

# Valid, but only the kernel knows which EVs the new seed gives.
LATE_FAULT = ("denied: [0x0102:49159@2]", "denied: [0x0999:1]")


def everything_changed():
    text = edited("enabled: false", "enabled: true")
    for old, new in [
        ("udp-port: 4791", "udp-port: 4792"),
        ("mode: udp", "mode: udp\n        widths: [8, 8]"),
        ("- 49152@2", "- 50000@2"),
        ("denied: [49153]", "denied: [49152]"),
        ("- id: 2\n        format: 2", "- id: 0x2\n        state: offline\n        format: 2"),
        ("seed: 42", "seed: 43"),
        ("min-active: 2", "min-active: 2\n        policy: skip"),
        ("source: auto", "source: auto\n        policy: single"),
        ("id: 5", "id: 6"),
        ("algorithm: nscc", "algorithm: none"),
        ("hex:c0ffee", "hex:00"),
    ]:
        text = edited(old, new, text)
    return text


def test_export_gives_the_file_back_and_reproduces_the_state(no_device):
    planned = mrcctl(f"apply --dry-run {SAMPLE}")
    assert data("link")["links"] == []
    assert mrcctl(f"apply {SAMPLE}") == planned
    assert planned.startswith("+ mrc0\n")
    exported = mrcctl("export")
    assert exported == mrcctl(f"check {SAMPLE}")
    generated = data("ev-profile show mrc0 3")

    mrcctl("link delete mrc0")
    mrcctl("apply -", exported)
    assert mrcctl("export mrc0") == exported
    assert data("ev-profile show mrc0 3") == generated
    assert [slot["status"] for slot in generated["ev-profiles"][0]["slots"]].count("denied") == 1


def test_applying_again_sends_no_request(sample):
    assert mrcctl(f"apply {SAMPLE}", prefix=UNPRIVILEGED) == "no changes\n"


def test_a_dry_run_shows_what_the_real_one_does(sample):
    text = everything_changed()
    planned = mrcctl("apply --prune --dry-run -", text, UNPRIVILEGED)
    for line in [
        "~ mrc0 port 2 enabled false -> true",
        "~ mrc0 format 1 widths 16 -> 8,8",
        "- mrc0 format 2 vendor-config hex:c0ffee",
        "- mrc0 ev-profile 5",
        "~ mrc0 ev-profile 1 policy recycle -> skip",
        "~ mrc0 ev-profile 1 slot 2 49152@2 -> 50000@2",
        "- mrc0 ev-profile 1 denied 49153@1",
        "+ mrc0 ev-profile 1 denied 49152@1",
        "+ mrc0 ev-profile 6",
        "~ mrc0 udp-port 4791 -> 4792",
    ]:
        assert line in planned.splitlines()
    assert mrcctl("apply --prune -", text) == planned
    assert mrcctl("export") == mrcctl("check -", text)

    bare = "version: 1\ndevices: [{name: mrc0, ports: [d0, d1]}]\n"
    mrcctl("apply --prune -", bare)
    assert mrcctl("export") == mrcctl("check -", bare)


def test_what_only_the_kernel_refuses_is_undone(sample, monitor):
    before = mrcctl("export")
    events = monitor()
    text = edited(*LATE_FAULT, everything_changed())
    text = edited("devices:\n", "devices:\n  - {name: mrc1, ports: [d2]}\n", text)
    assert refusal("apply --prune -", text) == (
        f"mrcctl: standard input:{line_with(LATE_FAULT[1], text)}: "
        "mrc0 ev-profile 3: the profile has no EV 0x0999:1@1\n"
    )
    assert mrcctl("export") == before
    seen = events.up_to(device="mrc1", state="deleted")
    assert any(event["id"] == 5 and event["state"] == "deleted" for event in seen)

    text = everything_changed() + "  - name: mrc1\n    ports: [lo]\n"
    assert f":{line_with('[lo]', text)}: mrc1: lo is not an Ethernet" in refusal("apply -", text)
    assert mrcctl("export") == before


def test_a_new_default_is_ready_before_the_old_one_goes(sample, monitor):
    events = monitor()
    text = edited("default-ev-profile: 1", "default-ev-profile: 9")
    mrcctl("apply --prune -", edited("id: 1\n        source", "id: 9\n        source", text))
    seen = [(event["id"], event["state"]) for event in events.up_to(id=1, state="deleted")]
    assert seen[-4:] == [(9, "online"), (None, "present"), (1, "offline"), (1, "deleted")]


@pytest.mark.parametrize("format_state", ["online", "offline"])
def test_a_new_default_is_ready_before_the_old_one_goes_offline(sample, monitor, format_state):
    events = monitor()
    text = edited("default-ev-profile: 1", "default-ev-profile: 9")
    text = edited("mode: udp", f"mode: udp\n        state: {format_state}", text)
    successor = "- {id: 9, source: auto}\n      - id: 1\n        state: offline\n        source"
    text = edited("- id: 1\n        source", successor, text)
    mrcctl("apply -", text)
    seen = [(event["id"], event["state"]) for event in events.up_to(id=1, state="offline")]
    assert seen[-3:] == [(9, "online"), (None, "present"), (1, "offline")]
    assert mrcctl("export") == mrcctl("check -", text)


SHARED = """\
version: 1
devices:
  - name: mrc0
    ports: [d0, d1]
    formats: [{id: 1, mode: udp}]
    ev-profiles:
      - {id: 1, format: 1, evs: [49152, 49153, 49154], denied: [49152]}
      - {id: 2, format: 1, count: 4, fields: [{width: 16, init: 0xc000, mask: 3}]}
"""


@pytest.fixture
def shared(no_device):
    """A device from a file, on which a controller and an operator have been at work."""
    mrcctl("apply -", SHARED)
    for line in [
        "format add mrc0 7 mode structured",
        "ev-profile add mrc0 7 format 7 evs 0x1:1,0x2:2 denied 0x2:2",
        "cc-profile add mrc0 7",
        "device set mrc0 default-ev-profile 7 default-cc-profile 7",
        "ev-profile deny mrc0 1 49153",
        "port set mrc0 2 down",
    ]:
        mrcctl(line)
    slot = data("ev-profile show mrc0 2")["ev-profiles"][0]["slots"][0]
    mrcctl(f"ev-profile deny mrc0 2 {slot['ev']}")


def denials():
    return {one["id"]: one.get("denied") for one in data("export")["devices"][0]["ev-profiles"]}


@pytest.mark.usefixtures("shared")
def test_what_the_file_does_not_name_stays_until_it_is_pruned():
    assert mrcctl("apply -", SHARED, UNPRIVILEGED) == "no changes\n"

    planned = mrcctl("apply --prune --dry-run -", SHARED)
    for line in [
        "~ mrc0 port 2 enabled false -> true",
        "- mrc0 ev-profile 7",
        "- mrc0 ev-profile 1 denied 49153@1",
        "~ mrc0 default-ev-profile 7 -> 0",
    ]:
        assert line in planned.splitlines()
    assert mrcctl("apply --prune -", SHARED) == planned
    assert mrcctl("export") == mrcctl("check -", SHARED)


@pytest.mark.usefixtures("shared")
def test_a_denial_outlasts_changes_of_its_profile_but_not_its_ev():
    before = denials()
    text = edited("49152, 49153, 49154", "49153, 49155, 49156, 49152", SHARED)
    text = edited("count: 4", "count: 8", text)
    mrcctl("apply -", text)
    assert denials() == before

    text = edited("0xc000", "0xd000", edited("49153, ", "49157, ", text))
    mrcctl("apply -", text)
    assert denials() == {1: ["49152@1"], 2: None, 7: before[7]}


@pytest.mark.usefixtures("shared")
def test_the_file_has_its_way_with_what_it_names():
    text = edited("denied: [49152]", "denied: []", SHARED)
    text = edited("d1]", "{netdev: d1, enabled: true}]", text)
    text += "    settings: {default-cc-profile: 0}\n    cc-profiles: [{id: 7, max-cwnd: 9000}]\n"
    assert mrcctl("apply -", text).splitlines() == [
        "~ mrc0 port 2 enabled false -> true",
        "- mrc0 ev-profile 1 denied 49152@1",
        "- mrc0 ev-profile 1 denied 49153@1",
        "~ mrc0 cc-profile 7 max-cwnd 0 -> 9000",
        "~ mrc0 default-cc-profile 7 -> 0",
    ]

    text = edited("mode: udp}", "mode: udp}, {id: 7, mode: udp}", text)
    assert ":5: mrc0 format 7: busy: it cannot change while it is used by ev-profile 7" in refusal(
        "apply -", text
    )


def test_faults_that_depend_on_the_host_name_their_line(sample):
    before = mrcctl("export")
    for old, new, cause in [
        ("netdev: d1", "netdev: d2", "mrc0 port 2: its netdev is d1; to change that, delete"),
        (*LATE_FAULT, "mrc0 ev-profile 3: the profile has no EV 0x0999:1@1"),
    ]:
        line = line_with(old, SAMPLE.read_text())
        assert f":{line}: {cause}" in refusal("apply --dry-run -", edited(old, new))
    absent = "version: 1\ndevices:\n- name: x\n  ports:\n  - d2\n  - d9\n"
    assert ":6: x port 2: no netdev d9" in refusal("apply --dry-run -", absent)
    assert "need CAP_NET_ADMIN" in refusal("apply -", everything_changed(), UNPRIVILEGED)
    assert mrcctl("export") == before


@pytest.mark.usefixtures("no_device")
def test_a_list_longer_than_one_request():
    evs = [f"{index:#06x}:{50000 + index}" for index in range(2500)]
    text = "version: 1\ndevices:\n- name: mrc0\n  ports: [d0]\n  ev-profiles:\n  - id: 1\n"
    mrcctl("apply -", text + f"    evs: [{', '.join(evs)}]\n    denied: [{evs[-1]}]\n")
    (profile,) = data("export")["devices"][0]["ev-profiles"]
    assert (profile["evs"], profile["denied"]) == (evs, evs[-1:])
