# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as responder: trimmed packets, and those that it has no room for."""

from peer.headers import TRIM_REASONS, Op, Reason
from peer.session import case

CODE_POINTS = {Reason.TRIMMED: "dscp-trimmed", Reason.TRIMMED_LASTHOP: "dscp-trimmed-lasthop"}
THROUGH_BTH, THROUGH_TSETH = 20, 28


def trim(peer, packet, reason=Reason.TRIMMED, cut=THROUGH_TSETH):
    return packet.but(dscp=peer.link.settings[CODE_POINTS[reason]], cut=cut)


@case(
    "NACK-5",
    "TRIM-1",
    "TRIM-3",
    "TRIM-4",
    "RSP-2",
    each={reason.name.lower(): reason for reason in TRIM_REASONS},
)
def trimmed_write_is_reported_and_never_placed(peer, reason):
    conn = peer.as_requester(receives=1)
    stamp = {"ts": 1, "tsr": 1, "ftype": 1, "timestamp": 0xABCD}
    write = conn.message(201, imm=5, ar=1, **stamp)[0]
    with peer.counting(only=True, rx_trimmed=5, tx_nacks=5):
        for cut, timestamp in ((THROUGH_BTH, 0), (THROUGH_TSETH, 0xABCD), (100, 0xABCD)):
            nack = conn.offer(trim(peer, write, reason, cut)).are(Op.NACK)[Op.NACK]
            nack.expect(reason=reason, udp_length=256, timestamp=timestamp, rtx=0)
        # A switch may mark a short packet and leave it whole.
        conn.offer(trim(peer, write.but(rtx=1), reason, None)).are(Op.NACK)[Op.NACK].expect(rtx=1)
        conn.offer(trim(peer, conn.write(500), reason)).are(Op.NACK)
    for _ in range(2):
        conn.offer(conn.probe())[Op.SACK].expect(sack_offset=0)
    conn.verify()
    conn.qp.expect(receives=[])

    conn.deliver(write.but(rtx=1)).are(Op.SACK, Op.ACK)
    conn.verify()


@case("TRIM-1", "TRIM-3")
def trimmed_duplicate_is_reported_too(peer):
    conn = peer.as_requester()
    received = [conn.write(0), conn.write(2)]
    conn.deliver_all(received)
    with peer.counting(only=True, rx_trimmed=2, tx_nacks=2):
        for write in received:
            conn.offer(trim(peer, write)).are(Op.NACK)[Op.NACK].expect(reason=Reason.TRIMMED)
    conn.verify()


@case("TRIM-1", "TRIM-3")
def trimmed_probe_or_stray_gets_no_answer(peer):
    conn = peer.as_requester(mpr_dest=1)
    with peer.counting(only=True, rx_trimmed=2):
        for packet in (conn.write(128), conn.probe()):
            conn.offer(trim(peer, packet)).are()
    conn.verify()


@case("TRIM-1", "TRIM-2", "TRIM-6")
def trim_is_recognised_with_its_nacks_off(peer):
    peer.set(trim_nacks="off")
    conn = peer.as_requester(mpr_dest=2, dynamic_mpr=1)
    with peer.counting(only=True, rx_trimmed=2):
        for reason in TRIM_REASONS:
            conn.offer(trim(peer, conn.write(0, ar=1), reason, None)).are()
    conn.verify()
    peer.set(mpr_limit=1)
    conn.offer(conn.write(128)).are(Op.NACK)


@case("QP-7", "TRIM-1", "TRIM-4")
def code_points_of_trims_and_replies_are_configurable(peer):
    former = peer.link.settings["dscp-trimmed"]
    peer.set(dscp_trimmed=9, dscp_trimmed_lasthop=10, dscp_control=11)
    conn = peer.as_requester()
    for reason in TRIM_REASONS:
        conn.offer(trim(peer, conn.write(0), reason))[Op.NACK].expect(reason=reason, dscp=11)
    conn.deliver(conn.write(0, ar=1, dscp=former)).are(Op.SACK, Op.ACK)[Op.ACK].expect(dscp=11)


@case("NACK-1", "NACK-2", "NACK-3", "NACK-5")
def write_refused_for_any_other_reason_is_not_received(peer):
    conn = peer.as_requester()
    write = conn.write(0, ar=1, ts=1, tsr=1, ftype=1, timestamp=0x1357)
    for reason in sorted(set(Reason) - set(TRIM_REASONS)):
        peer.set(chaos_nack="100%", chaos_nack_reason=reason.name)
        for rtx in (0, 1):
            nack = conn.offer(write.but(rtx=rtx)).are(Op.NACK)[Op.NACK]
            nack.expect(reason=reason, rtx=rtx, timestamp=0x1357)
    conn.verify()

    peer.set(chaos_nack=0)
    conn.deliver(write.but(rtx=1)).are(Op.SACK, Op.ACK)
    conn.verify()
