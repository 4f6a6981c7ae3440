# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The cases, their targets, and the settings that each peer may choose from."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from .. import ToolError
from .model import Application, Case, Load, Neighbour, Operation, Target

Settings = Mapping[str, tuple[str, ...]]

# A 25 Mbit path carries 4096 bytes of payload in each frame of 4194.
PATH_CEILING = 25 * 4096 / 4194

_MRC_ALONE: Settings = {"mrc": ("-t 16",)}
# rxe has no congestion control. Behind deep queues it needs a long timeout.
_CLEAN: Settings = {
    **_MRC_ALONE,
    "rxe-1": ("-t 16",),
    "rxe-16": ("-t 2 -u 18",),
    "tcp-1": ("-C cubic",),
    "tcp-16": ("-C cubic",),
}
# It resends everything after a loss, so it then does best with little in flight.
_LOSSY: Settings = {
    **_CLEAN,
    "rxe-1": ("-t 2 -u 14", "-t 1 -u 13"),
    "rxe-16": ("-t 1 -u 16", "-t 1 -u 14"),
}
_RANDOM_LOSS: Settings = {**_LOSSY, "tcp-1": ("-C bbr",), "tcp-16": ("-C bbr",)}
_SLOW: Settings = {**_CLEAN, "rxe-16": ("-t 1 -u 18",)}
_DCTCP: Settings = {"tcp-1": ("-C dctcp",), "tcp-16": ("-C dctcp",)}


def _shaped(
    name: str, title: str, up: str, percent: float, *targets: Target, paths: float = 4, **rest: Any
) -> Case:
    share = Target("percent_of_ceiling", at_least=percent)
    rest.setdefault("settings", _CLEAN)
    return Case(name, title, up, targets=(share, *targets), ceiling=paths * PATH_CEILING, **rest)


def _lossy(name: str, loss: int, percent: float, *targets: Target) -> Case:
    title, impair = f"spray4, {loss} % loss", f"all --loss {loss}"
    return _shaped(name, title, "spray4", percent, *targets, impair=impair, settings=_RANDOM_LOSS)


def _incast(name: str, title: str, congestion: str, tcp: Settings) -> Case:
    fair = Target("jain", at_least=0.95)
    # The queue holds less than one message of each sender, so only one at a time is of use.
    settings: Settings = {**_LOSSY, "rxe-1": ("-t 1 -u 14",), "rxe-16": ("-t 1 -u 18",), **tcp}
    up = f"incast --congestion {congestion}"
    return _shaped(name, title, up, 90, fair, load=Load(senders=8), settings=settings)


_MULTIPATH = [
    _shaped("spray4", "spray4", "spray4", 95),
    _lossy("loss", 1, 92, Target("resends_per_loss", at_most=2)),
    _lossy("loss5", 5, 80),
    _shaped(
        *("dead", "spray4, one path dead", "spray4", 90, Target("recovery_s", at_most=2)),
        paths=3,
        dead_path=3,
    ),
    _shaped("shallow4", "shallow4", "shallow4", 90, settings=_LOSSY),
    _shaped("skew4", "skew4", "skew4", 90, Target("needless_percent", at_most=1)),
    _shaped("slow4", "slow4", "slow4", 90, paths=3.2, settings=_SLOW),
    _shaped(
        *("slow4-ecn", "slow4 with ECN", "slow4 --congestion mark", 90),
        paths=3.2,
        settings={**_SLOW, **_DCTCP},
    ),
    _incast("incast-trim", "incast with trimming", "trim", _DCTCP),
    _incast("incast-ecn", "incast with ECN", "mark", _DCTCP),
    _incast("incast-drop", "incast with neither", "drop", {}),
]


# perftest's regions have relaxed ordering unless it is told otherwise.
_IN_ORDER = "-t 16 --disable_pcie_relaxed"


def _ordered(up: str, loss: int, percent: float) -> Case:
    name = f"ordered-{up}" + ("-loss" if loss else "")
    title = f"{up}, ordered region" + (f", {loss} % loss" if loss else "")
    impair = f"all --loss {loss}" if loss else ""
    return _shaped(name, title, up, percent, impair=impair, settings={"mrc": (_IN_ORDER,)})


