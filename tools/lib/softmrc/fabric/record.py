# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What the commands need to know of the fabric that is up, however it was built."""

from __future__ import annotations

import marshal
import os

from . import STATE_DIR, FabricError
from .system import need_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RECORD = f"{STATE_DIR}/record"


class Host:
    def __init__(self, name: str, namespace: str, management: str) -> None:
        self.name = name
        # Empty for the caller's.
        self.namespace = namespace
        # An IPv4 address that no impairment reaches, for handshakes and launchers.
        self.management = management
        # The address of each netdev.
        self.ports: dict[str, str] = {}


class Queue:
    """An output queue that marks, trims or has priorities. Depths are in frames."""

    def __init__(self, frame: int, marks: tuple[int, int] | None, trims: str, priority: bool):
        self.frame = frame
        # The chance of a mark rises from the first depth to the second.
        self.marks = marks
        # "plain" or "last-hop"; empty if it drops.
        self.trims = trims
        # Whether replies overtake data, as trimmed packets always do.
        self.priority = priority
        # Whether a frame that finds it empty also takes its time on the wire, as in the simulator.
        self.stores_frames = False
        # The number of its tc filter block.
        self.block = 0


class Lane:
    """One direction of a link, which is shaped and counted where it leaves a netdev."""

    def __init__(self, link: str, direction: str, namespace: str, netdev: str) -> None:
        self.link = link
        self.direction = direction
        self.namespace = namespace
        self.netdev = netdev
        # As tc takes them: after up, and now.
        self.built: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self.queue: Queue | None = None
        # Whether netem is there.
        self.is_shaped = False
        # Whether its host still sends bursts, which netem would take for one packet.
        self.has_bursts = False


class Plug:
    """The switch's end of a host's link. The host has carrier while that is up."""

    def __init__(self, link: str, side: str, namespace: str, netdev: str, setup: list[str]):
        self.link = link
        self.side = side
        self.namespace = namespace
        self.netdev = netdev
        # Commands of ip for all that the netdev loses when it goes down.
        self.setup = setup
        self.is_pulled = False


class Fabric:
    def __init__(self, name: str, mtu: int) -> None:
        self.name = name
        self.mtu = mtu
        self.hosts: list[Host] = []
        self.lanes: list[Lane] = []
        self.plugs: list[Plug] = []
        # Whether a host's netdevs are the ports of one MRC device.
        self.has_planes = False
        # From mrc-sim --describe. A named fabric has none.
        self.scenario: dict[str, Any] = {}
        self.hash_policy = ""
        # The links that source routes avoid.
        self.denied: list[str] = []
        # The namespace of each RDMA device.
        self.devices: dict[str, str] = {}
        # For each tool, the commands that undo up.
        self.removal: dict[str, list[str]] = {}

    def save(self) -> None:
        with open(f"{_RECORD}.new", "wb") as file:
            file.write(marshal.dumps(_flatten(self)))
        os.replace(f"{_RECORD}.new", _RECORD)


_CLASSES = {each.__name__: each for each in (Host, Queue, Lane, Plug, Fabric)}
_NESTED = ("hosts", "lanes", "plugs", "queue")


def _flatten(value: Any) -> Any:
    if value is None or isinstance(value, list):
        return value and [_flatten(each) for each in value]
    nested = {name: _flatten(getattr(value, name)) for name in _NESTED if hasattr(value, name)}
    return type(value).__name__, vars(value) | nested


def _restore(value: Any) -> Any:
    if value is None or isinstance(value, list):
        return value and [_restore(each) for each in value]
    kind, members = value
    made: object = object.__new__(_CLASSES[kind])
    vars(made).update(members)
    vars(made).update({name: _restore(members[name]) for name in _NESTED if name in members})
    return made


def load(to_change: bool = False) -> Fabric:
    """Commands that change the record take turns, each until it exits."""
    need_root()
    try:
        if to_change:
            os.lockf(os.open(f"{STATE_DIR}/lock", os.O_CREAT | os.O_WRONLY), os.F_LOCK, 0)
        with open(_RECORD, "rb") as file:
            fabric: Fabric = _restore(marshal.loads(file.read()))
    except FileNotFoundError:
        raise FabricError("no fabric is up; try: tools/fabric up spray4") from None
    return fabric


def select_links(pattern: str, names: list[str], noun: str = "link") -> list[str]:
    """A name, a pattern of the shell, or all."""
    names = list(dict.fromkeys(names))
    if pattern == "all":
        return names
    if pattern in names:
        return [pattern]
    import fnmatch

    if chosen := fnmatch.filter(names, pattern):
        return chosen
    shown = " ".join(names) if len(names) <= 8 else f"{names[0]} ... {names[-1]}"
    raise FabricError(f"bad {noun} {pattern!r}; use all, or one of: {shown}")


def select_lanes(fabric: Fabric, pattern: str) -> list[Lane]:
    noun = "link" if fabric.scenario else "path"
    links = set(select_links(pattern, [lane.link for lane in fabric.lanes], noun))
    return [lane for lane in fabric.lanes if lane.link in links]
