# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as requester: what it sends, and how far ahead."""

from peer.agent import Status
from peer.headers import Op
from peer.packets import ECT0
from peer.roles import source_bytes, write_opcodes
from peer.session import case

# With a path MTU this large, short writes reach the PSN range before the congestion window.
ROOMY = {"mtu": 4096}


@case("QP-1", "QP-6", "REQ-2", "REQ-3", "REQ-7", each={str(mtu): mtu for mtu in (256, 4096)})
def message_is_cut_into_packets_that_stand_alone(peer, mtu):
    conn = peer.as_responder(mtu=mtu)
    lengths = (0, 1, mtu, mtu + 2, 3 * mtu - 1)
    for number, length in enumerate(lengths):
        immediate = {"imm": 0x01020304} if number % 2 else {}
        conn.post(length, **immediate)
        starts = range(0, max(length, 1), mtu)
        writes = conn.take(range(conn.cack + 1, conn.cack + 1 + len(starts)))
        opcodes = write_opcodes(len(starts), bool(immediate))
        for write, start, opcode in zip(writes, starts, opcodes, strict=True):
            write.expect(opcode=opcode, data=source_bytes(length)[start : start + mtu], ts=0, se=0)
            write.expect(va=conn.VA + start, rkey=conn.RKEY, dmalen=length)
        writes[-1].expect(ar=1, **immediate)
        conn.acknowledge(*writes)
    conn.qp.expect(sends=[Status.SUCCESS] * len(lengths))


@case("REQ-4")
def messages_and_immediates_are_numbered(peer):
    conn = peer.as_responder()
    conn.post(300)
    conn.post(300, imm=1, solicited=1)
    conn.post()
    conn.post(imm=2)
    writes = conn.take(range(6))
    assert [write.msn for write in writes] == [1, 1, 2, 2, 3, 4]
    assert [write.rqmsn for write in writes] == [0, 0, 1, 1, 0, 2]
    assert [write.se for write in writes] == [0, 0, 0, 1, 0, 0]


@case("REQ-1", "REQ-8")
def only_an_ack_completes_and_in_order(peer):
    conn = peer.as_responder()
    conn.post(300, count=3)
    writes = conn.take(range(6))
    conn.arrive(*writes)
    peer.link.send(conn.sack(writes[-1]))
    conn.expect_silence()
    conn.qp.expect(sends=[])

    peer.link.send(conn.ack(psn=conn.psn(2), msn=1))
    conn.qp.expect(sends=[Status.SUCCESS])
    peer.link.send(conn.ack(), conn.ack(psn=conn.psn(3), msn=2))
    conn.qp.expect(sends=[Status.SUCCESS] * 3)


@case("REQ-5", "REQ-7", "MPR-1", "QP-3")
def only_the_cumulative_psn_opens_the_range(peer):
    conn = peer.as_responder(mpr=1, **ROOMY)
    conn.post(count=140)
    writes = conn.take(range(128))
    writes[-1].expect(ar=1)

    conn.arrive(*writes[1:3], *writes[4:])
    peer.link.send(conn.sack(writes[1]), conn.sack(writes[1], 64, mpr=2))
    assert all(write.rtx for write in conn.drain())

    # An mpr means nothing to a QP without dynamic MPR.
    conn.arrive(writes[0])
    peer.link.send(conn.sack(writes[0], mpr=2))
    conn.take(range(128, 131))[-1].expect(ar=1)


@case("MPR-3", "MPR-4", "REQ-10")
def smaller_mpr_holds_back_new_packets_and_resends(peer):
    conn = peer.as_responder(mpr=2, dynamic_mpr=1, **ROOMY)
    conn.post(count=132)
    writes = conn.take(range(132))

    def advance(index, mpr):
        conn.arrive(writes[index])
        peer.link.send(conn.sack(writes[index], mpr=mpr))

    advance(0, mpr=1)
    peer.link.send(conn.nack(writes[130]))
    conn.post()
    conn.expect_silence()
    advance(0, mpr=2)
    with peer.counting(rx_bad_replies=1):
        advance(1, mpr=0)
        conn.expect_silence()
    advance(2, mpr=1)
    conn.take([130], rtx=1)
    advance(3, mpr=2)
    conn.take([132])