_ORDERED = [
    _ordered(up, loss, percent)
    for up in ("spray4", "skew4")
    for loss, percent in ((0, 90), (1, 85))
]


def _hashed(what: str, option: str, value: int) -> Case:
    even = Target("least_path_percent", at_least=20), Target("most_path_percent", at_most=30)
    up = f"spray4 {option} {value}"
    return _shaped(f"{what}{value}", f"spray4, {what} {value}", up, 90, *even, settings=_MRC_ALONE)


def _planes(name: str, title: str, **rest: Any) -> Case:
    return _shaped(name, title, "planes4", 90, settings=_MRC_ALONE, **rest)


def _plane_cut(name: str, title: str, how: str) -> Case:
    return _planes(name, title, paths=3, midway=f"cut 3 {how}", after="repair 3")


_PLANES = [
    _planes("planes4", "planes4"),
    _plane_cut("plane-cut-a", "planes4, cut at A", "--carrier a"),
    _plane_cut("plane-cut-b", "planes4, cut at B", "--carrier b"),
    _plane_cut("plane-silent", "planes4, silent cut", ""),
    _planes("plane-back", "planes4, plane returns", before="cut 3 --carrier b", midway="repair 3"),
]


def _size_name(size: int) -> str:
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def _rdma(shared: str, *others: str) -> Settings:
    """MRC has only the shared options. siw may also make its frames as large as GSO allows."""
    siw = (f"{shared} try_gso=1", *((shared,) if others else ()))
    return {"mrc": (shared,), "rxe-1": (shared, *others), "siw-crc": siw, "siw-no-crc": siw}


def _direct(name: str, title: str, load: Load, settings: Settings, *targets: Target) -> Case:
    # A path MTU means nothing to TCP and siw, so the link is one on which RoCE would have it.
    up = "direct --ipv4" + (" --mtu 1500" if load.path_mtu == 1024 else "")
    seconds = 2 if targets else 0.5
    return Case(name, title, up, settings, targets, load, seconds=seconds, warm_up=0.3)


def _times_rxe(factor: float) -> Target:
    return Target("mbit", at_least=factor, peer="rxe-1")


_BESIDE_RXE: Settings = {"mrc": ("-t 16",), "rxe-1": ("-t 16", "-t 128")}
_BULK: Settings = {
    **_rdma("-t 16", "-t 128"),
    **dict.fromkeys(("siw-crc", "siw-no-crc"), ("-t 16 try_gso=1",)),
    "siw-crc-no-gso": ("-t 16",),
    **dict.fromkeys(("tcp-1", "tcp-no-gso"), ("", "-Z")),
}
_BULK_TARGETS = (
    Target("mbit", at_least=1, peer="siw-crc"),
    Target("mbit", at_least=1, peer="siw-crc-no-gso"),
    Target("mbit", at_least=1, peer="tcp-no-gso"),
    Target("mbit", at_least=1, peer="tcp-1", goal=True),
)
_HEADLINE = [
    _direct(
        *("mtu4096", "64 KiB writes, MTU 4096", Load(), _BULK, _times_rxe(4), *_BULK_TARGETS),
        Target("busy_ns_per_byte", at_most=0.5, peer="rxe-1"),
        Target("kernel_ns_per_byte", at_most=0.5, peer="rxe-1"),
    ),
    _direct(
        *("mtu1024", "64 KiB writes, MTU 1024", Load(path_mtu=1024), _BULK),
        *(_times_rxe(6), *_BULK_TARGETS),
    ),
    _direct(
        *("messages", "64 B writes", Load(size=64)),
        {**_rdma("-t 128", "-t 16"), "tcp-1": ("",)},
        Target("messages_per_s", at_least=2, peer="rxe-1"),
    ),
    _direct(
        *("latency", "8 B latency", Load(size=8, ping_pong=True, counted=1000)),
        {**_rdma(""), "tcp-1": ("",)},
        Target("median_us", at_most=0.5, peer="rxe-1"),
        Target("p99_us", at_most=0.5, peer="rxe-1"),
    ),
]


def _segmented(mtu: int, factor: float) -> Case:
    name, title = f"segmented{mtu}", f"64 KiB writes, MTU {mtu}, segmented"
    case = _direct(name, title, Load(path_mtu=mtu), _BESIDE_RXE, _times_rxe(factor))
    return dataclasses.replace(case, segmented=True)


