# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The state that each mechanism needs in hardware, by our count of its fields."""

import dataclasses
from collections.abc import Iterable

# Of the benchmark's fabric. The window is the largest that NSCC allows there, in packets.
WINDOW = 42
_LEAVES = 4
_LINK_ROUND_TRIP = 25_000 + 2 * 4194
_FLOWS_PER_PORT = 1024


@dataclasses.dataclass(frozen=True)
class Part:
    fields: str
    fixed: int
    bits_per_packet: int = 0  # of the window

    def size(self, window: int = WINDOW) -> int:
        return self.fixed + -(-self.bits_per_packet * window // 8)


# Both ends of a connection, without the addresses, keys and queues that every design has.
IN_NIC = {
    "Go-back-N": Part("Three PSNs, a message count, a timer and a retry count", 21),
    "Selective repeat": Part(
        "Those, two more PSNs, and a bitmap of two windows at each end", 29, 4
    ),
    "Idempotent": Part("Two PSNs, a timer, a retry count and one such bitmap", 13, 2),
    "Send times": Part("Two RTTs, and 2 bytes for each packet of a window, to tell loss", 8, 16),
    "One path": Part("An entropy", 2),
    "REPS": Part("Eight entropies, their cursors, and when to thaw", 25),
    "EV states": Part("2 bits for each of 256 EVs", 64),
    "ECN bitmap": Part("A bit for each of 256 entropies, a cursor and one entropy", 35),
    "SRD's paths": Part("64 entropies, a cursor and a mean RTT", 133),
    "ACK clock": Part("The highest PSN acknowledged, and a timer", 8),
    "NSCC": Part("A window, the flight, two delays, seven byte counts, three times, flags", 57),
    "RCCC": Part("Three byte counts, and at the receiver two and a list link", 24),
    "DCQCN": Part("Two rates, alpha, a byte count, two stages and three timers", 28),
    "Delay window": Part("A window, the flight, an RTT and two times", 20),
    "SRD's rate": Part("A rate, the flight, four counts and two times", 32),
    "ECN window": Part("A window and the flight", 8),
}

# One port of a leaf.
IN_SWITCH = {
    "Flowlet table": Part("1,024 entries of a port and an age", 2 * _FLOWS_PER_PORT),
    "Queue depths": Part("The port's depth, where the forwarding logic can read it", 2),
    "DRILL": Part("That, and the best port of last time", 3),
    "CONGA": Part("A rate estimator, and two loads for each of 4 leaves", 4 + 2 * _LEAVES),
    "ConWeave": Part(
        "1,024 flows of 16 bytes, and a time for each leaf", 16 * _FLOWS_PER_PORT + 2 * _LEAVES
    ),
    "Reorder queue": Part("One flow's packets for a base RTT", 28 * 4194),
    "CSIG": Part("A table of 32 delays", 64),
    "PFC": Part("A count, and headroom for the link's round trip", 4 + _LINK_ROUND_TRIP),
    "Credits": Part("Four counts", 16),
    "Link retry": Part("Three numbers, and frames for the link's round trip", 9 + _LINK_ROUND_TRIP),
}


def total(parts: dict[str, Part], names: Iterable[str], window: int = WINDOW) -> int:
    return sum(parts[name].size(window) for name in names)
