# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What mrcctl makes of a file before it asks the kernel anything."""

import json

import pytest
import yaml
from tool import SAMPLE, by_id, data, edited, line_with, mrcctl, refusal


def test_version_1_means_what_it_always_has():
    (device,) = data(f"check {SAMPLE}")["devices"]
    assert device["ports"] == [
        {"netdev": "d0", "enabled": True},
        {"netdev": "d1", "enabled": False},
    ]
    assert list(device["settings"].values()) == [
        *(4791, 8, 9, 255, 41, 42, 40, 0, 32768, 4, 3, 1),
        *(7, 5000, 1, 20000, 50, 0, 10, 1, 1, 0),
    ]
    assert device["formats"][0] == {"id": 1, "state": "online", "mode": "udp", "widths": [16]}
    assert device["formats"][1]["vendor-config"] == "hex:c0ffee"
    assert device["formats"][2] == {"id": 3, "state": "offline", "mode": "structured"}
    profiles = by_id(device["ev-profiles"])
    assert profiles[1]["evs"] == ["49152@1", "49153@1", "49152@2", "49154@1", "49154@1"]
    assert (profiles[1]["denied"], profiles[1]["denied-slots"]) == (["49153@1"], [4])
    assert profiles[2]["evs"][1] == "fc00:0:a00:102:b00:101:a00:103+fc00:0:b00:b01::@2"
    assert profiles[3]["fields"][1] == {
        "width": 16,
        "init": 49152,
        "mask": 255,
        "low": 7,
        "high": 7,
    }
    assert profiles[4]["evs"] == ["0x1234:49152@1", "empty", "0xabcd:1@2"]
    assert profiles[5]["evs"] == ["hex:12@1", "hex:34@1"]
    assert profiles[2**64 - 1]["source"] == "auto"
    assert {profile["policy"] for profile in profiles.values()} == {"recycle"}
    cc = device["cc-profiles"][0]
    assert (cc["fi"], cc["gamma"], cc["max-md-jump"], cc["disable-qa"]) == (20480.5, 1e-9, 1, 1)


@pytest.mark.parametrize("policy", ["recycle", "skip", "oblivious", "single"])
def test_a_policy_is_kept(policy):
    printed = mrcctl("check -", edited("seed: 42", f"policy: {policy.upper()}"))
    assert by_id(data("check -", printed)["devices"][0]["ev-profiles"])[3]["policy"] == policy


@pytest.mark.parametrize(
    ("line", "algorithm"),
    [("algorithm: nscc", "nscc"), ("algorithm: measured", "measured"), ("", "measured")],
)
def test_a_cc_profile_is_measured_unless_it_names_another_algorithm(line, algorithm):
    printed = mrcctl("check -", edited("algorithm: nscc", line))
    assert data("check -", printed)["devices"][0]["cc-profiles"][0]["algorithm"] == algorithm


@pytest.mark.parametrize(("line", "value"), [("mrc-only: on", 1), ("mrc-only: off", 0), ("", 0)])
def test_a_device_is_mrc_only_if_its_file_says_so(line, value):
    printed = mrcctl("check -", edited("trim-nacks: off", line))
    assert data("check -", printed)["devices"][0]["settings"]["mrc-only"] == value


