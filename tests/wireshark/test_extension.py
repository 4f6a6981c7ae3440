# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The dissector on packets of the RC extension, built here from Documentation/extension.md."""

import re
import struct
import zlib

import pytest
from tshark import GOOD, UNVERIFIED, dissect, pcap, tshark

from softmrc import CHECKOUT

PSN, TIMESTAMP_FLAG, TRIMMED_DSCP = 4100, 0x10, 49
# Each header's bytes, and what they should show.
HEADERS = {
    "meth": (struct.pack("!HH", 3, 7), {"rqmsn": 3, "msn": 7}),
    "tseth": (struct.pack("!HH", 99, 1), {"tx_timestamp": 99}),
    "reth": (struct.pack("!QII", 1 << 40, 77, 8), {"va": 1 << 40, "rkey": 77, "dmalen": 8}),
    "oeth": (struct.pack("!II", 256, 261), {"offset": 256, "length": 261}),
    "rseth": (struct.pack("!I", 0xFF000000 | 900), {"psn": 900}),
    "immdt": (struct.pack("!I", 0xC0FFEE), {"value": 0xC0FFEE}),
    "ieth": (struct.pack("!I", 0xABCDEF01), {"rkey": 0xABCDEF01}),
    "deth": (
        struct.pack("!4I", 0x80010000, 2 << 24 | 0x10023, 0xFEED0001, 9),
        {"qkey": 0x80010000, "draw": 2, "sqp": 0x10023, "session": 0xFEED0001, "immediate": 9},
    ),
    "operands": (struct.pack("!QQ", 1 << 63 | 5, 6), {"swap_add": 1 << 63 | 5, "compare": 6}),
    "result": (struct.pack("!Q", 1 << 62 | 9), {"original": 1 << 62 | 9}),
    "aeth": (struct.pack("!I", 0x1F << 24 | 4), {"syndrome": 0x1F, "msn": 4}),
    "seth": (struct.pack("!HhIIIHhQ", 0, 2, 5, 0, PSN, 0, 0, 0b101), {"entropy": 5}),
    "cc_state": (struct.pack("!HHI", 0, 1, 0), {"ooo_count": 1}),
    "neth": (struct.pack("!HBBIIII", 0, 7, 0, 5, 0, PSN, 0), {"nack_reason": 7}),
    "peth": (struct.pack("!IH10x", 0, 12), {"probe_id": 12}),
    "erth": (struct.pack("!HHI4xHH", 1, 0, 6, 99, 1), {"port_status_mask": 6, "tx_timestamp": 99}),
}
LAYOUTS = {
    **dict.fromkeys([0xE0, 0xE1, 0xE2, 0xE4, 0xED, 0xEE, 0xEF, 0xF0], "meth oeth payload"),
    **dict.fromkeys([0xE3, 0xE5], "meth oeth immdt payload"),
    **dict.fromkeys([0xE6, 0xE7], "meth oeth ieth payload"),
    **dict.fromkeys([0xE8, 0xE9], "deth payload"),
    **dict.fromkeys([0xF3, 0xF4], "meth reth rseth operands"),
    **dict.fromkeys([0xF1, 0xF5], "aeth"),
    **dict.fromkeys([0xF8, 0xF9], "erth"),
    0xEA: "deth",
    0xEC: "meth reth rseth",
    0xF2: "meth oeth result",
    0xF6: "meth oeth",
    0xFC: "seth cc_state",
    0xFD: "neth",
    0xFE: "peth",
}
OF_RESPONSES = {0xED, 0xEE, 0xEF, 0xF0, 0xF1, 0xF2, 0xF6, 0xFC, 0xFD, 0xFE}
CASES = [
    (opcode, timestamp)
    for opcode, layout in LAYOUTS.items()
    for timestamp in ([False, True] if "meth" in layout else [False])
]


def ipv6(length, first_word=6 << 28, hops=64):
    return struct.pack("!IHBB", first_word, length, 17, hops) + (b"\xfd" + bytes(15)) * 2


def seal(opcode, body, pad=0, flags=0):
    length = 8 + 12 + len(body) + 4

    def datagram(variant):
        udp = struct.pack("!4H", 50000, 4971, length, variant & 0xFFFF)
        bth = struct.pack("!BBHI", opcode, pad << 4, 0xFFFF, (variant & 0xFF) << 24 | 17)
        return udp + bth + struct.pack("!I", flags << 24 | PSN) + body

    icrc = zlib.crc32(b"\xff" * 8 + ipv6(length, 0x6FFFFFFF, 0xFF) + datagram(-1))
    return ipv6(length) + datagram(0) + icrc.to_bytes(4, "little")


def parts(opcode, timestamp=False):
    return LAYOUTS[opcode].replace("meth", "meth tseth" if timestamp else "meth").split()


def build(opcode, timestamp=False):
    names = parts(opcode, timestamp)
    body = b"".join(b"hello\0\0\0" if name == "payload" else HEADERS[name][0] for name in names)
    return seal(opcode, body, 3 * ("payload" in names), TIMESTAMP_FLAG * timestamp)


def rnr_nak(code):
    return seal(0xF5, bytes([0x20 | code, 0, 0, 4]))


@pytest.fixture(scope="module")
def frames():
    return dict(zip(CASES, dissect(pcap(build(*case) for case in CASES)), strict=True))


