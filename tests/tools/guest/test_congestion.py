# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The queues of tools/fabric, seen in the packets that reach b0. Run inside tools/vm."""

import contextlib
import dataclasses
import socket
import struct
import time

import pytest
from fabric_tool import PATIENCE, A, B, fabric, refusal, stats
from packets import ETH_P_IPV6, IPV6, ROUTING, UDP, ipv6

ECT0, CE = 2, 3
CONTROL, TRIMMED, TRIMMED_LASTHOP = 48, 49, 50
WRITE_ONLY, RC_WRITE_ONLY = 0xCA, 0x0A
EXTENSION_SEND_ONLY, EXTENSION_READ_RESPONSE_ONLY = 0xE4, 0xF0
SO_RCVBUFFORCE = 33
DATAGRAM, KEPT = 4140, 44


def packet(number, dscp=0, ecn=ECT0, opcode=WRITE_ONLY, size=DATAGRAM):
    """Its number is its flow label."""
    datagram = struct.pack("!4HB", 10000 + number, 4971, size, 0, opcode).ljust(size, b"\x5a")
    return ipv6(datagram, UDP, dscp << 2 | ecn, number)


@dataclasses.dataclass
class Arrival:
    data: bytes

    def __post_init__(self):
        word = int.from_bytes(self.data[:4])
        self.dscp, self.ecn, self.number = word >> 22 & 0x3F, word >> 20 & 3, word & 0xFFFFF


def deliver(packets, crawl="100kbit"):
    """Sends a burst into paths so slow that even an emulated sender fills them; drains them."""
    arrivals = []
    fabric(f"impair all --rate {crawl} --direction forward")
    with (
        socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap,
        socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_RAW) as sender,
    ):
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        tap.bind(("b0", ETH_P_IPV6))
        sender.bind((A, 0))
        for each in packets:
            sender.sendto(each, (B, 0))
        # Long enough for the sender's own link.
        time.sleep(0.1)
        fabric("impair all --rate 25mbit --direction forward")
        tap.settimeout(PATIENCE / 20)
        with contextlib.suppress(TimeoutError):
            while len(arrivals) < len(packets):
                if (data := tap.recv(1 << 16))[8:24] == packets[0][8:24]:
                    arrivals.append(Arrival(data))
    return arrivals


def marked(arrivals):
    return [each.number for each in arrivals if each.ecn == CE]


@pytest.mark.parametrize(
    ("arguments", "dscp"),
    [
        ("incast --trimmed-as plain", TRIMMED),
        ("planes4", TRIMMED_LASTHOP),
    ],
)
def test_a_full_queue_trims_and_loses_nothing(arguments, dscp):
    fabric(f"up {arguments} --congestion trim")
    arrivals = deliver([packet(number) for number in range(60)])
    assert sorted(each.number for each in arrivals) == list(range(60))

    whole = [each for each in arrivals if each.dscp == 0]
    trimmed = [each for each in arrivals if each.dscp == dscp]
    assert 10 <= len(whole) <= 20
    assert min(each.number for each in trimmed) >= 10
    assert all(each.data[40:] == packet(each.number)[40:] for each in whole)
    for each in trimmed:
        assert each.data[4:6] == KEPT.to_bytes(2)
        assert each.data[40:] == packet(each.number)[40 : 40 + KEPT]
    counted = stats()
    assert counted["trimmed"][0] == len(trimmed) == 60 - len(whole)
    assert counted["marked"][0] == len(marked(arrivals)) > 0
    # All of ours arrived, but a switch's own multicast listener reports may meet the full queue.
    assert counted["dropped"][0] <= 4
    assert arrivals[-1] in whole, "trimmed packets overtake the queue"


def test_each_of_four_paths_trims_at_its_own_depth():
    fabric("up spray4 --congestion trim")
    fabric("impair 4 --queue 200")
    arrivals = deliver([packet(number) for number in range(160)])
    *shallow, deep = stats()["trimmed"]
    assert min(shallow) > 0 == deep
    assert sum(shallow) == sum(each.dscp == TRIMMED for each in arrivals)
    assert len(arrivals) == 160

    fabric("repair 4")
    fabric("cut 1")
    arrivals = deliver([packet(number) for number in range(160)])
    counted = stats()
    assert counted["trimmed"][3] > 0
    assert counted["dropped"][0] >= 160 - len(arrivals) > 0