def test_what_it_prints_reads_back_the_same():
    printed = mrcctl(f"check {SAMPLE}")
    assert mrcctl("check -", printed) == printed
    assert mrcctl("check -", mrcctl(f"check --json {SAMPLE}")) == printed
    assert mrcctl("check -", yaml.safe_dump(yaml.safe_load(printed))) == printed


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n\n").encode(),
        lambda text: f"---\n{text}---\n".encode(),
        lambda text: text.replace(": udp", ": UDP").replace("c0ffee", "C0FFEE").encode(),
        lambda text: text.replace(": off\n", ": False\n").replace(": on\n", ": yes\n").encode(),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "blanks", "markers", "case", "booleans"],
)
def test_a_file_as_editors_save_it(save, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(save(SAMPLE.read_text()))
    assert mrcctl(f"check {tmp_path}/saved.yaml") == mrcctl(f"check {SAMPLE}")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2\nnovelty: 1", "version 2 is newer than this mrcctl"),
        ("version: 1", "version: one", "bad version 'one'"),
        ("devices:", "device:", "no key 'device' in the file"),
        ("udp-port: 4791", "udp_port: 4791", "no setting 'udp_port'"),
        ("udp-port: 4791", "udp-port: 0", "udp-port must be 1 to 65535"),
        ("udp-port: 4791", "udp-port: [1, 2]", "udp-port needs one value"),
        ("mpr-limit: 4", "mpr-limit:", "mpr-limit needs a value"),
        ("mpr-limit: 4", "udp-port: 4", "the key 'udp-port' is given twice"),
        ("dscp-control: 40", "dscp-control: 41", "dscp-control and dscp-trimmed must differ"),
        ("0.5%", "100.5%", "chaos-drop must be 0% to 100%"),
        ("trim-nacks: off", "mrc-only: 2", "mrc-only must be off to on"),
        ("trim-nacks: off", "mrc-only: maybe", "bad mrc-only 'maybe'; use on, off"),
        ("reason: no-resource", "reason: 1", "chaos-nack-reason must be"),
        ("default-ev-profile: 1", "default-ev-profile: 9", "profile 9 does not exist"),
        ("default-cc-profile: 1", "default-cc-profile: 2", "profile 2 is not online"),
        ("netdev: d1", "netdev: d0", "the netdev d0 is given twice"),
        ("enabled: false", "enabled: maybe", "bad enabled 'maybe'; use true or false"),
        ("mode: udp", "mode: tcp", "bad mode 'tcp'; use udp, structured or srv6"),
        ("mode: udp", "widths: [9, 8]\n        mode: udp", "add up to 17 bits, and udp has 16"),
        ("widths: [32, 32, 32, 32, 32, 32]", "widths: 32", "widths must be a list"),
        ("hex:c0ffee", "hex:c0ffe", "bad vendor-config"),
        ("id: 5", "id: 0x4", "id 4 is given twice in ev-profiles"),
        ("id: 5", "id: 0", "0 is built in"),
        ("format: 2", "format: 7", "format 7 does not exist"),
        ("min-active: 2", "policy: best", "use recycle, skip, oblivious or single"),
        ("min-active: 2", "min-active: 6", "there are only 5 slots"),
        ("- 49153", "- 65536", "bad EV '65536'; the format is udp"),
        ("- 49153", "- 49153@3", "EV 49153@3: the device has 2 ports"),
        ("- 49153", "- hex:c00101", "wider than the 16 bits of format 1"),
        ("- 49153", "- empty", "slot 1 of 5 is empty"),
        ("denied: [49153]", "denied: [49153@2]", "the profile has no EV 49153@2"),
        ("denied-slots: [4]", "denied-slots: [5]", "slot 5 holds no EV"),
        ('"fc00:0:a00:101:b00:b01::"', "fc00:0:a00:101:b00:b01::", "put it in quotes"),
        ("count: 8", "count: 65537", "bad count '65537'"),
        ("count: 4", "count: 2", "count is 2, but there are 3 EVs"),
        ("seed: 42", "evs: [0x1:2]", "only a profile whose source is explicit"),
        ("high: 7}", "high: 256}", "field 2: high needs more bits than mask has set"),
        ("mask: 0x3,", "mask: 0x10000,", "field 1: mask is wider than the field"),
        ("[hex:12, hex:34]", "[0x1:2]", "bad EV for a profile with fields"),
        ("max-md-jump: 1", "max-md-jump: 1.5", "max-md-jump must be 0 to 1"),
        ("eta: 614.4", "eta: 614,4", "bad eta '614,4'"),
        ("        seed: 42", "\tseed: 42", "indent with spaces, not tabs"),
        ("seed: 42", "seed: *nowhere", "not valid YAML"),
    ],
)
def test_each_fault_names_its_line_and_cause(old, new, cause):
    message = refusal("check -", edited(old, new))
    assert message.startswith(f"mrcctl: standard input:{line_with(old, SAMPLE.read_text())}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", ":1: the file is empty"),
        ("version:\u00a01\ndevices: []\n", "line 1 has a no-break space"),
        ("devices: []\n", ":1: the key 'version' is missing"),
        ("version: 1\n", ":1: the file needs 'devices'"),
        ("version: 1\ndevices: []\n---\nversion: 1\n", ":4: a file holds one YAML document"),
        ("version: 1\ndevices:\n- name: a\n- name: a\n", ":4: the device a is given twice"),
        ("version: 1\ndevices: &a [*a]\n", ":2: an alias is inside its own anchor"),
        ("version: 1\ndevices: " + "[" * 40 + "]" * 40, ":2: this is nested too deeply"),
        pytest.param("\n" + "[" * 4_000_000, ":2: this is nested too deeply", id="brackets"),
    ],
)
def test_a_file_of_the_wrong_shape(text, cause):
    assert cause in refusal("apply -", text)


def test_anchors_share_a_list_between_devices():
    text = "version: 1\ndevices:\n- {name: a, formats: &f [{id: 1, mode: udp}]}\n"
    first, second = data("check -", text + "- {name: b, formats: *f}\n")["devices"]
    assert first["formats"] == second["formats"] != []


