# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as responder: when it sends a SACK, and what that says."""

from peer.headers import Op
from peer.packets import CE
from peer.session import case


def sacked(conn, writes):
    """The positions of the writes that bring a SACK."""
    return [n for n, write in enumerate(writes) if Op.SACK in conn.deliver(write).by_opcode]


@case("SACK-1", "SACK-2", "SACK-8", "CC-3")
def follows_16_kib_of_payload(peer):
    conn = peer.as_requester(mtu=4096, size=40960)
    assert sacked(conn, conn.message(40960)) == [4, 9]
    conn.offer(conn.probe())[Op.SACK].expect(rcvd_bytes=-(-10 * (4096 + 44 + 40) // 256))


@case("SACK-1", "SACK-2")
def short_packet_counts_as_1_kib_and_any_sack_restarts_the_count(peer):
    peer.set(sack_threshold=3072)
    conn = peer.as_requester()
    writes = [conn.write(index, ar=int(index == 6)) for index in range(1, 12)]
    assert sacked(conn, writes) == [3, 5, 9]


@case("SACK-1", "SACK-4", "EV-14")
def request_mark_or_resend_brings_one_at_once(peer):
    conn = peer.as_requester()
    conn.deliver(conn.write(1)).are()
    conn.deliver(conn.write(2, ar=1))[Op.SACK].expect(m=0, rtx=0, ack_psn_offset=3)
    conn.deliver(conn.write(3, rtx=1))[Op.SACK].expect(m=0, rtx=1, ack_psn_offset=4)
    with peer.counting(rx_ecn_marked=2):
        conn.deliver(conn.write(5, ecn=CE))[Op.SACK].expect(m=1, rtx=0, ack_psn_offset=6)
        conn.deliver(conn.write(0, ecn=CE))[Op.SACK].expect(m=1, ack_psn_offset=-3)
    conn.deliver(conn.write(6, ar=1))[Op.SACK].expect(m=0, bitmap=0b1101, ooo_count=2)


@case("SACK-3")
def request_that_overtook_is_answered_again_when_the_holes_fill(peer):
    conn = peer.as_requester()
    packets = conn.message(1500)
    conn.deliver(packets[2].but(ar=1)).are(Op.SACK)
    conn.deliver(packets[4]).are()
    conn.deliver(packets[0]).are()
    conn.deliver(packets[1]).are(Op.SACK, Op.ACK)[Op.SACK].expect(cack_psn=packets[2].psn)
    conn.deliver(packets[3]).are()


@case("RSP-2", "SACK-5", "SACK-6")
def bitmap_sweeps_the_range_and_returns_to_what_is_unreported(peer):
    """It ends with the example of section 7.5.2.2."""
    conn = peer.as_requester(psn=406)
    conn.deliver(conn.write(760 - 406)).are()
    bases = [405 + conn.offer(conn.probe())[Op.SACK].sack_offset for _ in range(7)]
    assert bases == [405, 469, 533, 597, 661, 696, 696]

    for psn in (673, 704, 705):
        conn.deliver(conn.write(psn - 406)).are()
    sack = conn.deliver(conn.write(680 - 406, ar=1))[Op.SACK]
    sack.expect(cack_psn=405, sack_offset=268, ack_psn_offset=275)
    sack.expect(bitmap=1 | 1 << 7 | 1 << 31 | 1 << 32)


@case("RSP-1", "SACK-5", "SACK-7")
def tells_the_truth_while_a_full_range_arrives_shuffled(peer):
    conn = peer.as_requester(mpr_dest=1)
    writes = [conn.write(index) for index in range(128)]
    peer.link.random.shuffle(writes)
    for start in range(0, len(writes), 8):
        conn.deliver_all(writes[start + 1 : start + 8])
        assert conn.deliver(writes[start].but(ar=1))[Op.SACK]
    conn.verify()


@case("RSP-14")
def replies_do_not_keep_to_one_path(peer):
    conn = peer.as_requester()
    probe = conn.probe()
    assert len({conn.offer(probe)[Op.SACK].reflection() for _ in range(4)}) > 1


@case("PRB-2", "PRB-3", "SACK-1")
def probe_is_answered_whatever_its_psn_and_takes_none(peer):
    conn = peer.as_requester()
    conn.deliver_all([conn.write(0), conn.write(2)])
    unusual = {"reserved": True, "vendor_info": 0xFF, "pkey": 0, "spdcid": 0, "dpdcid": 0}
    with peer.counting(only=True, rx_probes=3, tx_sacks=3, rx_ecn_marked=1):
        for probe in (
            conn.probe(0x1234, psn=conn.psn(1)),
            conn.probe(0xFFFF, psn=0x800000, ecn=CE),
            conn.probe(0, se=1, migreq=1, **unusual),
        ):
            conn.offer(probe).are(Op.SACK)[Op.SACK].expect(pr=1, psn=0, bitmap=0b101)
    conn.deliver(conn.write(1)).are(Op.ACK)


@case("SVC-2", "SACK-4")
def opaque_timestamp_comes_back_unchanged(peer):
    conn = peer.as_requester()
    stamp = {"tsr": 1, "ftype": 1, "timestamp": 0xFEDC}
    conn.deliver(conn.write(0, ar=1, ts=1, **stamp))[Op.SACK].expect(timestamp=0xFEDC)
    conn.offer(conn.probe(**stamp))[Op.SACK].expect(timestamp=0xFEDC)
    conn.verify()


@case("SVC-1", "SVC-2", each={"stamp": 0x8000, "wrapping": 0xFFFF, "no_stamp": None})
def service_time_is_added_to_the_timestamp(peer, stamp):
    conn = peer.as_requester()
    fields = {} if stamp is None else {"ts": 1, "ftype": 1, "timestamp": stamp}
    # A stall can make any one service time long, so one plausible answer will do: 0 to 2 ms.
    for index in range(20):
        sack = conn.deliver(conn.write(index, ar=1, **fields))[Op.SACK]
        if 0 < sack.timestamp - (stamp or 0) & 0xFFFF < 0x4000:
            return
    raise AssertionError(f"no service time in {sack}")


@case("MPR-1", "MPR-2", "NACK-4", "QP-3")
def dynamic_mpr_is_announced_and_enforced(peer):
    fixed = peer.as_requester(mpr_dest=4)
    conn = peer.as_requester(mpr_dest=4, dynamic_mpr=1)
    conn.offer(conn.probe())[Op.SACK].expect(mpr=4)

    peer.set(mpr_limit=1)
    conn.deliver(conn.write(127, ar=1))[Op.SACK].expect(mpr=1)
    for index in (128, 511):
        conn.offer(conn.write(index)).are(Op.NACK)[Op.NACK].expect(reason=0x0B)
    conn.offer(conn.write(512)).are()
    conn.verify()
    fixed.deliver(fixed.write(511, ar=1))[Op.SACK].expect(mpr=0)


@case("FC-1", "FC-3")
def penalty_is_sent_unless_flow_control_is_off(peer):
    conn, exempt = peer.as_requester(), peer.as_requester(flow_control=0)
    peer.set(window_penalty=127, restore_window="on")
    conn.deliver(conn.write(0, ar=1))[Op.SACK].expect(rcv_cwnd_pen=127, restore_cwnd=1)
    exempt.deliver(exempt.write(0, ar=1))[Op.SACK].expect(rcv_cwnd_pen=0, restore_cwnd=0)
