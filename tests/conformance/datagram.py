# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The datagrams of Soft-MRC's extension. They are not MRC 1.0, so no case claims a requirement."""

import os
import time

from peer.agent import Status
from peer.headers import Ext
from peer.link import PATIENCE
from peer.packets import NOT_ECT
from peer.roles import PEER_QPN, source_bytes
from peer.session import case

QKEY = 0x11223344
GRH_SIZE = 40
GSI_QPN, GSI_QKEY = 1, 0x80010000


def open_qp(peer):
    peer.link.allows_extension = True
    return peer.as_responder(extension=1, qkey=QKEY)


def datagram(conn, **fields):
    # The target remembers sessions for some seconds, also those of an earlier run.
    source = {"sqp": PEER_QPN, "session": int.from_bytes(os.urandom(4)), "draw": 3}
    usual = {"dqp": conn.qp.qpn, "psn": conn.psn(0), "ar": 1, "qkey": QKEY, "data": b"hello"}
    return conn.link.packet(Ext.DATAGRAM, **source | usual).but(**fields)


def ack_fields(packet):
    echoed = {name: packet.get(name, 0) for name in ("psn", "rtx", "session", "draw")}
    return echoed | {"dqp": packet.sqp, "sqp": packet.dqp, "qkey": 0, "imm": 0}


def offer(link, *packets):
    for packet in packets:
        (ack,) = link.exchange(packet)
        ack.expect(opcode=Ext.DATAGRAM_ACK, **ack_fields(packet))


@case(each={"plain": (Ext.DATAGRAM, 0), "immediate": (Ext.DATAGRAM_IMM, 0xC0FFEE)})
def lands_behind_its_ip_header_and_is_acknowledged(peer, variant):
    opcode, imm = variant
    conn = open_qp(peer)
    conn.qp.ask("recv", count=1, length=256)
    packet = datagram(conn, opcode=opcode, imm=imm)
    with peer.counting(ext_rx_datagrams=1):
        offer(peer.link, packet)
    (receive,) = conn.qp.expect(receives=[Status.SUCCESS]).receives
    assert (receive.length, receive.imm) == (GRH_SIZE + len(packet.data), imm)
    memory = bytes.fromhex(conn.qp.ask("read")["bytes"])
    assert memory[:GRH_SIZE].endswith(packet.src + packet.dst), "the addresses are not in the GRH"
    assert memory[GRH_SIZE:] == packet.data


@case()
def repeat_is_acknowledged_and_not_delivered(peer):
    conn = open_qp(peer)
    conn.qp.ask("recv", count=3, length=256)
    first = datagram(conn)
    after_the_wrap = first.but(psn=conn.psn(2), rtx=1, data=b"world")
    with peer.counting(ext_rx_datagrams=2, ext_rx_datagram_repeats=1):
        # At once, as the target would forget the sender in a long stall.
        acks = peer.link.exchange(first, after_the_wrap, first.but(rtx=1, draw=4))
    assert [(ack.psn, ack.draw) for ack in acks] == [
        (first.psn, 3),
        (after_the_wrap.psn, 3),
        (first.psn, 4),
    ]
    conn.qp.expect(receives=[Status.SUCCESS] * 2)
    assert bytes.fromhex(conn.qp.ask("read")["bytes"])[GRH_SIZE:] == b"world"


@case()
def without_a_request_for_an_ack_is_neither_answered_nor_filtered(peer):
    conn = open_qp(peer)
    conn.qp.ask("recv", count=2, length=256)
    packet = datagram(conn, ar=0)
    with peer.counting(ext_rx_datagrams=2):
        assert not peer.link.exchange(packet, packet)
    conn.qp.expect(receives=[Status.SUCCESS] * 2)


REFUSED = {
    "wrong_qkey": ({"qkey": QKEY + 1}, "ext_rx_bad_qkey"),
    "unknown_qp": ({"dqp": 3}, "rx_unknown_qp"),
    "short_mad": ({"dqp": GSI_QPN, "qkey": GSI_QKEY}, "rx_bad_payload_size"),
}


@case(each=REFUSED)
def that_is_refused_is_acknowledged_and_takes_no_receive(peer, variant):
    fields, counter = variant
    conn = open_qp(peer)
    conn.qp.ask("recv", count=1, length=256)
    with peer.counting(**{counter: 1}):
        offer(peer.link, datagram(conn, **fields))
    conn.qp.expect()
    conn.qp.expect_memory(bytes(256))


@case()
def with_no_receive_or_a_short_one_leaves_the_qp_working(peer):
    conn = open_qp(peer)
    with peer.counting(ext_rx_datagram_no_receive=1, ext_rx_send_too_long=1, ext_rx_datagrams=1):
        offer(peer.link, datagram(conn))
        conn.qp.ask("recv", count=2, length=GRH_SIZE + 4)
        offer(peer.link, datagram(conn), datagram(conn, data=b"fits"))
    conn.qp.expect(receives=[Status.LOC_LEN, Status.SUCCESS])


@case()
def to_an_rc_qp_is_dropped(peer):
    conn = peer.as_responder(extension=1)
    peer.link.allows_extension = True
    conn.qp.ask("recv", count=1, length=256)
    with peer.counting(rx_bad_state=1):
        offer(peer.link, datagram(conn))
    conn.qp.expect()


# A stalled target may give up before it resends, so this waits for no particular copy.
@case(each={"named_qkey": (7, 7), "own_qkey": (1 << 31, QKEY)})
def is_sent_at_once_and_each_resend_takes_another_path(peer, variant):
    posted, sent = variant
    conn = open_qp(peer)
    with peer.counting(ext_tx_datagrams=1, ext_datagrams_abandoned=1):
        conn.qp.ask("send", length=301, qkey=posted, imm=9)
        conn.qp.expect(sends=[Status.SUCCESS])
        first = peer.link.receive(time.monotonic() + PATIENCE)
        conn.qp.ask("fail")
    assert first, "the target sends nothing"
    usual = {"opcode": Ext.DATAGRAM_IMM, "dqp": PEER_QPN, "sqp": conn.qp.qpn, "psn": conn.psn(0)}
    usual |= {"qkey": sent, "imm": 9, "data": source_bytes(301), "ar": 1, "ecn": NOT_ECT}
    copies = [first, *peer.link.drain()]
    assert len(copies) <= 16, "it resends too often"
    assert len({copy.draw for copy in copies}) == len(copies), "a path is tried twice"
    for copy in copies:
        copy.expect(**usual, session=first.session, rtx=int(copy.draw > 0))
