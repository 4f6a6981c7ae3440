# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as requester: what it makes of SACKs, NACKs, NAKs and silence."""

import itertools
import time

from peer.agent import State, Status
from peer.headers import TRIM_REASONS, Reason, Syndrome
from peer.roles import expect_copy
from peer.session import case


def seconds(timeout):
    return 1.024e-6 * 2**timeout


def in_flight(peer, count, **attributes):
    conn = peer.as_responder(**attributes)
    conn.post(count=count)
    return conn, conn.take(range(count))


@case(
    "NACK-1",
    "NACK-6",
    "NACK-8",
    "TRIM-5",
    "REQ-10",
    each={reason.name.lower(): reason for reason in Reason if reason != Reason.UNEXP_EVENT},
)
def nack_brings_a_resend_on_another_path(peer, reason):
    conn = peer.as_responder()
    conn.post(300, imm=9)
    first, last = conn.take([0, 1])
    copies = [last]
    with peer.counting(rx_nacks=2, losses_nacked=2, tx_resends=2):
        for _ in range(2):
            peer.link.send(conn.nack(copies[-1], reason))
            copies += conn.take([1], rtx=1)
            expect_copy(copies[-1], last)
    assert len({copy.reflection() for copy in copies}) > 1
    conn.acknowledge(first, copies[-1])
    conn.qp.expect(sends=[Status.SUCCESS])


@case("NACK-1", "NACK-6")
def stale_nack_or_reserved_reason_is_ignored(peer):
    conn, (write,) = in_flight(peer, 1)
    with peer.counting(only=True, rx_bad_replies=4):
        peer.link.send(*(conn.nack(write, reason) for reason in (0x00, 0x03, 0x1A, 0xFF)))
        conn.expect_silence()
    peer.link.send(conn.nack(write))
    conn.take([0], rtx=1)
    peer.link.send(conn.nack(write))
    conn.expect_silence()


@case("NACK-1", "NACK-7", "ERR-7")
def unexpected_event_fails_the_qp_at_once(peer):
    conn, writes = in_flight(peer, 2)
    peer.link.send(conn.nack(writes[0], Reason.UNEXP_EVENT))
    conn.qp.expect(State.ERROR, sends=[Status.REM_OP, Status.FLUSHED])
    conn.expect_silence()


@case("NACK-6", "NACK-7", "TMR-5", "ERR-7")
def nacks_spend_the_retries_of_their_own_packet(peer):
    conn, writes = in_flight(peer, 3, linear=1, exponential=1)
    for _ in range(2):
        peer.link.send(*map(conn.nack, writes))
        writes = conn.take(range(3), rtx=1)
    with peer.counting(retries_exceeded=1):
        peer.link.send(conn.nack(writes[0]))
        conn.qp.expect(State.ERROR, sends=[Status.RETRY_EXC, Status.FLUSHED, Status.FLUSHED])
    conn.expect_silence()


@case("NACK-6", "TRIM-5")
def trims_spend_no_retry(peer):
    conn, (write,) = in_flight(peer, 1, linear=0, exponential=0)
    with peer.counting(rx_trim_nacks=2):
        for reason in TRIM_REASONS:
            peer.link.send(conn.nack(write, reason))
            (write,) = conn.take([0], rtx=1)
    conn.acknowledge(write)
    conn.qp.expect(sends=[Status.SUCCESS])


def unacknowledged(conn, writes):
    """Only a packet that is not known to have arrived is resent on a NACK."""
    conn.link.send(*map(conn.nack, writes))
    return sorted({conn.index(write.psn) for write in conn.drain()})


@case("REQ-9", "REQ-11", "SACK-6", each={"below_cack": -40, "at_cack": 0, "above_cack": 3})
def sack_acknowledges_by_cack_bitmap_and_trigger(peer, base):
    conn, writes = in_flight(peer, 8)
    conn.arrive(writes[0], writes[1], writes[4], writes[6])
    newer = conn.sack(writes[4], base, ack_psn_offset=1, ooo_count=3)
    older = conn.sack(writes[0], cack_psn=conn.psn(0), ack_psn_offset=0, bitmap=1, ooo_count=0)
    peer.link.send(newer, older)
    assert unacknowledged(conn, writes) == [3, 5, 7]


