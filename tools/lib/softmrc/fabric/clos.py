# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The nodes and links of a scenario's fabric: their names, addresses and uSIDs, and its routes."""

from __future__ import annotations

from . import FabricError
from .scenario import Scenario

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scenario import Place

# A node of one plane: its kind, and its number among all of that kind there. Spines count through
# the pods, and cores through the spines of a pod.
Node = tuple[str, int]
# A link and its direction, up or down.
LaneName = tuple[str, str]

KINDS = ("host", "leaf", "spine", "core")
HOST_PREFIX = "fd00::/16"
BLOCK = "fc00:0"
# The planes are not joined, so all use the same uSIDs.
_USIDS = {
    "leaf": range(0x1000, 0x2000),
    "spine": range(0x2000, 0x3000),
    "core": range(0x3000, 0x8000),
    "host": range(0x8000, 0x10000),
}


class Clos:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.counts = {
            "host": scenario.hosts,
            "leaf": scenario.leaves,
            "spine": scenario.pods * scenario.spines,
            "core": scenario.spines * scenario.cores,
        }

    def nodes(self, kind: str) -> list[Node]:
        return [(kind, number) for number in range(self.counts[kind])]

    def leaf_of(self, host: int) -> int:
        return host // self.scenario.hosts_per_leaf

    def pod_of(self, leaf: int) -> int:
        return leaf // self.scenario.leaves_per_pod

    def above(self, node: Node) -> list[Node]:
        kind, number = node
        spines, cores = self.scenario.spines, self.scenario.cores
        if kind == "host":
            return [("leaf", self.leaf_of(number))]
        if kind == "leaf":
            return [("spine", self.pod_of(number) * spines + each) for each in range(spines)]
        if kind == "spine":
            return [("core", number % spines * cores + each) for each in range(cores)]
        return []

    def links(self) -> list[tuple[int, Node, Node]]:
        """Each has its plane, its lower end and its upper end."""
        return [
            (plane, lower, upper)
            for plane in range(self.scenario.planes)
            for kind in KINDS
            for lower in self.nodes(kind)
            for upper in self.above(lower)
        ]

    def selectors(self, plane: int, lower: Node, upper: Node) -> dict[str, int]:
        """The numbers by which a scenario's rules choose this link."""
        kind, number = lower
        spines, cores = self.scenario.spines, self.scenario.cores
        if kind == "spine":
            pod, spine = divmod(number, spines)
            return {"plane": plane, "pod": pod, "spine": spine, "core": upper[1] % cores}
        leaf = upper[1] if kind == "host" else number
        own = {"host": number} if kind == "host" else {"spine": upper[1] % spines}
        return {"plane": plane, "pod": self.pod_of(leaf), "leaf": leaf, **own}

    def place(self, plane: int, source: Node, target: Node) -> Place:
        lower, upper, direction = _ordered(source, target)
        tier = "host" if lower[0] == "host" else upper[0]
        return {"tier": tier, "direction": direction, **self.selectors(plane, lower, upper)}

    def lane_name(self, plane: int, source: Node, target: Node) -> LaneName:
        """A link is named by the fewest selectors that choose it."""
        lower, upper, direction = _ordered(source, target)
        keys = {"host": ["host"], "leaf": ["leaf", "spine"], "spine": ["pod", "spine", "core"]}
        numbers = self.selectors(plane, lower, upper)
        return "-".join(f"{key}{numbers[key]}" for key in ["plane", *keys[lower[0]]]), direction

    def link_names(self) -> list[str]:
        return [self.lane_name(*link)[0] for link in self.links()]

    def lanes_along(self, plane: int, route: list[Node]) -> list[LaneName]:
        return [self.lane_name(plane, *hop) for hop in zip(route, route[1:], strict=False)]

    def are_joined(self, one: Node, other: Node) -> bool:
        return other in self.above(one) or one in self.above(other)

    def namespace(self, plane: int, node: Node) -> str:
        kind, number = node
        if kind == "host":
            return f"host{number}"
        if kind == "core":
            return "plane{}-spine{}-core{}".format(plane, *divmod(number, self.scenario.cores))
        if kind == "spine" and self.scenario.pods > 1:
            return "plane{}-pod{}-spine{}".format(plane, *divmod(number, self.scenario.spines))
        return f"plane{plane}-{kind}{number}"

    def netdev(self, plane: int, node: Node, peer: Node) -> str:
        """A switch's is named for its far end."""
        kind, number = peer
        if node[0] == "host":
            return f"eth{plane}"
        if node[0] == "core":
            return f"pod{number // self.scenario.spines}"
        within = {"spine": self.scenario.spines, "core": self.scenario.cores}.get(kind)
        return f"{kind}{number % within if within else number}"

    def address(self, host: int) -> str:
        leaf = self.leaf_of(host)
        groups = f"fd00:{self.pod_of(leaf):x}:{leaf:x}:{host:x}"
        while groups.endswith(":0"):
            groups = groups[:-2]
        return f"{groups}::1"

    def leaf_prefix(self, leaf: int) -> str:
        return f"fd00:{self.pod_of(leaf):x}:{leaf:x}::/48"

    def prefix_below(self, node: Node) -> str:
        """It holds the hosts to which one goes down through this node."""
        kind, number = node
        if kind == "spine":
            return f"fd00:{number // self.scenario.spines:x}::/32"
        return self.leaf_prefix(number) if kind == "leaf" else f"{self.address(number)}/128"

    def routes(self, source: int, target: int) -> list[list[Node]]:
        """The shortest in one plane, from host to host."""
        ends = ("host", source), ("host", target)
        return self._join([ends[0]], [ends[1]])

    def _join(self, up: list[Node], down: list[Node]) -> list[list[Node]]:
        if up[-1] == down[0]:
            return [up + down[1:]]
        pairs = zip(self.above(up[-1]), self.above(down[0]), strict=True)
        return [route for near, far in pairs for route in self._join([*up, near], [far, *down])]

    def detours(self, source: int) -> tuple[int, list[list[Node]]]:
        """A near peer, and routes to it that climb higher than they need and come back.

        Between two leaves, every shortest route through a spine has both of its links, so probes
        could not say which of them is bad. The same holds for a core between two pods.
        """
        scenario, leaf = self.scenario, ("leaf", self.leaf_of(source))
        first: list[Node] = [("host", source), leaf]
        spines = self.above(leaf)
        group = scenario.hosts_per_leaf
        if group > 1:
            peer = source - source % group + (source + 1) % group
            routes = [[*first, spine, leaf, ("host", peer)] for spine in spines]
        else:
            group = scenario.leaves_per_pod
            peer = source - source % group + (source + 1) % group
            last: list[Node] = [("leaf", peer), ("host", peer)]
            pairs = zip(spines, spines[1:] + spines[:1], strict=True)
            routes = [[*first, one, leaf, other, *last] for one, other in pairs]
        last = [("leaf", self.leaf_of(peer)), ("host", peer)]
        routes += [
            [*first, spine, core, spine, *last] for spine in spines for core in self.above(spine)
        ]
        return peer, routes if peer != source else []

    def refuse_without_usids(self) -> None:
        for kind, usids in _USIDS.items():
            if self.counts[kind] > len(usids):
                raise FabricError(f"fabric: a plane has uSIDs for {len(usids)} of kind {kind}")

    def node_of(self, usid: int) -> Node | None:
        for kind, usids in _USIDS.items():
            if usid in usids[: self.counts[kind]]:
                return kind, usid - usids.start
        return None


def _ordered(source: Node, target: Node) -> tuple[Node, Node, str]:
    if KINDS.index(source[0]) < KINDS.index(target[0]):
        return source, target, "up"
    return target, source, "down"


def usid(node: Node) -> str:
    return f"{_USIDS[node[0]][node[1]]:x}"
