# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as responder: what it places, completes and acknowledges."""

from peer.agent import State, Status
from peer.headers import Op, Syndrome
from peer.packets import CE, ECT1, NOT_ECT
from peer.roles import PEER_QPN
from peer.session import case


@case("QP-1", "QP-6", "RSP-1", "RSP-11", "RSP-12", "RSP-13")
def write_is_placed_and_acknowledged(peer):
    conn = peer.as_requester(psn=0xFFFFFF)
    with peer.counting(rx_data_packets=3, rx_data_bytes=601, tx_sacks=1, tx_acks=1):
        first, middle, last = conn.message(601, offset=3)
        conn.deliver(first).are()
        conn.deliver(middle).are()
        replies = conn.deliver(last.but(ar=1, label=0x1234, sport=0xC567)).are(Op.SACK, Op.ACK)

    replies[Op.ACK].expect(dqp=PEER_QPN, psn=1, syndrome=0x1F, msn=1, udp_length=28)
    entropy = 0x1234C567 if peer.link.target.version == 6 else 0xC567
    replies[Op.SACK].expect(psn=1, cack_psn=1, ack_psn_offset=0, entropy=entropy, udp_length=60)
    replies[Op.SACK].expect(ooo_count=0, rcvd_bytes=4, mpr=0, rcv_cwnd_pen=0, restore_cwnd=0)
    conn.verify()


@case("RSP-11")
def ack_follows_a_request_or_the_end_of_a_message(peer):
    conn = peer.as_requester()
    first, middle, last = conn.message(700)
    conn.deliver(first.but(ar=1))[Op.ACK].expect(msn=0)
    conn.deliver(middle).are()
    conn.deliver(last).are(Op.ACK)[Op.ACK].expect(msn=1)


@case("RSP-7", each={str(mtu): mtu for mtu in (256, 1024, 4096)})
def lengths_around_the_path_mtu_land_exactly(peer, mtu):
    conn = peer.as_requester(mtu=mtu, size=5 * mtu + 64)
    offset = 0
    for length in (0, 1, 2, 3, mtu - 1, mtu, 2 * mtu + 1):
        conn.deliver_all(conn.message(length, offset))
        offset += length + 1
    conn.verify()


@case("QP-1", "RSP-1", "RSP-4", "RSP-7", "SACK-7", "ERR-9")
def packets_of_several_messages_are_placed_in_any_order(peer):
    conn = peer.as_requester()
    oldest, *rest = conn.message(1000) + conn.message(1, 1001) + conn.message(770, 1003)
    peer.link.random.shuffle(rest)
    with peer.counting(rx_out_of_order=len(rest)):
        for held, packet in enumerate(rest, 1):
            conn.deliver(packet.but(ar=1)).are(Op.SACK)[Op.SACK].expect(ooo_count=held)
    conn.verify()
    conn.deliver(oldest)[Op.ACK].expect(msn=3)
    conn.verify()


@case("QP-3", "QP-4", "RSP-4", "RSP-6", "NACK-4", each={"mpr1": 1, "mpr32": 32})
def psn_beyond_the_range_is_dropped_silently(peer, mpr):
    conn = peer.as_requester(mpr_dest=mpr)
    end = mpr * 128
    with peer.counting(only=True, rx_out_of_window=3):
        for index in (end, (1 << 23) - 1, -(1 << 23)):
            conn.offer(conn.write(index, ar=1)).are()
    conn.deliver(conn.write(end - 1, ar=1)).are(Op.SACK)
    conn.deliver(conn.write(0))
    conn.deliver(conn.write(end, ar=1)).are(Op.SACK)
    conn.verify()


@case("RSP-5", "SACK-8")
def duplicate_is_acknowledged_and_not_executed_again(peer):
    conn = peer.as_requester(receives=2)
    done, held = conn.write(0, imm=7), conn.write(2)
    conn.deliver_all([done, held])
    with peer.counting(rx_duplicates=2):
        conn.offer(done.but(data=b"late")).are(Op.SACK, Op.ACK)
        conn.offer(held.but(data=b"late", rtx=1)).are(Op.SACK, Op.ACK)
    conn.qp.expect(receives=[Status.SUCCESS])
    conn.verify()


@case("RSP-5", "SACK-4")
def duplicate_too_old_for_a_sack_gets_the_ack_alone(peer):
    conn = peer.as_requester()
    conn.deliver(conn.write(0))
    conn.offer(conn.write(-32768)).are(Op.SACK, Op.ACK)[Op.SACK].expect(ack_psn_offset=-32768)
    conn.offer(conn.write(-32769)).are(Op.ACK)
    conn.offer(conn.write(2 - (1 << 23))).are(Op.ACK)
    conn.verify()


@case("RSP-8")
def bounds_are_those_of_the_packet_and_an_empty_write_needs_no_key(peer):
    conn = peer.as_requester(size=512)
    conn.deliver_all(conn.message(512))
    empty = conn.message(0, rkey=conn.qp.rkey ^ 1)[0]
    conn.deliver(empty).are(Op.ACK)[Op.ACK].expect(syndrome=Syndrome.ACK, msn=2)
    conn.verify()


