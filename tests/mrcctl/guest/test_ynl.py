# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The kernel's own client drives the family from our spec, and agrees with mrcctl."""

import contextlib
import ctypes
import errno
import ipaddress
import os
import signal
import struct
import subprocess
import sys

import pytest
import yaml
from tool import PATIENCE, attempt, data, mrcctl, refusal, until

from softmrc import CACHE, CHECKOUT

sys.path.insert(0, str(CACHE / "kernel-tools/tools/net/ynl"))
from lib import NlError, YnlFamily

SPEC = CHECKOUT / "Documentation/netlink/specs/mrc.yaml"
ADDRESS = ipaddress.ip_address("fd00:d::1")
CLONE_NEWNET = 0x40000000
NLMSG_MIN_TYPE = 16
NOBODY = 65534


def connect():
    # YAML in pure Python takes seconds here, and tools/lib/netlink-files checks the schema.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(yaml, "SafeLoader", yaml.CSafeLoader)
        return YnlFamily(str(SPEC), schema="")


class Device:
    """Requests about mrc0. An _ in a name stands for -."""

    def __init__(self):
        self.family = connect()
        self.used = set()

    def _call(self, method, operation, members):
        self.used.add(operation)
        request = {"name": "mrc0"} | {key.replace("_", "-"): members[key] for key in members}
        return method(operation, request)

    def do(self, operation, **members):
        return self._call(self.family.do, operation, members)

    def dump(self, operation, **members):
        return self._call(self.family.dump, operation, members)


@pytest.fixture
def ynl(no_device):
    device = Device()
    device.do("link-add", port_ifindex=[ifindex("d0"), ifindex("d1")])
    return device


def ifindex(netdev):
    with open(f"/sys/class/net/{netdev}/ifindex") as file:
        return int(file.read())


def agree(ours, theirs, *keys):
    assert [ours[key] for key in keys] == [theirs[key] for key in keys]


def refused(call, *arguments, **members):
    with pytest.raises(NlError) as raised:
        call(*arguments, **members)
    return raised.value


def add_profiles(ynl):
    ynl.do("format-set", id=1, state="offline", mode="udp", widths=bytes([16]))
    ynl.do("format-set", id=1, state="online", expected_state="offline")
    ynl.do("ev-profile-set", id=2**40, state="offline", source="explicit", format=1, count=2)
    fills = [{"new-value": bytes([0xC0, low]), "new-port": 1} for low in (1, 2)]
    ynl.do("ev-set", profile=2**40, change=fills)
    ynl.do("ev-profile-set", id=2**40, state="online", event_mask=1)
    ynl.do("cc-profile-set", id=3, state="offline", algorithm="nscc", fi=5_500_000_000)
    ynl.do("cc-profile-set", id=3, state="online")
    ynl.do("device-set", default_ev_profile=2**40, default_cc_profile=3, udp_port=4000)


def compare_configuration(ynl):
    (shown,) = data("")["devices"]
    (dumped,) = ynl.family.dump("device-get", {})
    assert ynl.do("device-get") == dumped
    agree(shown["settings"], dumped, *shown["settings"])
    for ours, theirs in zip(shown["ports"], ynl.dump("port-get"), strict=True):
        agree(ours, theirs, "port", "ifindex", "enabled", "active")
    assert not ynl.do("port-get", port=2)["enabled"]
    for kind, keys in {
        "format": ["mode"],
        "ev-profile": ["source", "format", "count", "policy"],
        "cc-profile": ["algorithm", "qa-gate"],
    }.items():
        ((ours,), (theirs,)) = shown[kind + "s"], ynl.dump(kind + "-get")
        assert ynl.do(kind + "-get", id=ours["id"]) == theirs
        agree(ours, theirs, "id", "state", "users", *keys)
    assert shown["cc-profiles"][0]["fi"] == 5.5


@contextlib.contextmanager
def stalled_transfer(ynl):
    ynl.do("device-set", chaos_drop=1_000_000)
    command = f"mrc-write-check -d mrc0 --bytes 64K --timeout {PATIENCE}".split()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as transfer:
        try:
            yield until(lambda: [qp for qp in ynl.dump("qp-get") if qp.get("packets")])[0]
        finally:
            ynl.do("device-set", chaos_drop=0)
    assert transfer.returncode == 0