def _instructions(mtu: int, fewer: float, goal: float) -> Case:
    case = _direct(
        *(f"instructions{mtu}", f"64 KiB writes, MTU {mtu}", Load(path_mtu=mtu, counted=400)),
        {"mrc": ("",), "rxe-1": ("",)},
        Target("instructions_per_packet", at_most=1 / fewer, peer="rxe-1"),
        Target("instructions_per_packet", at_most=1 / goal, peer="rxe-1", goal=True),
    )
    return dataclasses.replace(case, guest="counting", seconds=1)


_PAIR = Case(
    *("pair-writes", "64 KiB writes, two guests", ""),
    settings={**_BESIDE_RXE, "tcp-1": ("",)},
    targets=(_times_rxe(2),),
    guest="pair",
    seconds=2,
)


def _sized(size: int, depth: int, counted: int = 0) -> Case:
    name = _size_name(size)
    # iperf3 writes at most 1 MiB at a time.
    settings = {**_rdma(f"-t {depth}"), **({"tcp-1": ("",)} if size <= 1 << 20 else {})}
    load = Load(size=size, counted=counted)
    return _direct(f"size-{name.replace(' ', '')}", f"{name} writes", load, settings)


def _latency(size: int, counted: int) -> Case:
    name = _size_name(size)
    load = Load(size=size, ping_pong=True, counted=counted)
    return _direct(f"latency-{name.replace(' ', '')}", f"{name} latency", load, _rdma(""))


def _many(qps: int, *targets: Target) -> Case:
    # perftest fills a buffer for each QP, a byte at a time, so larger messages take long to start.
    load = Load(size=16384, connections=qps, counted=5120)
    settings = _rdma(f"-t {max(1, 64 // qps)} -u 20")
    title = f"{qps:,} QP{'s' * (qps > 1)}, 16 KiB writes"
    return dataclasses.replace(_direct(f"qps-{qps}", title, load, settings, *targets), seconds=1)


_BOTH_WAYS = _direct(
    *("both-ways", "64 KiB writes, both ways", Load(both_ways=True)),
    {**_rdma("-t 16"), "tcp-1": ("",), "tcp-no-gso": ("",)},
)

_ORDERED_DIRECT = _direct(
    *("ordered-direct", "64 KiB writes, ordered region", Load()),
    {"mrc": (_IN_ORDER,), "rxe-1": (_IN_ORDER,)},
)


def _beside_crowd(name: str, title: str, neighbour: Neighbour, *targets: Target) -> Case:
    load = Load(connections=256, neighbour=neighbour)
    case = _direct(name, f"{title} beside 256 QPs", load, {"mrc": ("",), "rxe-1": ("",)}, *targets)
    return dataclasses.replace(case, seconds=4, warm_up=1)


# A long wait that comes in only some rounds leaves no trace in the median of the rounds.
_NO_SLOWER = [
    Target(figure, at_most=1, peer="rxe-1", worst=worst)
    for worst in (False, True)
    for figure in ("median_us", "mean_us")
]
_FAIRNESS = [
    _beside_crowd("small-writes", "64 B writes", Neighbour(64, serial=True), *_NO_SLOWER),
    _beside_crowd("shares", "One busy QP", Neighbour(65536)),
]


def _sprayed(operation: Operation) -> list[Case]:
    def case(name: str, title: str, up: str, percent: float, peers: Settings, **rest: Any) -> Case:
        name, title = f"{operation}-{name}", f"{title}, {operation.capitalize()}s"
        settings = {peer: peers[peer] for peer in ("mrc", "rxe-1")}
        load = Load(operation=operation)
        return _shaped(name, title, up, percent, load=load, settings=settings, **rest)

    return [
        case("spray4", "spray4", "spray4", 90, _CLEAN),
        case("skew4", "skew4", "skew4", 90, _CLEAN),
        case("loss", "spray4, 1 % loss", "spray4", 85, _LOSSY, impair="all --loss 1"),
        case("dead", "spray4, one path dead", "spray4", 85, _CLEAN, paths=3, dead_path=3),
    ]


