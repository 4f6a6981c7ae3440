# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What a case consists of."""

import dataclasses
from collections.abc import Mapping
from typing import Literal

# As in the names of perftest's programs.
Operation = Literal["write", "send", "read", "atomic"]
Application = Literal["allreduce", "nvme"]
# What a case boots: one guest, one whose clock counts instructions, or two guests.
Guest = Literal["plain", "counting", "pair"]


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    title: str
    # mrc, rxe, siw or tcp.
    family: str
    # QPs or flows for each one of the load.
    connections: int = 1
    gso: bool = True
    crc: bool = False


# MRC as another checkout builds it.
BASELINE = "baseline"

PEERS = {
    peer.name: peer
    for peer in (
        Peer("mrc", "MRC", "mrc"),
        Peer("rxe-1", "rxe", "rxe"),
        Peer("rxe-16", "rxe, 16 QPs", "rxe", connections=16),
        Peer("siw-crc", "siw, CRC on", "siw", crc=True),
        Peer("siw-no-crc", "siw, CRC off", "siw"),
        Peer("siw-crc-no-gso", "siw, CRC on, no GSO", "siw", crc=True),
        Peer("tcp-1", "TCP", "tcp"),
        Peer("tcp-16", "TCP, 16 flows", "tcp", connections=16),
        Peer("tcp-no-gso", "TCP, no GSO", "tcp", gso=False),
        Peer(BASELINE, "MRC, baseline", "mrc"),
    )
}


@dataclasses.dataclass(frozen=True)
class Neighbour:
    """Another process on the sending device, with one QP."""

    size: int
    # It waits for each write before it posts the next. Otherwise it keeps its QP busy.
    serial: bool = False


@dataclasses.dataclass(frozen=True)
class Load:
    size: int = 65536
    connections: int = 1
    senders: int = 1
    path_mtu: int = 4096
    both_ways: bool = False
    ping_pong: bool = False
    # Messages for each second asked for, where a timed window would hold too few completions.
    counted: int = 0
    neighbour: Neighbour | None = None
    operation: Operation = "write"
    # Makes the load in place of perftest.
    application: Application | None = None


@dataclasses.dataclass(frozen=True)
class Target:
    """Bounds a figure of MRC's, or its ratio to that figure of another peer or case."""

    figure: str
    at_least: float | None = None
    at_most: float | None = None
    peer: str = ""
    case: str = ""
    # A goal's distance is reported, and missing it fails nothing.
    goal: bool = False
    # Takes each side's highest round in place of its median.
    worst: bool = False


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    title: str
    # The arguments of tools/fabric up. A pair has none.
    up: str
    # For each peer, the settings that it may choose from.
    settings: Mapping[str, tuple[str, ...]]
    targets: tuple[Target, ...] = ()
    load: Load = Load()
    # Mb/s of payload; None where the CPU is the limit.
    ceiling: float | None = None
    impair: str = ""
    # Commands of tools/fabric for each sample: before it, once data flows, and after it.
    before: str = ""
    midway: str = ""
    after: str = ""
    # A path to cut once data flows, and to repair after the window while data still flows.
    dead_path: int = 0
    # Cuts, for the window, the path that the peer has used most.
    cut_busiest: bool = False
    # Bursts are cut into packets before the veth, as they are for a NIC.
    segmented: bool = False
    guest: Guest = "plain"
    seconds: float = 4
    warm_up: float = 1
