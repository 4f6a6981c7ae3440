# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A peer that misuses Soft-MRC's RC extension. None of this is MRC 1.0, so no case claims a
requirement. Each names `extension` when it opens its QP, which makes another agent skip it.
"""

import time

from cases.faults import expect_refusal
from peer.agent import Event, State, Status
from peer.headers import EXTENSION_BIT, RESPONSES, Ext, Op, Syndrome
from peer.link import PATIENCE
from peer.roles import PEER_QPN, Replies
from peer.session import case

MAX_READS = 128
OPERANDS = bytes(range(1, 17))


def request(conn, opcode, index, **fields):
    place = {"dqp": conn.qp.qpn, "psn": conn.psn(index), "msn": index + 1}
    target = {"va": conn.qp.va, "rkey": conn.qp.rkey, "response_psn": conn.psn(0)}
    return conn.link.packet(opcode, **place | target | fields)


def await_packet(link):
    packet = link.receive(time.monotonic() + PATIENCE)
    assert packet, "the target sends nothing"
    return packet


# The opcode, the payload, the offset and the message's length, at a path MTU of 256.
REQUESTS = {
    "send_first": (Ext.SEND_FIRST, b"x" * 256, 0, 600),
    "send_middle": (Ext.SEND_MIDDLE, b"x" * 256, 256, 600),
    "send_last": (Ext.SEND_LAST, b"x" * 88, 512, 600),
    "send_last_imm": (Ext.SEND_LAST_IMM, b"x" * 88, 512, 600),
    "send_only": (Ext.SEND_ONLY, b"x" * 4, 0, 4),
    "send_only_imm": (Ext.SEND_ONLY_IMM, b"x" * 4, 0, 4),
    "send_last_inv": (Ext.SEND_LAST_INV, b"x" * 88, 512, 600),
    "send_only_inv": (Ext.SEND_ONLY_INV, b"x" * 4, 0, 4),
    "read": (Ext.READ, b"", 0, 4),
    "compare_swap": (Ext.COMPARE_SWAP, OPERANDS, 0, 8),
    "fetch_add": (Ext.FETCH_ADD, OPERANDS, 0, 8),
}


def named_request(conn, name, index, **fields):
    opcode, data, offset, length = REQUESTS[name]
    return request(conn, opcode, index, data=data, offset=offset, dmalen=length, **fields)


@case(each={name: name for name in REQUESTS})
def request_to_an_mrc_qp_is_invalid(peer, name):
    conn = peer.as_requester(extension=0)
    conn.qp.ask("recv", count=1, length=1024)
    with peer.counting(rx_bad_opcode=1, ext_rx_packets=1, tx_naks=1):
        packet = named_request(conn, name, 0)
        expect_refusal(conn, packet, Syndrome.INVALID_REQUEST, [Status.FLUSHED])


@case(each={"middle": ["send_first", "send_last"], "start": ["send_middle"]})
def send_that_skips_an_offset_is_invalid(peer, names):
    conn = peer.as_requester(extension=1)
    conn.qp.ask("recv", count=1, length=1024)
    packets = [named_request(conn, name, index, msn=1) for index, name in enumerate(names)]
    with peer.counting(ext_rx_bad_sequence=1, tx_naks=1):
        replies = Replies(peer.link.exchange(*packets)).are(Op.ACK)
    replies[Op.ACK].expect(syndrome=Syndrome.INVALID_REQUEST, psn=packets[-1].psn, msn=0)
    conn.qp.expect(State.ERROR, receives=[Status.FLUSHED], events=[Event.REQ_ERR])
    placed = b"".join(packet.data for packet in packets[:-1])
    conn.qp.expect_memory(placed.ljust(len(conn.memory), b"\0"))


@case()
def send_invalidates_a_window_once_and_a_later_write_is_refused(peer):
    conn = peer.as_requester(extension=1)
    window = int(conn.qp.ask("key", kind="window")["rkey"])
    conn.qp.expect(sends=[Status.SUCCESS])
    conn.qp.ask("recv", count=2, length=4)
    early, late = (
        request(conn, Op.ONLY, index, rkey=window, va=conn.qp.va + 4, dmalen=4, data=data)
        for index, data in ((0, b"good"), (2, b"late"))
    )
    send = named_request(conn, "send_only_inv", 1, rkey=window)
    with peer.counting(ext_rx_invalidations=1, rx_duplicates=1, rx_bad_rkey=1):
        # The Send comes ahead of its turn, so the key must outlast the Write before it.
        peer.link.exchange(send, early, send.but(rtx=1))
        report = conn.qp.expect(sends=[Status.SUCCESS], receives=[Status.SUCCESS])
        replies = Replies(peer.link.exchange(late))
    assert report.receives[0].imm == window, "the completion names another key"
    replies[Op.ACK].expect(syndrome=Syndrome.REMOTE_ACCESS, psn=late.psn, msn=2)
    conn.qp.expect_memory(b"xxxxgood".ljust(len(conn.memory), b"\0"))


@case()
def send_cannot_invalidate_a_region(peer):
    conn = peer.as_requester(extension=1)
    conn.qp.ask("recv", count=1, length=4)
    with peer.counting(rx_bad_rkey=1):
        replies = Replies(peer.link.exchange(named_request(conn, "send_only_inv", 0)))
    replies[Op.ACK].expect(syndrome=Syndrome.REMOTE_ACCESS, psn=conn.psn(0), msn=0)
    conn.qp.expect(State.ERROR, receives=[Status.FLUSHED], events=[Event.ACCESS_ERR])


def acknowledge(stream, response):
    stream.arrive(response)
    for opcode, fields in (
        (Op.SACK, stream.sack_fields(response, 0)),
        (Op.ACK, stream.ack_fields()),
    ):
        stream.link.send(stream.link.packet(opcode | EXTENSION_BIT, dqp=stream.qp.qpn, **fields))


@case()
def read_beyond_the_limit_is_invalid_once_the_others_are_answered(peer):
    conn = peer.as_requester(extension=1)
    peer.link.allows_extension = True
    stream = conn.other_stream()
    with peer.counting(ext_rx_reads=MAX_READS, ext_rx_too_many_reads=1, tx_naks=1):
        peer.link.send(*(named_request(conn, "read", index) for index in range(MAX_READS + 1)))
        while (packet := await_packet(peer.link)).get("syndrome", Syndrome.ACK) == Syndrome.ACK:
            if packet.opcode in RESPONSES:
                number = stream.index(packet.psn) + 1
                packet.expect(opcode=Ext.READ_RESPONSE_ONLY, rqmsn=number, data=bytes(4))
                acknowledge(stream, packet)

    packet.expect(syndrome=Syndrome.INVALID_REQUEST, psn=conn.psn(MAX_READS), msn=MAX_READS)
    assert sorted(stream.arrived) == list(range(MAX_READS)), "not each Read got one response"
    conn.qp.expect(State.ERROR, events=[Event.REQ_ERR])


def response(conn, psn, **fields):
    usual = {"dqp": conn.qp.qpn, "psn": psn, "msn": 1, "rqmsn": 1, "dmalen": 4, "data": b"good"}
    return conn.link.packet(Ext.READ_RESPONSE_ONLY, **usual).but(**fields)


def await_read(peer):
    """Returns a connection whose QP awaits four bytes, and the PSN of their response."""
    conn = peer.as_responder(extension=1)
    peer.link.allows_extension = True
    conn.qp.ask("fetch", length=4, va=conn.VA, rkey=conn.RKEY)
    read = await_packet(peer.link)
    read.expect(opcode=Ext.READ, dqp=PEER_QPN, va=conn.VA, rkey=conn.RKEY, dmalen=4, msn=1)
    return conn, read.response_psn


def expect_region(conn, start=b""):
    conn.qp.expect_memory(start.ljust(conn.attributes["size"], b"\0"))


@case(each={"rc_qp": 1, "mrc_qp": 0})
def response_without_a_request_is_dropped(peer, extension):
    conn = peer.as_responder(extension=extension)
    with peer.counting(only=True, ext_rx_packets=1, ext_rx_stray_responses=1):
        Replies(peer.link.exchange(response(conn, conn.psn(0), ar=1))).are()
    conn.qp.expect(State.RTS)
    expect_region(conn)


STRAYS = {
    "to_another_request": {"rqmsn": 2, "data": b"evil"},
    "longer_than_the_read": {"dmalen": 8, "data": b"too long"},
    "of_an_atomic": {"opcode": Ext.ATOMIC_RESPONSE, "data": b"evil"},
}


@case(each=STRAYS)
def response_that_fits_no_read_is_dropped(peer, fields):
    conn, psn = await_read(peer)
    with peer.counting(ext_rx_stray_responses=1):
        peer.link.exchange(response(conn, psn, **fields))
    conn.qp.expect(State.RTS)
    expect_region(conn)

    peer.link.send(response(conn, psn))
    conn.qp.expect(sends=[Status.SUCCESS])
    expect_region(conn, b"good")


@case()
def response_longer_than_it_says_fails_the_read(peer):
    conn, psn = await_read(peer)
    with peer.counting(rx_bad_payload_size=1):
        peer.link.exchange(response(conn, psn, data=b"too long"))
    conn.qp.expect(State.ERROR, sends=[Status.BAD_RESP])
    expect_region(conn)