def test_only_mrc_is_trimmed_and_a_short_packet_stays_whole():
    fabric("up incast --congestion trim")
    others = [packet(number, opcode=RC_WRITE_ONLY) for number in range(40)]
    *arrivals, short = sorted(deliver([*others, packet(40, size=40)]), key=lambda each: each.number)
    assert {each.dscp for each in arrivals} == {0}
    # A switch's own multicast listener reports may meet the full queue too.
    assert 0 < 40 - len(arrivals) <= stats()["dropped"][0] <= 44 - len(arrivals)
    assert (short.dscp, short.data[40:]) == (TRIMMED_LASTHOP, packet(40, size=40)[40:])


def test_the_rc_extension_is_trimmed_too():
    fabric("up incast --congestion trim")
    opcodes = [EXTENSION_SEND_ONLY, EXTENSION_READ_RESPONSE_ONLY] * 20
    arrivals = deliver([packet(number, opcode=opcode) for number, opcode in enumerate(opcodes)])
    assert len(arrivals) == len(opcodes)
    trimmed = [each for each in arrivals if each.dscp == TRIMMED_LASTHOP]
    assert {opcodes[each.number] for each in trimmed} == set(opcodes)


def test_srv6_is_trimmed_behind_the_inner_headers():
    srhs = [b"", bytes([IPV6, 2, 4, 0]) + bytes(20)] * 15
    fabric("up incast --congestion trim")
    arrivals = deliver(
        [
            ipv6(srh + packet(number), ROUTING if srh else IPV6, ECT0, number)
            for number, srh in enumerate(srhs)
        ]
    )
    trimmed = [each for each in arrivals if each.dscp == TRIMMED_LASTHOP]
    assert (len(arrivals), [len(trimmed)]) == (30, stats()["trimmed"])
    assert {srhs[each.number] for each in trimmed} == set(srhs)
    for each in trimmed:
        srh = srhs[each.number]
        inner = ipv6(packet(each.number)[40 : 40 + KEPT], UDP, ECT0, each.number)
        assert each.data[40:] == srh + inner
        assert each.data[4:6] == len(srh + inner).to_bytes(2)


def test_marks_follow_the_depth_and_a_full_queue_drops():
    fabric("up incast --congestion mark")
    assert "bad --queue '2'" in refusal("impair 1 --queue 2")
    assert "--rate above 0" in refusal("impair 1 --rate 0bit")
    arrivals = deliver([packet(number) for number in range(80)])
    assert 48 <= len(arrivals) <= 60
    assert {len(each.data) for each in arrivals} == {40 + DATAGRAM}
    assert min(marked(arrivals)) >= 2
    assert set(marked(arrivals)) >= set(range(20, 48))
    counted = stats()
    assert counted["marked"][0] >= len(marked(arrivals))
    assert 80 - len(arrivals) <= counted["dropped"][0] <= 84 - len(arrivals)
    assert counted["trimmed"] == [0]


def test_control_overtakes_and_packets_without_ecn_wait_unmarked():
    fabric("up incast --congestion mark")
    data = [packet(number, ecn=0) for number in range(30)]
    arrivals = deliver([*data, packet(30, dscp=CONTROL, ecn=0, size=60)])
    numbers = [each.number for each in arrivals]
    assert sorted(numbers) == list(range(31))
    assert numbers.index(30) < 15
    assert (marked(arrivals), stats()["marked"]) == ([], [0])


def test_by_default_a_queue_only_drops():
    fabric("up incast")
    # netem fixes a packet's time of departure when it arrives.
    arrivals = deliver([packet(number) for number in range(200)], crawl="2mbit")
    assert {(each.dscp, each.ecn) for each in arrivals} == {(0, ECT0)}
    counted = stats()
    assert counted["dropped"][0] >= 200 - len(arrivals) > 0
    assert counted["marked"] == counted["trimmed"] == [0]


def test_bad_congestion_options_are_named():
    for line, complaint in {
        "up incast --congestion pause": "bad --congestion 'pause'",
        "up incast --congestion trim --trimmed-as 7": "bad --trimmed-as '7'",
        "up incast --trimmed-as plain": "needs --congestion trim",
        "up direct --congestion mark": "direct has no switch",
    }.items():
        assert complaint in refusal(line)