def test_limits_are_stated_and_kept(tmp_path):
    def with_evs(count):
        profile = {"id": 1, "evs": [f"{index % 65536}:1" for index in range(count)]}
        return json.dumps({"version": 1, "devices": [{"name": "a", "ev-profiles": [profile]}]})

    assert data("check -", with_evs(65536))["devices"][0]["ev-profiles"][0]["count"] == 65536
    assert "evs has 65537 entries; the limit is 65536" in refusal("check -", with_evs(65537))
    with open(tmp_path / "large.yaml", "wb") as large:
        large.truncate((128 << 20) + 1)
    assert "larger than the limit of 128 MiB" in refusal(f"apply {tmp_path}/large.yaml")
    aliases = f"a: &a {'x' * 1_000_000}\nb: [{', '.join(['*a'] * 1000)}]\n"
    assert "too many values" in refusal("check -", aliases)


def test_too_many_values_in_brackets_are_refused_in_little_memory():
    text = "version: 1\ndevices:\n- [" + "1," * (16 << 20) + "]"
    assert ":3: too many values" in refusal("check -", text, prefix=f"prlimit --as={512 << 20}")


def test_empty_slots_take_no_time():
    empty = {"state": "offline", "source": "explicit", "count": 65536}
    profiles = [{"id": number, **empty} for number in range(1, 4097)]
    text = json.dumps({"version": 1, "devices": [{"name": "a", "ev-profiles": profiles}]})
    assert "would have 268435456 EVs" in refusal("check -", text, prefix="prlimit --cpu=4")


def test_a_file_that_cannot_be_read(tmp_path):
    assert "No such file" in refusal(f"apply {tmp_path}/absent.yaml")
    assert "Is a directory" in refusal(f"apply {tmp_path}")


@pytest.mark.parametrize("name", ['a"{}\\', "null", "~", "-", "a:", "#1", "é"])
def test_names_stay_text(name):
    text = json.dumps({"version": 1, "devices": [{"name": name}]})
    assert data("check -", mrcctl("check -", text))["devices"][0]["name"] == name


@pytest.mark.parametrize(
    "device",
    ['name: "mrc0\n  ports: [d0]\n', 'name: "a\\tb"', 'name: "a\\0"', "{name: a, ports: [d 0]}"],
)
def test_a_name_has_no_space_or_control_character(device):
    message = refusal("check -", f"version: 1\ndevices:\n- {device}")
    assert message.startswith("mrcctl: standard input:3: bad ")
    assert "a space or a control character, or an unclosed quote" in message


def test_a_message_escapes_control_bytes():
    assert r"no key 'x\x1b[31m\x0aé'" in refusal("check -", 'version: 1\n"x\\e[31m\\né": 1\n')


def test_an_auto_profile_has_no_slots():
    def auto_with(key):
        return edited("source: auto", f"source: auto\n        {key}")

    for key in ["denied: [0x1:2]", "denied-slots: [0]"]:
        assert "an auto profile has no EVs to deny" in refusal("check -", auto_with(key))
    assert mrcctl("check -", auto_with("count: 0")) == mrcctl(f"check {SAMPLE}")


def with_prefixes(*entries):
    lines = "".join(f'      - {{prefix: "{one}", ev-profile: {its}}}\n' for one, its in entries)
    return edited("    cc-profiles:", f"    prefixes:\n{lines}    cc-profiles:")


def test_prefixes_are_printed_in_their_plain_form():
    printed = mrcctl("check -", with_prefixes(("FD00:0B::2", 1), ("10.1.0.0/16", 0), ("::/0", 1)))
    prefixes = data("check -", printed)["devices"][0]["prefixes"]
    assert [entry["prefix"] for entry in prefixes] == ["::/0", "10.1.0.0/16", "fd00:b::2/128"]


@pytest.mark.parametrize(
    ("prefix", "profile", "cause"),
    [
        ("fd00::1/64", 1, "has bits beyond its length; use fd00::/64 or fd00::1"),
        ("fd00:1::/032", 1, "the prefix fd00:1::/32 is given twice"),
        ("fd00::/64", 99, "ev-profile 99 does not exist"),
        ("10.0.0.0/8", 2, "ev-profile 2 is SRv6, which needs IPv6 addresses"),
    ],
)
def test_a_bad_prefix_is_named_with_its_line(prefix, profile, cause):
    text = with_prefixes(("fd00:1::/32", 1), (prefix, profile))
    message = refusal("check -", text)
    assert cause in message and f":{line_with(prefix, text)}:" in message


def test_more_evs_than_a_device_holds_are_refused():
    profile = "      - {{id: {}, count: 65536, fields: [{{width: 16, mask: 0xffff}}]}}\n"
    text = "version: 1\ndevices:\n  - name: mrc0\n    ev-profiles:\n"
    text += "".join(profile.format(number) for number in range(1, 17))
    mrcctl("check -", text)
    cause = ":4: mrc0: the profiles would have 1114112 EVs; the limit is 1048576"
    assert cause in refusal("check -", text + profile.format(17))
