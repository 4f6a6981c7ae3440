# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Whole packets, from the IP header to the iCRC, to and from bytes."""

import functools
import struct
import zlib
from typing import Any

from .headers import BTH, DATA, SIZES, TRIM_REASONS, Ext, Header, Op, headers_after_bth

NOT_ECT, ECT1, ECT0, CE = range(4)
UDP_SIZE = 8
ICRC_SIZE = 4
_UDP, _IPV6, _ROUTING = 17, 41, 43
_DONT_FRAGMENT = 0x4000


class Packet(dict[str, Any]):
    """The fields of all headers by name, and `data`, the payload.

    The envelope is `src`, `dst`, `dscp`, `ecn`, `label`, `hops`, `sport`, `dport`, and for IPv4
    `ip_id` and `ip_flags`. These keys ask encode() for something unusual:

    reserved      set every reserved bit
    checksum      the UDP checksum; "right" computes it
    udp_length    put this in the UDP header
    icrc_error    flip these bits of the iCRC
    outer         wrap it for SRv6: a dict that may hold `srh`, `dscp` and `ecn`
    cut           keep this many bytes from the UDP header on, and correct the IP length
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no {name} in {self}") from None

    def __repr__(self) -> str:
        hidden = ("reserved_", "src", "dst", "data", "opcode")
        fields = [f"{key}={value}" for key, value in self.items() if not key.startswith(hidden)]
        return f"<{self.get('opcode', 0):#x} {' '.join(fields)}>"

    def but(self, **changes: Any) -> "Packet":
        return Packet(self, **changes)

    def expect(self, **wanted: Any) -> None:
        wrong = [
            f"{name} is {self.get(name)!r}, not {value!r}"
            for name, value in wanted.items()
            if self.get(name) != value
        ]
        assert not wrong, f"{'; '.join(wrong)} in {self}"

    def reflection(self) -> int:
        """The entropy that a reply to it echoes (7.5.2.1)."""
        return (self.label & 0xFFFF if len(self.src) == 16 else 0) << 16 | int(self.sport)

    def headers_size(self) -> int:
        """From the UDP header to the payload."""
        headers = [BTH, *headers_after_bth(self.opcode, self.get("ts", 0))]
        return UDP_SIZE + sum(SIZES[header] for header in headers)

    def size(self) -> int:
        """Its true UDP length."""
        return self.headers_size() + (len(self.get("data", b"")) + 3 & ~3) + ICRC_SIZE

    def nominal_size(self) -> int:
        """Section 8.3.1."""
        return self.size() + 40


# Scapy takes milliseconds per header in an emulated guest, and most headers recur.
@functools.cache
def _build(header: type[Header], fields: tuple[tuple[str, int], ...]) -> bytes:
    return bytes(header(**dict(fields)))


@functools.cache
def _dissect(header: type[Header], raw: bytes) -> dict[str, int]:
    return dict(header(raw).fields)


def _header_bytes(header: type[Header], packet: Packet) -> bytes:
    fields = []
    for field in header.fields_desc:
        if field.name in packet:
            fields.append((field.name, int(packet[field.name])))
        elif field.name.startswith("reserved_") and "reserved" in packet:
            fields.append((field.name, (1 << field.size) - 1))
    return _build(header, tuple(fields))


def _internet_checksum(raw: bytes) -> int:
    return 0xFFFF - int.from_bytes(raw) % 0xFFFF


def _ip_header(packet: Packet, length: int, protocol: int = _UDP) -> bytes:
    traffic_class = packet.dscp << 2 | packet.ecn
    hops = packet.get("hops", 64)
    if len(packet.src) == 16:
        first = 6 << 28 | traffic_class << 20 | packet.label
        return struct.pack("!IHBB16s16s", first, length, protocol, hops, packet.src, packet.dst)
    # The kernel fills in the checksum. It would replace an identification of 0, too.
    identity = (packet.get("ip_id", 1), packet.get("ip_flags", _DONT_FRAGMENT))
    start = struct.pack("!BBHHHBBH", 0x45, traffic_class, 20 + length, *identity, hops, protocol, 0)
    return start + bytes(packet.src + packet.dst)


def _icrc(ip: bytes, udp: bytes) -> int:
    """As in RoCEv2: what the network may change reads as ones (6.2.2.1)."""
    masked = bytearray(ip + udp)
    if ip[0] >> 4 == 6:
        masked[0] |= 0x0F
        variant = [1, 2, 3, 7]
    else:
        variant = [1, 8, 10, 11]
    for offset in (*variant, len(ip) + 6, len(ip) + 7, len(ip) + UDP_SIZE + 4):
        masked[offset] = 0xFF
    return zlib.crc32(b"\xff" * 8 + masked)


def encode_udp(packet: Packet) -> bytes:
    data = packet.get("data", b"")
    packet = Packet({"pad": -len(data) % 4} | packet)
    headers = [BTH, *headers_after_bth(packet.opcode, packet.get("ts", 0))]
    body = b"".join(_header_bytes(header, packet) for header in headers) + data + bytes(packet.pad)
    length = UDP_SIZE + len(body) + ICRC_SIZE
    stated_length = packet.get("udp_length", length)
    start = struct.pack("!HHH", packet.sport, packet.dport, stated_length)
    icrc = _icrc(_ip_header(packet, length), start + bytes(2) + body)
    body += (icrc ^ packet.get("icrc_error", 0)).to_bytes(ICRC_SIZE, "little")

    checksum = packet.get("checksum", 0)
    if checksum == "right":
        # RFC 8200 takes the length from the UDP header, which matters for a trim NACK.
        pseudo_header = packet.src + packet.dst + struct.pack("!HH", _UDP, stated_length)
        checksum = _internet_checksum(pseudo_header + start + body)
    return bytes(start + checksum.to_bytes(2) + body)


def wrap(packet: Packet, udp: bytes) -> bytes:
    inner = _ip_header(packet, len(udp)) + udp
    if "outer" not in packet:
        return inner
    outer = packet.but(**{"label": 0xABCDE} | packet.outer)
    srh = bytes([_IPV6, 2, 4, 0, 0, 0, 0, 0]) + packet.dst if outer.get("srh") else b""
    return _ip_header(outer, len(srh + inner), _ROUTING if srh else _IPV6) + srh + inner


def encode(packet: Packet) -> bytes:
    return wrap(packet, encode_udp(packet)[: packet.get("cut")])


def decode_envelope(raw: bytes) -> tuple[Packet, bytes, bytes] | None:
    """The envelope, the IP header and what follows it; None if it is not UDP."""
    if raw[0] >> 4 == 6:
        first, length, protocol, hops, src, dst = struct.unpack_from("!IHBB16s16s", raw)
        traffic_class, label, start, end = first >> 20 & 0xFF, first & 0xFFFFF, 40, 40 + length
    else:
        traffic_class, end, hops, protocol, src, dst = struct.unpack_from("!xBH4xBB2x4s4s", raw)
        label, start = 0, (raw[0] & 15) * 4
    if protocol != _UDP or end < start + UDP_SIZE:
        return None
    names = ("sport", "dport", "udp_length", "checksum")
    packet = Packet(zip(names, struct.unpack_from("!4H", raw, start), strict=True))
    packet.update(src=src, dst=dst, dscp=traffic_class >> 2, ecn=traffic_class & 3)
    return packet.but(label=label, hops=hops), raw[:start], raw[start:end]


def decode_transport(packet: Packet, ip: bytes, udp: bytes, extension: bool = False) -> None:
    """Adds the transport's fields, and checks what holds for every MRC packet."""
    body, icrc = udp[:-ICRC_SIZE], int.from_bytes(udp[-ICRC_SIZE:], "little")
    offset = UDP_SIZE + SIZES[BTH]
    assert len(body) >= offset, f"no room for a BTH in {udp.hex()}"
    packet.update(_dissect(BTH, body[UDP_SIZE:offset]))
    assert icrc == _icrc(ip, body), f"wrong iCRC in {packet}"
    assert packet.opcode in ({*Op, *Ext} if extension else set(Op)), f"unknown opcode in {packet}"
    assert len(body) >= packet.headers_size() + packet.pad, f"too short: {packet}"
    for header in headers_after_bth(packet.opcode, packet.ts):
        packet.update(_dissect(header, body[offset : offset + SIZES[header]]))
        offset += SIZES[header]

    packet["data"] = body[offset : len(body) - packet.pad]
    assert len(udp) == packet.size(), f"{len(udp)} bytes in {packet}"
    assert not any(body[len(body) - packet.pad :]), f"padding is not zero in {packet}"
    packet.expect(checksum=0, tver=0, pkey=0xFFFF)
    packet.expect(**{name: 0 for name in packet if name.startswith("reserved_")})
    if packet.get("reason") not in TRIM_REASONS:
        packet.expect(udp_length=len(udp))
    if packet.opcode not in DATA:
        packet.expect(se=0, migreq=0, pad=0, ar=0, ts=0, data=b"")
