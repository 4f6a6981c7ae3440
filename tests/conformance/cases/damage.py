# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Every kind of packet, damaged: it changes nothing, and the counter of its cause rises."""

import collections
import contextlib
import ipaddress

from peer.agent import Status
from peer.headers import EV_PROBE, PORT_STATUS, WRITES, Op, Reason, Syndrome
from peer.packets import ICRC_SIZE, UDP_SIZE, encode_udp, wrap
from peer.session import case

# From the ranges set aside for documentation.
STRANGERS = {6: ipaddress.ip_address("2001:db8::bad"), 4: ipaddress.ip_address("192.0.2.99")}


@contextlib.contextmanager
def requests(peer):
    """Each would have an effect if it were whole. Afterwards, none has had one."""
    conn = peer.as_requester(receives=1)
    stamp = {"ts": 1, "ftype": 1}
    yield [
        *(write.but(ar=1) for write in conn.message(517)),
        conn.message(258, imm=1, ar=1, **stamp)[-1],
        conn.message(7, ar=1, **stamp)[0],
        conn.write(0, imm=1),
        conn.probe(),
        peer.link.endpoint_request(EV_PROBE, 1),
        peer.link.endpoint_request(PORT_STATUS, 2, port_status_mask=2),
        peer.link.packet(Op.ENDPOINT_RESPONSE, dqp=2, op=EV_PROBE),
    ]
    conn.verify()
    conn.qp.expect(receives=[])


@contextlib.contextmanager
def replies(peer):
    conn = peer.as_responder()
    conn.post()
    (write,) = conn.take([0])
    conn.arrive(write)
    yield [
        conn.ack(),
        conn.ack(syndrome=Syndrome.REMOTE_ACCESS, msn=0),
        conn.sack(write),
        conn.nack(write),
        conn.nack(write, Reason.TRIMMED),
    ]
    conn.qp.expect(sends=[])
    conn.qp.expect_memory(bytes(conn.attributes["size"]))
    peer.link.send(conn.nack(write))
    conn.acknowledge(*conn.take([0], rtx=1))
    conn.qp.expect(sends=[Status.SUCCESS])


ROLES = {"to_responder": requests, "to_requester": replies}


def expect_drops(peer, packets, **counters):
    with peer.counting(only=True, **counters):
        answers = [p for p in peer.link.exchange(*packets) if p.opcode != Op.PROBE]
        assert not answers, f"the target answers with {answers}"


def is_for_a_qp(packet):
    return packet.opcode not in (Op.ENDPOINT_REQUEST, Op.ENDPOINT_RESPONSE)


@case("RSP-3", "ERR-8", each=ROLES)
def cut_at_every_length(peer, role):
    with role(peer) as packets:
        whole = [(packet, encode_udp(packet)) for packet in packets]
        cuts = [wrap(packet, udp[:length]) for packet, udp in whole for length in range(len(udp))]
        # Without its UDP header, a packet is not known to be MRC.
        expect_drops(peer, cuts, rx_truncated=len(cuts) - UDP_SIZE * len(packets))


def cause_of_shortening(packet, length):
    if length < packet.headers_size() + -len(packet.get("data", b"")) % 4 + ICRC_SIZE:
        return "rx_truncated"
    return "rx_bad_length" if length % 4 else "rx_bad_icrc"


@case("RSP-3", "ERR-8", each=ROLES)
def cut_at_every_length_with_the_udp_length_corrected(peer, role):
    with role(peer) as packets:
        cuts, causes = [], collections.Counter()
        for packet in packets:
            udp = encode_udp(packet)
            for length in range(UDP_SIZE, len(udp)):
                cuts.append(wrap(packet, udp[:4] + length.to_bytes(2) + udp[6:length]))
                causes[cause_of_shortening(packet, length)] += 1
        expect_drops(peer, cuts, **causes)


@case("QP-6", "RSP-3", "ERR-8", each=ROLES)
def wrong_icrc_checksum_length_or_version(peer, role):
    with role(peer) as packets:
        for counter, spoil in (
            ("rx_bad_icrc", lambda packet: packet.but(icrc_error=1)),
            ("rx_bad_icrc", lambda packet: packet.but(icrc_error=1 << 31, checksum="right")),
            ("rx_bad_checksum", with_wrong_checksum),
            ("rx_bad_length", lambda packet: packet.but(udp_length=packet.size() - 4)),
            ("rx_bad_version", lambda packet: packet.but(tver=1)),
        ):
            expect_drops(peer, map(spoil, packets), **{counter: len(packets)})


def with_wrong_checksum(packet):
    right = int.from_bytes(encode_udp(packet.but(checksum="right"))[6:8])
    return packet.but(checksum=right % 0xFFFF + 1)


@case("QP-6", "RSP-3")
def icrc_covers_every_byte_but_the_variant_one(peer):
    conn = peer.as_requester()
    write = conn.write(0, ar=1, ts=1, ftype=1)
    udp = encode_udp(write)
    source_port, after_pad_and_version, variant = (0, 1), 10, 12
    offsets = [*source_port, *range(after_pad_and_version, len(udp))]
    offsets.remove(variant)
    flipped = [udp[:at] + bytes([udp[at] ^ 1]) + udp[at + 1 :] for at in offsets]
    expect_drops(peer, [wrap(write, raw) for raw in flipped], rx_bad_icrc=len(flipped))
    conn.verify()


@case("RSP-3", "ERR-8", each=ROLES)
def wrong_qp_source_or_partition(peer, role):
    stranger = STRANGERS[peer.link.target.version].packed
    with role(peer) as packets:
        astray = [packet.but(dqp=packet.dqp ^ 0x800000) for packet in packets]
        expect_drops(peer, astray, rx_unknown_qp=len(astray))
        foreign = [packet.but(src=stranger) for packet in packets if is_for_a_qp(packet)]
        expect_drops(peer, foreign, rx_wrong_address=len(foreign))
        keyed = [p.but(pkey=0x8001) for p in packets if p.opcode in WRITES or p.opcode == Op.ACK]
        expect_drops(peer, keyed, rx_bad_pkey=len(keyed))
