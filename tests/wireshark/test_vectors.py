# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The dissector on packets computed from the specification's tables, whole and damaged."""

import json
import re
import struct
import zlib

import pytest
from tshark import BAD, GOOD, UNVERIFIED, dissect, pcap, tshark

from softmrc import CHECKOUT

VECTORS = json.loads((CHECKOUT / "tests/unit/vectors.json").read_text())
FIELDS = {vector["name"]: vector["fields"] for vector in VECTORS}
PACKETS = {vector["name"]: bytes.fromhex(vector["hex"]) for vector in VECTORS}
ON_4791, TRIMMED = "write_only_udp_ev_port_4791", "trimmed_write"
ON_DEFAULT_PORT = [name for name in PACKETS if name != ON_4791]
PORT_4791 = ("-o", "mrc.port:4791")
NOT_MRC_HEADERS = {"outer", "srh", "ipv6", "udp", "trimmed", "payload", "icrc"}
UDP, BTH, BODY = 40, 48, 60


def patched(packet, offset, replacement):
    return packet[:offset] + replacement + packet[offset + len(replacement) :]


def with_dscp(packet, dscp):
    return patched(packet, 0, (6 << 12 | dscp << 6 | packet[1] & 0x3F).to_bytes(2))


def bth_offset(name):
    return len(PACKETS[name]) - FIELDS[name]["ipv6"]["payload_length"] + 8


@pytest.fixture(scope="module")
def frames():
    usual = dissect(pcap(PACKETS[name] for name in ON_DEFAULT_PORT))
    (other,) = dissect(pcap([PACKETS[ON_4791]]), *PORT_4791)
    return {**dict(zip(ON_DEFAULT_PORT, usual, strict=True)), ON_4791: other}


@pytest.mark.parametrize("name", PACKETS)
def test_every_field(frames, name):
    frame, fields = frames[name], FIELDS[name]
    headers = fields.keys() - NOT_MRC_HEADERS
    for header in headers:
        for field, value in fields[header].items():
            assert frame[f"mrc.{header}.{field}"] == int(str(value), 0), f"{header}.{field}"
    shown = {key.split(".")[1] for key in frame.shown if re.fullmatch(r"mrc\.\w+\.\w+", str(key))}
    assert shown == headers | {"icrc"}
    assert frame["mrc.ev"] == (fields["ipv6"]["flow_label"] & 0xFFFF) << 16 | fields["udp"]["sport"]
    assert frame.shown.get("mrc.usids") == ([fields["outer"]["dst"]] if "outer" in fields else None)
    assert frame.octets("mrc.payload").hex() == fields.get("payload", "")
    assert frame.problems() == set()
    assert ("mrc.trimmed" in frame) == (name == TRIMMED)
    if name != TRIMMED:
        assert frame["mrc.icrc"].to_bytes(4, "little").hex() == fields["icrc"]
        assert frame["mrc.icrc.status"] == GOOD


def test_a_trimmed_write_and_its_nack_give_the_original_length(frames):
    write, nack = frames[TRIMMED], frames["nack_trimmed"]
    assert write["mrc.original_length"] == nack["mrc.original_length"] == 4144
    assert (write["mrc.payload_length"], write["mrc.icrc.status"]) == (4096, UNVERIFIED)
    assert write["mrc.ev"] == nack["mrc.neth.entropy"]
    assert "mrc.original_length" not in frames["nack_no_resource"]


def test_only_the_configured_dscps_of_either_header_mean_trimmed():
    packets = [with_dscp(PACKETS[TRIMMED], dscp) for dscp in (7, 8, 49)]
    packets.append(with_dscp(PACKETS["srv6_srh_write"], 7))
    preferences = ("-o", "mrc.trimmed_dscp:7", "-o", "mrc.trimmed_lasthop_dscp:8")
    plain, last_hop, unmarked, whole = dissect(pcap(packets), *preferences)
    assert (plain["mrc.trimmed"], last_hop["mrc.trimmed"], whole["mrc.trimmed"]) == (1, 2, 1)
    assert whole["mrc.icrc.status"] == UNVERIFIED
    assert "mrc.trimmed" not in unmarked
    assert unmarked.problems() == {"too_short", "bad_udp_length"}