def _rc_rate(operation: Operation) -> Case:
    return _direct(
        *(f"{operation}-direct", f"64 KiB {operation.capitalize()}s", Load(operation=operation)),
        _BESIDE_RXE,
        _times_rxe(3),
    )


def _rc_latency(operation: Operation) -> Case:
    load = Load(size=8, ping_pong=True, counted=1000, operation=operation)
    return _direct(
        *(f"{operation}-latency", f"8 B {operation.capitalize()} latency", load),
        {"mrc": ("",), "rxe-1": ("",)},
        Target("median_us", at_most=0.5, peer="rxe-1"),
    )


_RC_DIRECT = [
    *(_rc_rate("send"), _rc_rate("read")),
    *(_rc_latency("send"), _rc_latency("read"), _rc_latency("atomic")),
]


def _application(name: Application, title: str, rxe: tuple[str, ...]) -> list[Case]:
    def case(suffix: str, state: str, target: Target, paths: int = 4, **rest: Any) -> Case:
        return Case(
            *(f"{name}-{suffix}", f"{title}, {state}", "spray4 --ipv4"),
            settings={"mrc": ("",), "rxe-1": rxe},
            targets=(target,),
            load=Load(size=1 << 20, application=name),
            ceiling=paths * PATH_CEILING,
            **rest,
        )

    thrice = Target("mbit", at_least=3, peer="rxe-1")
    # To survive is to go on with more than any one path could carry.
    survives = Target("mbit", at_least=25)
    return [
        case("spray4", "spray4", thrice),
        case("loss", "1 % loss", thrice, impair="all --loss 1"),
        case("cut", "busiest path cut", survives, paths=3, cut_busiest=True),
    ]


# By default UCX has a timeout of a second, and asks for more at once than one path's queue holds.
_GENTLE_UCX = "UCX_RC_TIMEOUT=60ms UCX_RC_MAX_GET_ZCOPY=128k UCX_RC_TX_NUM_GET_BYTES=256k"
_ALLREDUCE = _application("allreduce", "MPI all-reduce", ("", _GENTLE_UCX))
_NVME = _application("nvme", "NVMe reads", ("",))

GROUPS = {
    "multipath": _MULTIPATH,
    "ordered": [*_ORDERED, _ORDERED_DIRECT],
    "seeds": [_hashed("seed", "--seed", seed) for seed in (1, 2, 3)],
    "policies": [_hashed("policy", "--hash-policy", policy) for policy in (0, 1, 3)],
    "planes": _PLANES,
    "headline": _HEADLINE,
    "segmented": [_segmented(4096, 3.5), _segmented(1024, 5)],
    "sizes": [_sized(8, 128), _sized(4096, 128), _sized(1 << 20, 4, 64), _sized(8 << 20, 2, 10)],
    "latencies": [_latency(4096, 1000)],
    "qps": [
        *(_many(1), _many(32)),
        _many(1024, Target("mbit", at_least=0.85, case="qps-1"), _times_rxe(1.5)),
    ],
    "both-ways": [_BOTH_WAYS],
    "fairness": _FAIRNESS,
    "send": _sprayed("send"),
    "read": _sprayed("read"),
    "rc-direct": _RC_DIRECT,
    "allreduce": _ALLREDUCE,
    "nvme": _NVME,
    "instructions": [_instructions(4096, 2, 3), _instructions(1024, 3, 6)],
    "pair": [_PAIR],
}
CASES = {case.name: case for group in GROUPS.values() for case in group}
GROUPS["incast"] = [case for case in _MULTIPATH if case.load.senders > 1]
GROUPS["direct"] = [case for case in CASES.values() if not case.ceiling and case.guest == "plain"]


def select(names: Iterable[str]) -> list[Case]:
    """Takes names of cases and groups. Cases on one fabric come out together."""
    chosen: dict[str, Case] = {}
    for name in names:
        if name not in GROUPS and name not in CASES:
            raise ToolError(f"no case or group '{name}'; see tools/dev bench --list")
        chosen |= {case.name: case for case in GROUPS.get(name) or [CASES[name]]}
    fabrics = [case.up for case in chosen.values()]
    return sorted(chosen.values(), key=lambda case: fabrics.index(case.up))