@case("RSP-9", "RSP-10")
def immediates_complete_in_order_after_all_earlier_data(peer):
    conn = peer.as_requester(receives=4)
    plain = conn.message(10)
    long = conn.message(600, 16, imm=0x01020304)
    empty = conn.message(0, imm=0xFFFFFFFF)
    late = conn.message(300, 1024, imm=3)
    conn.deliver_all([late[1], *empty, *reversed(long)])
    conn.qp.expect(receives=[])

    conn.deliver(plain[0])[Op.ACK].expect(msn=3)
    conn.qp.expect(receives=[Status.SUCCESS] * 2)
    conn.deliver(late[0])[Op.ACK].expect(msn=4)
    receives = conn.qp.expect(receives=[Status.SUCCESS] * 3).receives
    assert [(r.length, r.imm) for r in receives] == [(600, 0x01020304), (0, 0xFFFFFFFF), (300, 3)]
    conn.verify()


@case("RSP-9", "ERR-5")
def receive_is_needed_only_when_the_immediate_is_due(peer):
    conn = peer.as_requester(max_wimm_dest=1)
    for index in (0, 2):
        conn.deliver(conn.write(index + 1, imm=index)).are()
        conn.qp.ask("recv", count=1)
        conn.deliver(conn.write(index)).are(Op.ACK)
    conn.qp.expect(receives=[Status.SUCCESS] * 2)


@case("QP-4")
def sixteen_qps_hold_32_immediates_each(peer):
    conns = [peer.as_requester(mpr_dest=8, max_wimm_dest=32, receives=32) for _ in range(16)]
    for conn in conns:
        conn.deliver_all([conn.write(index, imm=index) for index in range(1, 33)])
    for conn in conns:
        conn.deliver(conn.write(0))[Op.ACK].expect(msn=33)
        receives = conn.qp.expect(receives=[Status.SUCCESS] * 32).receives
        assert [receive.imm for receive in receives] == list(range(1, 33))


@case("QP-5", "RSP-3")
def failed_or_destroyed_qp_takes_nothing(peer):
    conn = peer.as_requester(receives=1)
    conn.deliver(conn.write(1, imm=1))
    conn.qp.ask("fail")
    conn.qp.expect(State.ERROR, receives=[Status.FLUSHED])
    with peer.counting(only=True, rx_bad_state=2):
        conn.offer(conn.write(0, ar=1)).are()
        conn.offer(conn.probe()).are()
    conn.qp.expect_memory(conn.memory)

    peer.agent.ask("close")
    with peer.counting(only=True, rx_unknown_qp=1):
        conn.offer(conn.write(0, ar=1)).are()


LAWFUL = {
    "reserved_bits": {"reserved": True, "ts": 1, "ftype": 1},
    "udp_checksum": {"checksum": "right"},
    "migration_and_solicited_bits": {"migreq": 1, "se": 1},
    "limited_pkey": {"pkey": 0x7FFF},
    "not_ect": {"ecn": NOT_ECT, "dscp": 63},
    "ect1": {"ecn": ECT1},
    "low_entropy": {"sport": 0, "label": 0},
    "high_entropy": {"sport": 0xFFFF, "label": 0xFFFFF},
    "last_hop_and_fragmentable": {"hops": 1, "ip_flags": 0, "ip_id": 0xBEEF},
}


@case("RSP-3", "QP-6")
def header_choices_of_other_senders_are_accepted(peer):
    conn = peer.as_requester(receives=len(LAWFUL))
    for number, fields in enumerate(LAWFUL.values()):
        write = conn.message(5, 8 * number, imm=number, ar=1, **fields)[0]
        conn.deliver(write).are(Op.SACK, Op.ACK)
    conn.qp.expect(receives=[Status.SUCCESS] * len(LAWFUL))
    conn.verify()


@case("RSP-9", each={"0": 0, "65535": 0xFFFF})
def message_numbers_may_start_anywhere(peer, start):
    conn = peer.as_requester(receives=2)
    writes = [
        conn.write(0, msn=start, rqmsn=start, imm=1),
        conn.write(1, msn=start + 1 & 0xFFFF, rqmsn=0xDEAD),
        conn.write(2, msn=start + 2 & 0xFFFF, rqmsn=start + 1 & 0xFFFF, imm=2),
    ]
    conn.deliver_all(reversed(writes))
    assert [r.imm for r in conn.qp.expect(receives=[Status.SUCCESS] * 2).receives] == [1, 2]


@case("EV-13", each={"usid": {}, "srh": {"srh": True}}, ipv6=True)
def srv6_is_taken_with_or_without_its_outer_headers(peer, outer):
    conn = peer.as_requester()
    conn.deliver(conn.write(0, ar=1, outer=outer)).are(Op.SACK, Op.ACK)
    conn.deliver(conn.write(1, ar=1)).are(Op.SACK, Op.ACK)
    conn.deliver(conn.write(2, outer=outer | {"ecn": CE}))[Op.SACK].expect(m=1)
    trimmed = outer | {"dscp": peer.link.settings["dscp-trimmed"]}
    conn.offer(conn.write(3, outer=trimmed, cut=28)).are(Op.NACK)
    conn.verify()