@case("REQ-9", "PRB-3")
def probe_reply_acknowledges_neither_its_id_nor_its_bth_psn(peer):
    conn, writes = in_flight(peer, 3)
    conn.arrive(writes[0])
    peer.link.send(conn.sack(writes[0], pr=1, ack_psn_offset=1, psn=conn.psn(2)))
    assert unacknowledged(conn, writes) == [1, 2]


@case("REQ-9", "ERR-8", "ERR-9")
def ghosts_and_the_naks_that_mrc_lacks_are_dropped(peer):
    conn, writes = in_flight(peer, 2)
    unsent = writes[1].but(psn=conn.psn(2))
    with peer.counting(only=True, rx_ghost_replies=6, rx_bad_replies=3):
        peer.link.send(
            conn.ack(psn=unsent.psn, msn=3),
            conn.ack(psn=unsent.psn, syndrome=Syndrome.REMOTE_ACCESS),
            conn.nack(unsent, Reason.UNEXP_EVENT),
            conn.sack(unsent),
            conn.sack(writes[0], bitmap=0b1011),
            conn.sack(writes[0], cack_psn=unsent.psn, ack_psn_offset=-2),
        )
        rnr, sequence_error, reserved = 0x2E, 0x60, 0x7F
        for syndrome in (rnr, sequence_error, reserved):
            peer.link.send(conn.ack(psn=conn.psn(1), syndrome=syndrome, msn=1))
        conn.expect_silence()
    conn.qp.expect(sends=[])
    assert unacknowledged(conn, writes) == [0, 1]


@case("SACK-9", "RSP-14")
def header_choices_of_other_responders_are_accepted(peer):
    conn, writes = in_flight(peer, 4)
    odd = {"reserved": True, "checksum": "right", "se": 1, "migreq": 1, "sport": 1, "dscp": 0}
    swapped = {"spdcid": conn.ids["dpdcid"], "dpdcid": conn.ids["spdcid"], "pkey": 0}
    with peer.counting(rx_sacks=3, rx_nacks=1, rx_acks=1):
        for mark, write in enumerate(writes[:3], 1):
            conn.arrive(write)
            fields = {"m": mark, "entropy": 0, "timestamp": 0xFFFF, "mpr": 0xFF}
            peer.link.send(conn.sack(write, **fields, **odd, **swapped))
        peer.link.send(conn.nack(writes[3], Reason.TRIMMED, vendor_info=0xFF, **odd, **swapped))
        conn.arrive(*conn.take([3], rtx=1))
        peer.link.send(conn.ack(**odd))
        conn.qp.expect(sends=[Status.SUCCESS] * 4)


def answer_probes_until_a_resend(conn):
    while not (resends := conn.drain()):
        conn.link.send(conn.sack(conn.await_probe()))
    return resends


def lose_one_of_three(peer, lost):
    """Returns once the target has resent it."""
    conn, writes = in_flight(peer, 3)
    arrived = writes[:lost] + writes[lost + 1 :]
    conn.arrive(*arrived)
    peer.link.send(conn.sack(arrived[-1]))
    earlier = [arrived[-1]]
    while not (resends := conn.drain()):
        earlier.append(conn.await_probe())
        peer.link.send(conn.sack(earlier[-1]))
    expect_copy(*resends, writes[lost])
    return conn, writes[lost], earlier


@case("REQ-12", "REQ-13", "PRB-1", each={"hole": 1, "tail": 2})
def loss_is_found_by_sacks_and_resent_once(peer, lost):
    with peer.counting(losses_inferred=1, tx_resends=1):
        conn, _, earlier = lose_one_of_three(peer, lost)
        # However late they come, answers to what left before the resend say nothing about it.
        conn.await_probe()
        for trigger in earlier:
            peer.link.send(conn.sack(trigger, sack_offset=-62), conn.sack(trigger))
        conn.expect_silence()
    assert len({probe.probe_id for probe in conn.probes}) == len(conn.probes)


@case("REQ-13")
def lost_resend_is_repeated_once_a_later_packet_has_arrived(peer):
    with peer.counting(losses_inferred=1, early_timeouts=1, tx_resends=2):
        conn, lost, _ = lose_one_of_three(peer, 1)
        expect_copy(*answer_probes_until_a_resend(conn), lost)