def test_these_are_the_opcodes_of_the_driver_and_of_the_manual():
    driver = (CHECKOUT / "drivers/infiniband/sw/mrc/proto/opcode.h").read_text()
    manual = (CHECKOUT / "Documentation/extension.md").read_text()
    assert {int(code, 0) for code in re.findall(r"MRC_OP_\w+ = (0x[ef].)", driver)} == {*LAYOUTS}
    rows = "".join(re.findall(r"^\| (0x[^|]+)", manual, re.M))
    assert {int(code, 0) for code in re.findall(r"0x[EF].", rows)} == {*LAYOUTS}


@pytest.mark.parametrize(("opcode", "timestamp"), CASES)
def test_every_field(frames, opcode, timestamp):
    frame, names = frames[opcode, timestamp], parts(opcode, timestamp)
    assert {name for name in [*HEADERS, "payload"] if f"mrc.{name}" in frame} == {*names}
    for name in HEADERS.keys() & names:
        for field, value in HEADERS[name][1].items():
            assert frame[f"mrc.{name}.{field}"] == value, f"{name}.{field}"
    assert frame.octets("mrc.payload") == b"hello" * ("payload" in names)
    assert (frame["mrc.icrc.status"], frame.problems()) == (GOOD, set())
    assert "mrc.extension" in frame
    assert ("mrc.response" in frame) == (opcode in OF_RESPONSES)


def test_the_response_streams_psns_are_kept_apart(frames):
    for (opcode, _), frame in frames.items():
        psns = {name for name in map(str, frame.shown) if re.fullmatch(r"mrc\..*psn", name)}
        if opcode in OF_RESPONSES:
            assert all(name.startswith("mrc.response.") for name in psns), psns
            assert frame["mrc.response.psn"] == PSN
        else:
            assert psns - {"mrc.rseth.psn"} == {"mrc.bth.psn"}
    sack = frames[0xFC, False]
    assert (sack["mrc.response.cack_psn"], sack["mrc.response.ack_psn"]) == (PSN, PSN + 2)
    assert sack.numbers("mrc.response.received_psn") == [PSN, PSN + 2]
    assert sack.numbers("mrc.response.missing_psn") == [PSN + 1]
    assert frames[0xFD, False]["mrc.response.nack_psn"] == PSN


def test_an_rnr_nak_names_its_wait(frames):
    waits = {0: 655360, 1: 10, 2: 20, 3: 30, 4: 40, 5: 60, 12: 640, 13: 960, 31: 491520}
    naks = dissect(pcap(map(rnr_nak, waits)))
    assert [nak["mrc.aeth.rnr_wait_us"] for nak in naks] == list(waits.values())
    assert "mrc.aeth.rnr_wait_us" not in frames[0xF5, False], "that has the syndrome of an ACK"


def test_a_trimmed_send_keeps_its_offset_and_length():
    datagram = seal(0xE1, HEADERS["meth"][0] + HEADERS["oeth"][0] + bytes(256))[40:84]
    (frame,) = dissect(pcap([ipv6(44, 6 << 28 | TRIMMED_DSCP << 22) + datagram]))
    assert (frame["mrc.trimmed"], frame["mrc.icrc.status"]) == (1, UNVERIFIED)
    assert (frame["mrc.oeth.offset"], frame["mrc.payload_length"]) == (256, 256)


def test_damage_is_named_and_a_short_snapshot_is_not():
    whole = build(0xF3, timestamp=True)
    snapshots = [(whole[:length], len(whole)) for length in range(49, len(whole))]
    undefined, short, *cut = dissect(pcap([seal(0xFF, b""), seal(0xF3, bytes(32)), *snapshots]))
    assert (undefined.problems(), short.problems()) == ({"bad_opcode"}, {"too_short"})
    assert not any(frame.problems() for frame in cut)


def test_summaries_do_not_call_it_mrc():
    capture = pcap([build(0xE2), rnr_nak(12), *map(build, [0xEC, 0xEF, 0xFC, 0xE7, 0xE8, 0xEA])])
    columns = tshark(capture, "-T", "fields", "-e", "_ws.col.Protocol", "-e", "_ws.col.Info")
    assert columns.stdout.decode().splitlines() == [
        "Soft-MRC RC\tSend Last QP=17 PSN=4100 Offset=256 Len=5",
        "Soft-MRC RC\tRNR NAK (wait 0.64 ms) QP=17 PSN=4100",
        "Soft-MRC RC\tRead Request QP=17 PSN=4100 Awaits=900",
        "Soft-MRC RC\tRead Response Last QP=17 RPSN=4100 Offset=256 Len=5",
        "Soft-MRC RC\tResponse SACK QP=17 RCACK=4100 Bitmap=0x0000000000000005",
        "Soft-MRC RC\tSend Only with Invalidate QP=17 PSN=4100 Key=0xabcdef01 Offset=256 Len=5",
        "Soft-MRC RC\tDatagram QP=17 PSN=4100 From=65571 Draw=2 Len=5",
        "Soft-MRC RC\tDatagram ACK QP=17 PSN=4100 From=65571 Draw=2",
    ]
    details = tshark(capture, "-V").stdout.decode()
    assert details.count("\nSoft-MRC RC extension, ") == 8
    assert "Multipath Reliable Connection" not in details
