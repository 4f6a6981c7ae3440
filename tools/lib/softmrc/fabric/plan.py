# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""All that `up` will ask of the kernel, gathered so that few processes do it."""

import os

from . import FabricError, shaping
from .record import Fabric, Lane
from .system import Batches, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# A netdev: its namespace, its name and its MAC address.
End = tuple[str, str, str]

# Above the indices that the kernel hands out.
_FIRST_INDEX = 1 << 20


def hashing(policy: str, seed: int) -> dict[str, str]:
    """The sysctls of a switch. Those that shared a seed would all make the same choice."""
    return {
        "ipv6/fib_multipath_hash_policy": policy,
        "ipv6/fib_multipath_hash_fields": "0x3f",  # For policy 3: the flow label and the ports.
        "ipv4/fib_multipath_hash_seed": str(seed),
    }


class Plan:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.namespaces: list[str] = []
        # Commands of ip that make netdevs: here, and then in other namespaces.
        self.netdevs: list[str] = []
        self.stacked = Batches()
        self.sysctls: dict[str, dict[str, str]] = {}
        self.batches = Batches()
        # Called before anything is built, for a plan that changes the caller's namespace.
        self.refuse_clashes: Callable[[], None] = lambda: None
        self._trimmers: set[tuple[str, str]] = set()

    def ip(self, namespace: str, *lines: str) -> None:
        self.batches.add("ip", namespace, *lines)

    def sysctl(self, namespace: str, values: dict[str, str]) -> None:
        self.sysctls.setdefault(namespace, {}).update(values)

    def undo(self, tool: str, *lines: str) -> None:
        self.fabric.removal.setdefault(tool, []).extend(lines)

    def add_switch(self, name: str) -> None:
        self.namespaces.append(name)
        self.sysctl(name, {"ipv6/conf/all/forwarding": "1"})

    def add_veth(self, one: End, other: End) -> None:
        """The kernel takes up to a second to notice the carrier of a veth whose peer has the same
        index, as it may in another namespace. So one end gets an index that is ours alone."""
        if other[0] and not one[0]:
            one, other = other, one
        first, second = (
            f"name {name}{f' netns {namespace}' * bool(namespace)} address {mac}"
            f" mtu {self.fabric.mtu}"
            for namespace, name, mac in (one, other)
        )
        index = f" index {_FIRST_INDEX + len(self.netdevs)}" if one[0] != other[0] else ""
        self.netdevs.append(f"link add {first}{index} type veth peer {second}")

    def add_lane(self, lane: Lane, shaped: bool, ipv4: bool = False) -> None:
        """Its netdev is planned, and it has its settings and its queue."""
        self.fabric.lanes.append(lane)
        lane.settings = lane.built
        if lane.queue:
            lane.queue.block = len(self.fabric.lanes)
            self._add_detour(lane)
            if lane.queue.trims:
                self._add_trimmer(lane.namespace, lane.queue.trims)
            shaping.plan_queue(self.batches, lane, lane.queue, self.fabric.mtu, ipv4)
        if shaped or lane.queue:
            shaping.plan_settings(self.batches, lane, lane.built, self.fabric.mtu)

    def _add_detour(self, lane: Lane) -> None:
        waiting, wire = f"{lane.netdev}-q", f"{lane.netdev}-w"
        self.add_veth(
            (lane.namespace, waiting, "02:00:00:04:00:01"),
            (lane.namespace, wire, "02:00:00:04:00:02"),
        )
        for end in (waiting, wire):
            # Trims are counted on this pair, so it must send nothing of its own.
            self.sysctl(lane.namespace, {f"ipv6/conf/{end}/disable_ipv6": "1"})
            self.ip(lane.namespace, f"link set dev {end} up")

    def _add_trimmer(self, namespace: str, kind: str) -> None:
        if not os.path.exists(shaping.TRIM_PROGRAM):
            raise FabricError(
                "the trimming switch is not built; run tools/dev setup, then make clean userspace"
            )
        if (namespace, kind) not in self._trimmers:
            self._trimmers.add((namespace, kind))
            shaping.plan_trim_action(self.batches, namespace, kind)

    def carry_out(self) -> None:
        first = Batches()
        first.add("ip", "", *(f"netns add {name}" for name in self.namespaces), *self.netdevs)
        first.run()
        self.stacked.run()
        for path, value in self.sysctls.pop("", {}).items():
            write(f"/proc/sys/net/{path}", value)
        if self.sysctls:
            from .namespaces import set_sysctls

            set_sysctls(self.sysctls)
        self.batches.run()