def test_every_operation(ynl):
    add_profiles(ynl)
    ynl.do("port-set", port=2, enabled=0)
    compare_configuration(ynl)
    mrcctl(f"ev-profile deny mrc0 {2**40} 49154")
    assert ynl.do("ev-get", profile=2**40, value="c002", port=1)["status"] == "denied"

    with stalled_transfer(ynl) as qp:
        (ours,) = data(f"qp show mrc0 {qp['qpn']}")["qps"]
        agree(ours, qp, "peer-qpn", "local", "remote", "ev-profile", "cc-profile", "ev-count")
        used, denied = ynl.dump("path-get", qpn=qp["qpn"])
        assert used["packets"] >= ours["paths"][0]["packets"] > 0
        agree(ours["paths"][1], denied, "slot", "port", "status", "packets")
        (peer,) = ynl.dump("peer-get")
        agree(data("peer")["peers"][0], peer, "remote", "qp-count", "ev-count", "bad-evs")
        assert ynl.dump("bad-path-get") == []

    probe = {"local": ADDRESS.packed, "remote": ADDRESS.packed, "mode": "udp", "port": 1}
    assert ynl.do("route-get", request=[probe])["ifindex"] == ifindex("lo")
    own = {"address": str(ADDRESS), "ifindex": ifindex("d0"), "mtu": 4400, "usable": True}
    assert {"name": "mrc0"} | own in ynl.dump("address-get")
    probes = [probe | {"value": bytes([0xC0, low])} for low in range(3)]
    reply = ynl.do("endpoint-send", kind="ev-probe", timeout_us=5_000_000, request=probes)
    assert sorted(answer["index"] for answer in reply["answer"]) == [0, 1, 2]

    prefix = {"address": ADDRESS.packed, "length": 128}
    ynl.do("prefix-set", ev_profile=2**40, **prefix)
    assert [entry["address"] for entry in ynl.dump("prefix-get")] == [str(ADDRESS)]
    assert refused(ynl.do, "prefix-del", **prefix | {"length": 64}).error == errno.EINVAL
    ynl.do("prefix-del", **prefix)

    counters = {counter["name"]: counter["value"] for counter in ynl.do("stats-get")["counter"]}
    shown = data("stats")["devices"][0]["counters"]
    assert list(shown) == list(counters)
    assert shown["tx_data_bytes"] == counters["tx_data_bytes"] == 65536

    ynl.do("link-del")
    assert data("link")["links"] == []
    assert ynl.used == {name for name, one in ynl.family.msgs.items() if not one.is_async}


def test_a_policy_reads_back_and_an_unknown_one_is_refused(ynl):
    assert ynl.do("ev-profile-get", id=0)["policy"] == "recycle"
    ynl.do("ev-profile-set", id=1, state="offline", source="auto")
    ynl.do("ev-profile-set", id=1, state="online")
    policies = list(ynl.family.consts["path-policy"].entries)
    assert policies[:4] == ["recycle", "skip", "oblivious", "single"]
    for policy in policies:
        ynl.do("ev-profile-set", id=1, policy=policy)
        assert ynl.do("ev-profile-get", id=1)["policy"] == policy
        assert data("ev-profile show mrc0 1")["ev-profiles"][0]["policy"] == policy

    before = ynl.do("ev-profile-get", id=1)
    error = refused(ynl.do, "ev-profile-set", id=1, seed=9, policy=len(policies))
    assert (error.error, error.nl_msg.extack["bad-attr"]) == (errno.ERANGE, ".policy")
    assert ynl.do("ev-profile-get", id=1) == before


def test_both_event_groups(ynl, monitor):
    add_profiles(ynl)
    listeners = {group: connect() for group in ynl.family.mcast_groups}
    for group, listener in listeners.items():
        listener.ntf_subscribe(group)
    events = monitor()
    before = ynl.do("device-get")
    change = {"value": "c001", "port": 1}
    ynl.do("ev-set", profile=2**40, change=[change | {"status": "denied"}, change])

    for listener in listeners.values():
        listener.check_ntf()
    (ev,), (changed,) = listeners["ev"].async_msg_queue, listeners["change"].async_msg_queue
    assert (ev["name"], changed["name"]) == ("ev-ntf", "change-ntf")
    assert ev["msg"]["sequence"] == before["ev-sequence"] + 1
    assert changed["msg"]["sequence"] == before["change-sequence"] + 1
    shown = events.next()
    agree(shown, ev["msg"], "profile", "slot", "port", "status")
    assert (shown["ev"], ev["msg"]["value"]) == ("49153@1", b"\xc0\x01")
    agree(events.next(), changed["msg"], "object", "id")


