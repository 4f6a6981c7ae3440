# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The commands that add, set, show and delete."""

import os
import pty
import subprocess

from tool import MRCCTL, PATIENCE, UNPRIVILEGED, by_id, data, mrcctl, refusal, shell


def slots(profile):
    (shown,) = data(f"ev-profile show mrc0 {profile}")["ev-profiles"]
    return [(slot["ev"], slot["status"]) for slot in shown["slots"]]


def on_terminal(line, **environment):
    ours, theirs = pty.openpty()
    subprocess.run([MRCCTL, *line.split()], stdout=theirs, env=environment, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(65536).decode()


def test_links_and_ports(no_device):
    mrcctl("link add mrc0 d0 d1")
    assert mrcctl("export") == mrcctl(
        "check -", "version: 1\ndevices: [{name: mrc0, ports: [d0, d1]}]"
    )
    mrcctl("port set mrc0 2 down")
    assert [line.split()[:4] for line in mrcctl("port").splitlines()[1:]] == [
        ["mrc0", "1", "d0", "active"],
        ["mrc0", "2", "d1", "disabled"],
    ]
    assert "DOWN" in shell("cat /sys/class/infiniband/mrc0/ports/2/state")
    assert data("port set mrc0 2 up")["changes"] == [
        {"action": "change", "device": "mrc0", "object": "port", "id": 2}
        | {"key": "enabled", "slot": None, "before": False, "after": True}
    ]
    assert mrcctl("link del --dry-run mrc0") == "- mrc0\n"
    assert mrcctl("link").splitlines()[1].split() == ["mrc0", "d0,d1", "2", "of", "2", "1048576"]
    mrcctl("link delete mrc0")
    assert "no MRC device" in mrcctl("")


def test_the_life_of_an_explicit_profile(no_device):
    mrcctl("link add mrc0 d0")
    mrcctl("format add mrc0 1 mode udp")
    mrcctl("ev-profile add mrc0 7 format 1 evs 49152,hex:c001,49152 count 4 state offline")
    mrcctl("ev-profile replace mrc0 7 empty 50000")
    mrcctl("ev-profile set mrc0 7 state online events good")
    mrcctl("ev-profile deny mrc0 7 49152 50000")
    mrcctl("ev-profile replace mrc0 7 49153 49154")
    mrcctl("ev-profile allow mrc0 7 50000")
    assert slots(7) == [
        ("49152", "denied"),
        ("49154", "good"),
        ("49152", "denied"),
        ("50000", "good"),
    ]
    mrcctl("ev-profile set mrc0 7 evs 1,49152")
    assert slots(7) == [("1", "good"), ("49152", "denied")]
    mrcctl("ev-profile delete mrc0 7")
    mrcctl("format delete mrc0 1")
    (device,) = data("")["devices"]
    assert device["formats"] == device["ev-profiles"] == []


def test_each_denial_key_replaces_only_its_own_set(sample):
    for keys, denied in [
        ("denied-slots 3", [1, 3]),
        ("denied 49152@2", [2, 3]),
        ("denied none", []),
        ("denied 49153", [1]),
        ("evs 1,2,2,3,4 denied-slots 2", [2]),
    ]:
        mrcctl(f"ev-profile set mrc0 1 {keys}")
        assert [slot for slot, (_, status) in enumerate(slots(1)) if status == "denied"] == denied


def test_evs_are_not_carried_into_another_mode(sample):
    before = mrcctl("export")
    assert "EVs are structured, and format 2 is srv6" in refusal("ev-profile set mrc0 4 format 2")
    assert "the offline ev-profile 4 holds EVs" in refusal("format set mrc0 3 mode srv6")
    assert mrcctl("export") == before
    mrcctl("ev-profile set mrc0 4 format 0")
    assert slots(4)[0][0] == "0x1234:49152@1"
    mrcctl("ev-profile set mrc0 4 format 1 evs 50000")
    assert slots(4) == [("50000@1", "good")]
    mrcctl("ev-profile set mrc0 4 format 3 evs none count 1")
    mrcctl("format set mrc0 3 mode srv6")


def test_monitor_ends_when_the_module_goes(monitor):
    process = monitor().process
    shell('rmmod rdma_mrc; insmod "$MRC_MODULE"')
    assert process.wait(PATIENCE) == 1
    assert process.stderr.read() == b"mrcctl: the module rdma_mrc was unloaded\n"


def test_generated_and_cc_profiles(sample):
    mrcctl("ev-profile add mrc0 8 count 4 field width=16,mask=1 field width=16,init=0xc000")
    assert sorted(ev for ev, _ in slots(8)) == [
        f"0x000{label}:49152@{port}" for label in (0, 1) for port in (1, 2)
    ]
    mrcctl("ev-profile set mrc0 3 seed 1")
    assert [ev for ev, status in slots(3) if status == "denied"] == ["0x0102:49159@2"]
    assert "hex:34@1  good    0x0030:49156" in mrcctl("ev-profile show mrc0 5")

    mrcctl("cc-profile add mrc0 3 max-cwnd 65536")
    mrcctl("cc-profile set mrc0 3 gamma .5")
    mrcctl("cc-profile delete mrc0 2")
    mrcctl("device set mrc0 default-cc-profile 3")
    profiles = by_id(data("cc-profile")["cc-profiles"])
    assert list(profiles) == [0, 1, 3]
    assert profiles[3] == profiles[0] | {"id": 3, "max-cwnd": 65536, "gamma": 0.5, "users": 1}
    assert "  cc-profile 3: online, measured, max-cwnd 65536, gamma 0.5 (default)\n" in mrcctl("")


def test_a_policy_changes_online_and_outlasts_other_changes(sample, monitor):
    mrcctl("ev-profile add mrc0 8 source auto policy single")
    mrcctl("device set mrc0 default-ev-profile 8")
    assert "  ev-profile 8: online, auto, policy single (default)\n" in mrcctl("")
    events = monitor()
    (change,) = data("ev-profile set mrc0 8 policy skip")["changes"]
    assert (change["key"], change["before"], change["after"]) == ("policy", "single", "skip")
    assert events.next()["state"] == "online"

    mrcctl("ev-profile set mrc0 3 policy oblivious")
    mrcctl("ev-profile set mrc0 3 count 16")
    profiles = by_id(data("ev-profile")["ev-profiles"])
    assert [profiles[id]["policy"] for id in (0, 3, 8)] == ["recycle", "oblivious", "skip"]


def test_each_refusal_has_its_own_message_and_changes_nothing(sample):
    before = mrcctl("export")
    for line, cause in [
        ("link add mrc0 d2", "mrc0: it exists already"),
        ("link add mrc1 d2 d0", "mrc1: d0 already has the MRC device mrc0"),
        ("link add 'a b' d2", "name cannot have a space"),
        ("link delete mrc1", "mrc1: no such MRC device in this network namespace"),
        ("port set mrc0 3 up", "mrc0 port 3: the device has 2 ports"),
        ("device set mrc0 mpr-limit 9 default-ev-profile 4", "default-ev-profile"),
        ("format add mrc0 1 mode udp", "mrc0 format 1: it exists already"),
        ("format set mrc0 0 mode udp", "0 is built in"),
        ("format delete mrc0 1", "busy: it cannot be deleted while it is used by 1 online EV"),
        ("format delete mrc0 3", "used by the offline ev-profile 4"),
        ("ev-profile delete mrc0 1", "while it is the device's default-ev-profile"),
        ("ev-profile show mrc0 9", "mrc0 ev-profile 9: it does not exist"),
        ("ev-profile set mrc0 4 state online", "format 3 is not online"),
        ("ev-profile deny mrc0 1 49152 9", "the profile has no EV 9@1"),
        ("ev-profile replace mrc0 1 49152 empty", "slot 0 of 5 is empty"),
        ("ev-profile replace mrc0 3 0x100:49159 1:1", "generated EVs cannot be replaced"),
        ("cc-profile set mrc0 1 algorithm none", "busy: it cannot change its algorithm"),
        # The profile is made before the kernel can say which EVs it has.
        ("ev-profile add mrc0 9 count 1 field width=16 denied 1:1", "has no EV 0x0001:1@1"),
    ]:
        assert cause in refusal(line)
    for line in ["link delete mrc0", "port set mrc0 1 down", "ev-profile deny mrc0 1 49152"]:
        assert "need CAP_NET_ADMIN" in refusal(line, prefix=UNPRIVILEGED)
    assert mrcctl("export") == before


def test_colour_is_for_terminals_and_completion_knows_the_devices(sample):
    assert "\033[33mdisabled\033[0m" in on_terminal("port", TERM="xterm")
    assert "\033" not in on_terminal("port", TERM="xterm", NO_COLOR="1") + mrcctl("port")
    completions = shell("""
        . userspace/mrcctl/mrcctl.bash
        COMP_WORDS=(mrcctl format set '') COMP_CWORD=3; _mrcctl; echo "${COMPREPLY[*]}"
        COMP_WORDS=(mrcctl format set mrc0 '') COMP_CWORD=4; _mrcctl; echo "${COMPREPLY[*]}"
    """)
    assert completions == "mrc0\n0 1 2 3\n"