@case("REQ-10", "CC-3")
def only_a_timeout_sends_past_a_shut_window(peer):
    conn, writes = in_flight(peer, 12, timeout=19)
    conn.arrive(*writes[:8])
    peer.link.send(conn.sack(writes[7], rcv_cwnd_pen=127))
    conn.drain()
    peer.link.send(conn.nack(writes[10]))
    # The packet that was NACKed stays behind, and each timeout lets the oldest through.
    for _ in range(2):
        expect_copy(*conn.await_writes(1), writes[8])


NAKS = {
    "invalid_request": (Syndrome.INVALID_REQUEST, Status.REM_INV_REQ),
    "remote_access": (Syndrome.REMOTE_ACCESS, Status.REM_ACCESS),
    "remote_operation": (Syndrome.REMOTE_OPERATION, Status.REM_OP),
}


@case("ERR-1", "ERR-2", "ERR-3", "ERR-4", "ERR-5", "ERR-6", "REQ-8", each=NAKS)
def nak_fails_its_request_even_after_a_sack(peer, nak):
    syndrome, status = nak
    conn, writes = in_flight(peer, 3)
    conn.arrive(*writes)
    with peer.counting(rx_naks=1, qp_errors=1):
        peer.link.send(conn.sack(writes[2]), conn.ack(psn=conn.psn(1), msn=1, syndrome=syndrome))
        conn.qp.expect(State.ERROR, sends=[Status.SUCCESS, status, Status.FLUSHED])


@case("ERR-11")
def early_nak_completes_only_the_messages_that_it_counts(peer):
    conn, _ = in_flight(peer, 4)
    peer.link.send(conn.ack(psn=conn.psn(3), msn=1, syndrome=Syndrome.REMOTE_ACCESS))
    conn.qp.expect(State.ERROR, sends=[Status.SUCCESS, Status.REM_ACCESS, *[Status.FLUSHED] * 2])


# The timeout, the linear and exponential retries, and the wait after each send in timeouts.
# Were the seven linear waits to double, the QP would outlast the peer's patience.
SCHEDULES = {
    "none": (15, 0, 0, [1]),
    "linear": (17, 7, 0, [1] * 8),
    "exponential": (15, 0, 3, [1, 2, 4, 8]),
    "both": (16, 2, 2, [1, 1, 1, 2, 4]),
}


@case("TMR-1", "TMR-2", "TMR-3", "ERR-7", each=SCHEDULES)
def silence_is_retried_on_schedule_and_then_fails(peer, schedule):
    timeout, linear, exponential, waits = schedule
    conn = peer.as_responder(timeout=timeout, linear=linear, exponential=exponential)
    with peer.counting(timeouts=len(waits), retries_exceeded=1):
        start = time.monotonic()
        conn.post()
        first, *resends = conn.await_writes(len(waits))
        conn.qp.expect(State.ERROR, sends=[Status.RETRY_EXC])
    times = [resend.seen for resend in resends] + [time.monotonic()]
    conn.expect_silence()

    for resend in resends:
        expect_copy(resend, first)
    for seen, timeouts in zip(times, itertools.accumulate(waits), strict=True):
        assert seen - start >= timeouts * seconds(timeout), f"early after {timeouts} timeouts"


@case("TMR-4")
def resend_for_a_nack_restarts_the_timer(peer):
    conn = peer.as_responder(timeout=19)
    conn.post()
    (write,) = conn.await_writes(1)
    time.sleep(seconds(19) / 2)
    nacked = time.monotonic()
    # With rtx it is not stale, should a stall have let the timer fire already.
    peer.link.send(conn.nack(write, rtx=1))
    assert conn.drain()
    assert conn.await_writes(1)[0].seen - nacked >= seconds(19)


@case("TMR-6")
def lost_transport_ack_is_asked_for_again(peer):
    conn = peer.as_responder(linear=0, exponential=0)
    conn.post(300)
    writes = conn.take([0, 1])
    conn.arrive(*writes)
    peer.link.send(conn.sack(writes[1]))
    for _ in range(2):
        expect_copy(conn.await_reminder(), writes[0])
    peer.link.send(conn.ack())
    conn.expect_silence()
    conn.qp.expect(sends=[Status.SUCCESS])
    conn.expect_silence()


@case("TMR-6")
def qp_fails_if_a_sack_is_never_followed_by_an_ack(peer):
    conn, (write,) = in_flight(peer, 1, timeout=19, linear=0, exponential=0)
    conn.arrive(write)
    peer.link.send(conn.sack(write))
    conn.qp.expect(State.ERROR, sends=[Status.RETRY_EXC])