def test_monitor_counts_exactly_what_it_had_no_room_for(ynl, monitor):
    count = 2000
    mrcctl(f"ev-profile add mrc0 1 count {count} field width=16 events good")
    events = monitor("--group ev")
    events.process.send_signal(signal.SIGSTOP)
    for status in ("denied", "good"):
        every_copy = {"value": "00", "all-copies": True, "status": status}
        ynl.do("ev-set", profile=1, change=[every_copy | {"port": port} for port in (1, 2)])
    events.process.send_signal(signal.SIGCONT)
    *delivered, lost = events.up_to(event="lost")
    assert len(delivered) + lost["count"] == count == ynl.do("device-get")["ev-sequence"]

    ynl.do("ev-set", profile=1, change=[{"slot": 7, "status": "denied"}, {"slot": 7}])
    assert events.next()["slot"] == 7


class Thinning:
    """Counts a dump's messages, and shows YNL those at the ends of each datagram.

    That is where a dump resumes. Emulated, YNL would take a minute to decode them all.
    """

    def __init__(self, socket):
        self.socket = socket
        self.send = socket.send
        self.count = 0

    def recv(self, size):
        datagram = self.socket.recv(size)
        length, kind = struct.unpack_from("IH", datagram)
        whole = len(datagram) // length if kind >= NLMSG_MIN_TYPE else 0
        self.count += whole
        return datagram[:length] + datagram[max(whole - 1, 1) * length :]


def test_a_dump_of_65536_evs(ynl):
    fields = [{"width": 16, "mask": 0x7FFF}, {"width": 16, "init": 0xC000}]
    profile = {"source": "generated", "format": 0, "count": 65536, "field": fields}
    ynl.do("ev-profile-set", id=1, state="offline", **profile)
    with subprocess.Popen(
        ["mrcctl", "ev-profile", "show", "mrc0", "1"], stdout=subprocess.PIPE
    ) as show:
        ynl.family.sock = Thinning(ynl.family.sock)
        dumped = ynl.dump("ev-get", profile=1)
        rows = show.stdout.read().decode().partition("STATUS\n")[2].splitlines()
    assert ynl.family.sock.count == len(rows) == 65536
    assert (dumped[0]["slot"], dumped[-1]["slot"]) == (0, 65535)
    assert len(dumped) > 100
    for ev in dumped:
        text = f"0x{ev['value'][:2].hex()}:49152@{ev['port']}"
        assert rows[ev["slot"]].split() == [str(ev["slot"]), text, ev["status"]]
    assert len({row.split()[1] for row in rows}) == 65536


def test_anyone_reads_but_no_change_is_open_to_all(ynl):
    add_profiles(ynl)
    before = mrcctl("export")
    changes = [name for name in ynl.family.ops if not name.endswith("-get")]
    os.seteuid(NOBODY)
    try:
        for operation in ("port-get", "format-get", "ev-profile-get", "cc-profile-get"):
            assert ynl.dump(operation)
        assert ynl.do("device-get")["udp-port"] == 4000
        assert len(ynl.dump("ev-get", profile=2**40)) == 2
        assert ynl.do("stats-get")["counter"] and ynl.dump("qp-get") == []
        assert [refused(ynl.do, name).error for name in changes] == [errno.EPERM] * 11
    finally:
        os.seteuid(0)
    assert mrcctl("export") == before


@contextlib.contextmanager
def in_a_new_namespace():
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as home:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


def test_another_namespace_sees_and_hears_nothing(ynl):
    with in_a_new_namespace():
        outsider = Device()
        assert data("link")["links"] == []
    outsider.family.ntf_subscribe("change")
    assert outsider.family.dump("device-get", {}) == []
    assert refused(outsider.do, "device-get").error == errno.ENODEV
    assert refused(outsider.dump, "port-get").error == errno.ENODEV
    assert refused(outsider.do, "link-del").error == errno.ENODEV
    ynl.do("port-set", port=1, enabled=0)
    outsider.family.check_ntf()
    assert outsider.family.async_msg_queue == []


def test_export_says_when_apply_would_refuse_it(sample):
    controller = Device()
    for change, cause in [
        ({"mode": "udp"}, "wider than the 16 bits of format 3"),
        ({"state": "init"}, "format 3 does not exist"),
    ]:
        controller.do("format-set", id=3, **change)
        done = attempt("export")
        assert done.returncode == 1
        assert done.stderr.startswith("mrcctl: mrc0 ev-profile 4: ")
        assert done.stderr.endswith(f"{cause}; apply will refuse this export\n")
        assert refusal("check -", done.stdout).endswith(f"{cause}\n")