@case("REQ-6", "REQ-7", "QP-3")
def immediates_wait_for_the_transport_ack(peer):
    conn = peer.as_responder(max_wimm=2)
    conn.post(imm=1, count=4)
    writes = conn.take([0, 1])
    writes[-1].expect(ar=1)
    conn.arrive(*writes)
    peer.link.send(conn.sack(writes[1]))
    conn.expect_silence()
    peer.link.send(conn.ack(psn=conn.psn(0), msn=1))
    conn.take([2])[0].expect(opcode=Op.ONLY_IMM, ar=1)


def fill_window(conn):
    conn.post(100 * conn.mtu)
    writes = conn.await_writes(1) + conn.drain()
    assert 8 < len(writes) < 50, f"{len(writes)} packets in the first window"
    return writes


@case("CC-3", "CC-4", "REQ-7")
def full_window_asks_for_an_answer_and_rcvd_bytes_opens_it(peer):
    conn = peer.as_responder()
    writes = fill_window(conn)
    writes[-1].expect(ar=1)

    # Only the first is named; the SACKs for seven more were lost.
    conn.arrive(writes[0], *writes[2:9])
    peer.link.send(conn.sack(writes[0], bitmap=1))
    assert not any(write.rtx for write in conn.await_writes(7))


@case("CC-6")
def nack_makes_room_for_its_resend_alone(peer):
    conn = peer.as_responder()
    writes = fill_window(conn)
    peer.link.send(conn.nack(writes[3]))
    conn.take([3], rtx=1)


@case("CC-2", "CC-9")
def full_window_of_one_qp_does_not_hold_back_another(peer):
    blocked, other = peer.as_responder(), peer.as_responder()
    fill_window(blocked)
    other.post(count=2)
    other.acknowledge(*other.take([0, 1]))
    other.qp.expect(sends=[Status.SUCCESS] * 2)


@case("FC-2")
def penalty_shrinks_the_window_until_it_is_restored(peer):
    conn = peer.as_responder()
    first = fill_window(conn)
    conn.arrive(*first)
    with peer.counting(window_penalties=1):
        peer.link.send(conn.sack(first[-1], rcv_cwnd_pen=127, restore_cwnd=1))
        slowed = conn.await_writes(1) + conn.drain()
    assert len(slowed) <= 2, f"{len(slowed)} packets under the full penalty"

    conn.arrive(*slowed)
    peer.link.send(conn.sack(slowed[-1], restore_cwnd=1))
    conn.await_writes(len(first) - 1)


@case("EV-1", "EV-2", "EV-3")
def entropy_changes_from_packet_to_packet_and_qp_to_qp(peer):
    sequences = []
    for _ in range(2):
        conn = peer.as_responder()
        conn.post(count=8)
        writes = conn.take(range(8))
        conn.acknowledge(*writes)
        assert len({write.sport for write in writes}) >= 6
        assert peer.link.target.version == 4 or len({write.label for write in writes}) >= 6
        assert all(write.label <= 0xFFFF for write in writes)
        sequences.append([write.reflection() for write in writes])
    assert sequences[0] != sequences[1]


@case("REQ-14", "SVC-3")
def timestamps_are_sent_on_request(peer):
    conn = peer.as_responder(timestamps=1)
    stamps = set()
    for index in range(3):
        conn.post(5, imm=1)
        (write,) = conn.take([index])
        write.expect(ts=1, tsr=0, ftype=1, data=source_bytes(5), imm=1, udp_length=60)
        stamps.add(write.timestamp)
        conn.arrive(write)
        peer.link.send(conn.sack(write, timestamp=write.timestamp), conn.ack())
    assert len(stamps) > 1
    conn.qp.expect(sends=[Status.SUCCESS] * 3)


def classes_of(peer, **attributes):
    """The DSCPs of a write, its resend and a probe."""
    conn = peer.as_responder(**attributes)
    conn.post(count=2)
    arrived, refused = conn.take([0, 1])
    conn.arrive(arrived)
    peer.link.send(conn.sack(arrived), conn.nack(refused))
    (resend,) = conn.take([1], rtx=1)
    probe = conn.await_probe()
    peer.agent.ask("close")
    peer.link.drain()
    assert {arrived.ecn, resend.ecn, probe.ecn} == {ECT0}
    return arrived.dscp, resend.dscp, probe.dscp


@case("QP-7", "REQ-10", "TRIM-2", "TRIM-6")
def each_class_has_its_code_point(peer):
    assert classes_of(peer, dscp=26) == (26, 26, 26)
    peer.set(dscp_no_trim=10, dscp_trimmable=12, dscp_resend=14)
    assert classes_of(peer, dscp=26) == (12, 14, 12)
    assert classes_of(peer, peer_trim_nacks=0) == (10, 14, 10)