def test_a_sack_lists_its_psns(frames):
    sack = frames["sack_with_holes"]
    assert sack.numbers("mrc.seth.received_psn") == [4096, 4098, 4099, 4101]
    assert sack.numbers("mrc.seth.missing_psn") == [4097, 4100]
    assert sack["mrc.seth.ack_psn"] == 4101
    assert frames["sack_probe_reply"]["mrc.seth.probe_id"] == frames["probe"]["mrc.peth.probe_id"]

    packet = patched(PACKETS["sack_with_holes"], BODY + 2, struct.pack("!h", -3))
    packet = patched(packet, BODY + 13, (1).to_bytes(3))
    (wrapped,) = dissect(pcap([patched(packet, BODY + 18, struct.pack("!hQ", -2, 1 << 63 | 1))]))
    assert wrapped.numbers("mrc.seth.received_psn") == [0xFFFFFF, 62]
    assert wrapped.numbers("mrc.seth.missing_psn") == list(range(2, 62))
    assert wrapped["mrc.seth.ack_psn"] == 0xFFFFFE


def test_the_icrc_covers_every_byte_but_the_variant_ones():
    packet = PACKETS["write_last_imm_timestamp"]
    # Without the bytes that decide whether this is MRC, and where it ends.
    offsets = [1, 2, 3, *range(7, UDP + 2), *range(UDP + 6, len(packet))]
    variant = {1, 2, 3, 7, UDP + 6, UDP + 7, BTH + 4}
    damaged = [patched(packet, offset, bytes([packet[offset] ^ 2])) for offset in offsets]
    for offset, frame in zip(offsets, dissect(pcap(damaged)), strict=True):
        expected = (GOOD, set()) if offset in variant else (BAD, {"bad_icrc"})
        assert (frame["mrc.icrc.status"], frame.problems()) == expected, offset


def test_a_corrupted_icrc_is_found_in_every_packet_type_unless_that_is_turned_off():
    names = [name for name in ON_DEFAULT_PORT if name != TRIMMED]
    capture = pcap(PACKETS[name][:-1] + bytes([PACKETS[name][-1] ^ 0x80]) for name in names)
    for name, frame in zip(names, dissect(capture, "-Y", "mrc.bad_icrc"), strict=True):
        assert frame["mrc.icrc.calculated"].to_bytes(4, "little") == PACKETS[name][-4:]
    unchecked = dissect(capture, "-o", "mrc.check_icrc:false")
    assert {frame["mrc.icrc.status"] for frame in unchecked} == {UNVERIFIED}


def test_ipv4():
    def over_ipv4(datagram, tos, ttl, checksum):
        words = (0x45, tos, 24 + len(datagram), 0, 0x4000, ttl, 17, checksum)
        return struct.pack("!BBHHHBBH", *words) + bytes([192, 0, 2, 1, 192, 0, 2, 2]) + datagram

    datagram = PACKETS["write_last_padded"][UDP:-4]
    masked = patched(patched(datagram, 6, b"\xff\xff"), 12, b"\xff")
    icrc = zlib.crc32(b"\xff" * 8 + over_ipv4(masked, 0xFF, 0xFF, 0xFFFF)).to_bytes(4, "little")
    packets = [over_ipv4(datagram, 2, 64, 0) + icrc, over_ipv4(datagram[:20], 50 << 2, 64, 0)]
    whole, trimmed = dissect(pcap([packets[0], patched(packets[1], 2, (40).to_bytes(2))]))
    assert (whole["mrc.icrc.status"], whole["mrc.ev"]) == (GOOD, whole["udp.srcport"])
    assert (trimmed["mrc.trimmed"], trimmed["mrc.payload_length"]) == (2, 1)


def cuts(names):
    """Every length that leaves the opcode. Long payloads add nothing."""
    return [
        (name, length)
        for name in names
        for length in range(bth_offset(name) + 1, min(len(PACKETS[name]), 160))
    ]


def test_a_short_snapshot_shows_what_it_holds_and_blames_nobody():
    cases = cuts(ON_DEFAULT_PORT)
    capture = pcap((PACKETS[name][:length], len(PACKETS[name])) for name, length in cases)
    for (name, length), frame in zip(cases, dissect(capture), strict=True):
        assert (frame["mrc.icrc.status"], frame.problems()) == (UNVERIFIED, set()), (name, length)
        has_bth = length >= bth_offset(name) + 12
        assert frame.numbers("mrc.bth.psn") == [FIELDS[name]["bth"]["psn"]] * has_bth


