# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as responder: requests that end the connection."""

from peer.agent import Event, State, Status
from peer.headers import Op, Syndrome
from peer.session import case

EVENTS = {
    Syndrome.INVALID_REQUEST: Event.REQ_ERR,
    Syndrome.REMOTE_ACCESS: Event.ACCESS_ERR,
    Syndrome.REMOTE_OPERATION: Event.FATAL,
}
UNSUPPORTED_OPCODES = sorted(set(range(0xC0, 0xE0)) - set(Op))


def expect_failure(conn, replies, syndrome, index=0, receives=()):
    """All messages before `index` have one packet."""
    replies[Op.ACK].expect(syndrome=syndrome, psn=conn.psn(index), msn=index)
    conn.qp.expect(State.ERROR, receives=list(receives), events=[EVENTS[syndrome]])
    conn.qp.expect_memory(conn.memory)


def expect_refusal(conn, packet, syndrome, receives=()):
    expect_failure(conn, conn.offer(packet).are(Op.ACK), syndrome, receives=receives)


@case("ERR-1", "QP-2")
def each_unsupported_opcode_is_an_invalid_request(peer):
    with peer.counting(rx_bad_opcode=len(UNSUPPORTED_OPCODES)):
        for opcode in UNSUPPORTED_OPCODES:
            conn = peer.as_requester(receives=1)
            packet = conn.write(0, opcode=opcode)
            expect_refusal(conn, packet, Syndrome.INVALID_REQUEST, [Status.FLUSHED])


@case("ERR-10")
def unsupported_opcode_counts_only_from_mrc_and_in_the_window(peer):
    conn = peer.as_requester(mpr_dest=1)
    rc_write_only = 0x0A
    for packet in (
        conn.write(128, opcode=0xC4),
        conn.write(-1, opcode=0xC4),
        conn.write(0, opcode=rc_write_only),
    ):
        conn.offer(packet).are()
    conn.qp.expect(State.RTS)
    conn.verify()


# The opcode, the payload's length and dmalen, at a path MTU of 256.
WRONG_SIZES = {
    "only_above_the_mtu": (Op.ONLY, 260, 260),
    "only_short_of_dmalen": (Op.ONLY, 8, 9),
    "only_beyond_dmalen": (Op.ONLY_IMM, 9, 8),
    "first_short": (Op.FIRST, 252, 600),
    "first_of_one_packet": (Op.FIRST, 256, 256),
    "middle_long": (Op.MIDDLE, 260, 600),
    "last_empty": (Op.LAST, 0, 512),
    "last_not_the_remainder": (Op.LAST_IMM, 87, 600),
    "message_too_long": (Op.FIRST, 256, (1 << 31) + 1),
}


@case("ERR-2", "ERR-10", each=WRONG_SIZES)
def wrong_payload_size_is_an_invalid_request(peer, sizes):
    opcode, length, dmalen = sizes
    conn = peer.as_requester(receives=1)
    packet = conn.write(0, opcode=opcode, data=b"x" * length, dmalen=dmalen)
    with peer.counting(rx_bad_payload_size=1, tx_naks=1):
        expect_refusal(conn, packet, Syndrome.INVALID_REQUEST, [Status.FLUSHED])


def other_key(kind):
    return lambda qp: {"rkey": int(qp.ask("key", kind=kind)["rkey"])}


BAD_TARGETS = {
    "unknown_key": ("rx_bad_rkey", lambda qp: {"rkey": qp.rkey ^ 1}),
    "key_of_another_pd": ("rx_bad_rkey", other_key("other-pd")),
    "read_only_key": ("rx_access_denied", other_key("read-only")),
    "one_byte_before": ("rx_out_of_bounds", lambda qp: {"va": qp.va - 1}),
    "one_byte_beyond": ("rx_out_of_bounds", lambda qp: {"va": qp.va + 4096 - 3}),
    "wrapping_address": ("rx_out_of_bounds", lambda qp: {"va": (1 << 64) - 2}),
}


@case("ERR-3", "RSP-8", each=BAD_TARGETS)
def bad_target_is_an_access_error(peer, fault):
    counter, spoil = fault
    conn = peer.as_requester(receives=1)
    with peer.counting(only=True, tx_naks=1, qp_errors=1, flushed_requests=1, **{counter: 1}):
        packet = conn.write(0, ar=1, **spoil(conn.qp))
        expect_refusal(conn, packet, Syndrome.REMOTE_ACCESS, [Status.FLUSHED])


@case("ERR-3", "RSP-8", each={"key": "rx_bad_rkey", "range": "rx_out_of_bounds"})
def every_kind_of_write_is_checked(peer, counter):
    with peer.counting(**{counter: 6}):
        for kind in range(6):
            conn = peer.as_requester()
            long, long_imm = conn.message(600), conn.message(600, imm=1)
            write = [*long, long_imm[-1], conn.write(0), conn.write(0, imm=1)][kind]
            beyond = conn.qp.va + len(conn.memory) - len(write.data) + 1
            spoilt = {"rkey": write.rkey ^ 1 << 31} if counter == "rx_bad_rkey" else {"va": beyond}
            expect_refusal(conn, write.but(psn=conn.psn(0), **spoilt), Syndrome.REMOTE_ACCESS)


@case("ERR-3")
def qp_without_the_right_to_write_is_an_access_error(peer):
    conn = peer.as_requester(writable=0)
    with peer.counting(rx_access_denied=1):
        expect_refusal(conn, conn.write(0), Syndrome.REMOTE_ACCESS)


@case("ERR-4", "RSP-9", "QP-4", each={"limit0": 0, "limit2": 2})
def immediate_without_a_slot_is_an_invalid_request(peer, limit):
    conn = peer.as_requester(max_wimm_dest=limit, receives=3)
    conn.deliver_all([conn.write(index, imm=index) for index in range(1, limit + 1)])
    with peer.counting(rx_too_many_immediates=1):
        conn.offer(conn.write(limit + 1, imm=0)).are()
    receives = [Status.SUCCESS] * limit + [Status.FLUSHED] * (3 - limit)
    replies = conn.deliver(conn.write(0))
    expect_failure(conn, replies, Syndrome.INVALID_REQUEST, limit + 1, receives)


@case("ERR-5", "ERR-9", "QP-2")
def immediate_without_a_receive_is_fatal(peer):
    conn = peer.as_requester()
    with peer.counting(rx_no_receive=1):
        expect_refusal(conn, conn.message(0, imm=1)[0], Syndrome.REMOTE_OPERATION)


@case("ERR-6")
def malformed_receive_is_fatal(peer):
    conn = peer.as_requester()
    conn.qp.ask("recv", count=2, malformed=1)
    receives = [Status.LOC_QP_OP, Status.FLUSHED]
    with peer.counting(local_errors=1):
        expect_refusal(conn, conn.message(0, imm=1)[0], Syndrome.REMOTE_OPERATION, receives)


@case("ERR-11")
def nak_waits_for_earlier_packets_and_names_the_lowest_fault(peer):
    conn = peer.as_requester(receives=2)
    conn.offer(conn.write(4, dmalen=5)).are()
    conn.offer(conn.write(2, rkey=conn.qp.rkey ^ 1)).are()
    with peer.counting(only=True, rx_behind_error=1):
        conn.offer(conn.write(3)).are()
    conn.deliver(conn.write(1, imm=1)).are()
    conn.qp.expect(State.RTS)

    replies = conn.deliver(conn.write(0))
    expect_failure(conn, replies, Syndrome.REMOTE_ACCESS, 2, [Status.SUCCESS, Status.FLUSHED])