def test_a_packet_sent_short_is_flagged_at_every_length():
    def shortened(name, length):
        size = (length - UDP).to_bytes(2)
        return patched(patched(PACKETS[name][:length], 4, size), UDP + 4, size)

    cases = cuts(name for name in ON_DEFAULT_PORT if bth_offset(name) == BTH)
    frames = dissect(pcap(shortened(*case) for case in cases))
    for (name, length), frame in zip(cases, frames, strict=True):
        least = len(PACKETS[name]) - len(FIELDS[name].get("payload", "")) // 2
        assert frame.problems() == {"too_short" if length < least else "bad_icrc"}, (name, length)


def test_an_undefined_opcode_and_a_wrong_udp_length_are_named():
    packets = [
        patched(PACKETS["ack"], BTH, b"\xc0"),
        patched(PACKETS["nack_no_resource"], UDP + 4, (4144).to_bytes(2)),
    ]
    opcode, length = dissect(pcap(packets))
    assert opcode.problems() == {"bad_opcode", "bad_icrc"}
    assert length.problems() == {"bad_udp_length", "bad_icrc"}


def test_a_packet_quoted_by_icmp_is_shown_unverified():
    packet = PACKETS["write_first"]
    too_big = struct.pack("!BBHI", 2, 0, 0, 1280) + packet[:100]
    header = patched(packet[:UDP], 4, len(too_big).to_bytes(2) + bytes([58]))
    (frame,) = dissect(pcap([header + too_big]))
    assert (frame["mrc.bth.psn"], frame["mrc.payload_length"]) == (4096, 256)
    assert (frame["mrc.icrc.status"], frame.problems()) == (UNVERIFIED, set())
    assert "mrc.usids" not in frame


def test_on_port_4791_roce_keeps_its_dissector():
    roce = patched(PACKETS[ON_4791], BTH, b"\x0a")
    capture = pcap([PACKETS[ON_4791], roce, PACKETS["ack"]])
    moved, usual = dissect(capture, *PORT_4791), dissect(capture)
    assert ["mrc" in frame for frame in moved] == [True, False, False]
    assert ["mrc" in frame for frame in usual] == [False, False, True]
    assert moved[1]["infiniband.bth.psn"] == 4101
    stock = {name: texts for name, texts in usual[1].shown.items() if "infiniband" in str(name)}
    assert stock.items() <= moved[1].shown.items()
    assert b"mrc.port must be 1 to 65535" in tshark(capture, "-o", "mrc.port:70000").stderr


def test_the_source_port_is_only_entropy():
    from_dns = patched(PACKETS["ack"], UDP, (53).to_bytes(2))
    reversed_ports = patched(PACKETS["ack"], UDP, struct.pack("!HH", 4971, 50000))
    frames = dissect(pcap([from_dns, reversed_ports]), "-o", "udp.try_heuristic_first:true")
    assert ["mrc" in frame for frame in frames] == [True, False]


def test_summaries():
    names = ["write_middle_resent", "nak", "sack_with_holes", TRIMMED, "nack_trimmed", "probe"]
    capture = pcap(PACKETS[name] for name in [*names, "ev_probe_response"])
    assert tshark(capture, "-T", "fields", "-e", "_ws.col.Info").stdout.decode().splitlines() == [
        "Write Middle QP=9818197 PSN=4097 Len=256 AR RTX",
        "Acknowledge (NAK, remote access error) QP=6050183 PSN=4103",
        "SACK QP=6050183 CACK=4096 Bitmap=0x000000000000002d RTX",
        "Write Middle QP=9818197 PSN=4105 Len=4096 [trimmed]",
        "NACK (TRIMMED) QP=6050183 PSN=4105",
        "Reliability Probe QP=9818197 ID=8874",
        "Endpoint Response (EV probe) QP=2 ID=10744",
    ]


def test_the_manuals_filters_compile():
    manual = (CHECKOUT / "Documentation/wireshark.md").read_text()
    filters = re.findall(r"^\| `(.+?)` \|", manual.split("### Filters")[1].split("\n#")[0], re.M)
    assert len(filters) > 5
    matches = dissect(pcap(PACKETS.values()), "-Y", " or ".join(f"({each})" for each in filters))
    assert matches
