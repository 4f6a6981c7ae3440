# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A scenario's fabric in the kernel: a namespace for each node, and a veth for each link."""

from __future__ import annotations

from . import FabricError
from .clos import BLOCK, HOST_PREFIX, KINDS, Clos, Node, usid
from .options import Options
from .plan import Plan, hashing
from .record import Fabric, Host, Lane, Plug
from .scenario import Scenario, for_tc, is_unshaped, leaves_host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scenario import LinkSettings, Place

_MAX_HOSTS = 1024
_MAX_LINKS = 16384
_FRAMING = 14
_OUTER_HEADER = 40
_FIRST_TABLE = 100
_MANAGEMENT = "management"
# Links have no addresses. Each end knows the other by a permanent neighbour entry.
_NEXT_HOP = "fe80::1"
_MAC = "02:00:00:00:00:01"
_LOSSLESS = {"pause": "PFC to pause", "credit": "credit-based flow control"}
_SIMULATED = {
    "retry": "a veth has no link-level retry",
    "ecn_pmax": "the lab's queues always reach 100 % at ecn_max",
}


def _refuse_what_the_kernel_lacks(clos: Clos) -> None:
    scenario = clos.scenario
    fabric = scenario.description["fabric"]
    if (cc := scenario.description["transport"].get("cc", "nscc")) not in ("measured", "nscc"):
        raise FabricError(f"transport.cc: only the simulator has {cc}; use measured or nscc")
    if scenario.routing not in ("ecmp", "source"):
        raise FabricError(
            f"fabric.routing: Linux has no {scenario.routing} routing; use ecmp or source"
        )
    if fabric["framing"] != _FRAMING:
        raise FabricError(f"fabric.framing: a veth adds {_FRAMING} B to a packet, and no other")
    uplinks = scenario.leaves * scenario.spines + clos.counts["spine"] * scenario.cores
    links = scenario.planes * (scenario.hosts + uplinks)
    if scenario.hosts > _MAX_HOSTS or links > _MAX_LINKS:
        raise FabricError(
            f"fabric: has {scenario.hosts} hosts and {links} links;"
            f" the lab's limits are {_MAX_HOSTS} and {_MAX_LINKS}"
        )
    clos.refuse_without_usids()
    layers = {"fabric.link": fabric["link"]}
    layers |= {f"links.{n}": rule["settings"] for n, rule in enumerate(scenario.rules)}
    for key, settings in layers.items():
        if lacking := _LOSSLESS.get(settings.get("overflow")):
            raise FabricError(f"{key}.overflow: a veth has no {lacking}; use trim or drop")
        for name, cause in _SIMULATED.items():
            if name in settings:
                raise FabricError(f"{key}.{name}: {cause}; leave it out")
        if settings.get("withdrawn"):
            for plane, lower, upper in clos.links():
                places = clos.place(plane, lower, upper), clos.place(plane, upper, lower)
                rules = {f"links.{n}" for place in places for n in scenario.rules_of(place)}
                if lower[0] == "host" and key in {"fabric.link", *rules}:
                    raise FabricError(
                        f"{key}.withdrawn: nothing tells other hosts that a host's link is"
                        " withdrawn; use dead, or add a tier of spine or core"
                    )


def lane_settings(
    scenario: Scenario, lane: Lane, place: Place, link: LinkSettings
) -> dict[str, str]:
    return for_tc(link, frame_of(scenario), bool(lane.queue), is_deep=leaves_host(place))


def frame_of(scenario: Scenario) -> int:
    return scenario.frame + _OUTER_HEADER * (scenario.routing == "source")


def _via(netdevs: list[str]) -> str:
    return " ".join(f"nexthop via {_NEXT_HOP} dev {netdev}" for netdev in netdevs)


def ways_around(clos: Clos, active: set[int]) -> dict[tuple[str, str], str]:
    """By switch and prefix, the next hops of the routes that avoid withdrawn links."""
    scenario = clos.scenario
    if not any(scenario.rules[number]["settings"].get("withdrawn") for number in active):
        return {}
    withdrawn = {
        (plane, *hop)
        for plane, lower, upper in clos.links()
        for hop in ((lower, upper), (upper, lower))
        if scenario.settings(clos.place(plane, *hop), active)["withdrawn"]
    }
    routes = {}
    hosts = range(0, scenario.hosts, scenario.hosts_per_leaf)
    for plane in {plane for plane, _, _ in withdrawn}:
        for target in hosts:
            exits: dict[Node, dict[Node, None]] = {}
            for route in (each for source in hosts for each in clos.routes(source, target)):
                hops = list(zip(route, route[1:], strict=False))
                for index, (node, after) in enumerate(hops[1 : len(hops) // 2], 1):
                    if not any((plane, *hop) in withdrawn for hop in hops[index:]):
                        exits.setdefault(node, {})[after] = None
            prefix = clos.leaf_prefix(clos.leaf_of(target))
            for node, usable in exits.items():
                if len(usable) < len(clos.above(node)):
                    netdevs = [clos.netdev(plane, node, each) for each in usable]
                    routes[clos.namespace(plane, node), prefix] = _via(netdevs)
    return routes


class _Wiring:
    def __init__(self, clos: Clos, plan: Plan) -> None:
        self.clos, self.scenario, self.plan = clos, clos.scenario, plan
        self.has_usids = self.scenario.routing == "source"

    def add_switches(self, policy: str, seed: int) -> None:
        for plane in range(self.scenario.planes):
            for node in (node for kind in KINDS[1:] for node in self.clos.nodes(kind)):
                name = self.clos.namespace(plane, node)
                self.plan.add_switch(name)
                # The kernel takes a seed of 0 for a random one.
                own = 1 + (seed * _MAX_LINKS + len(self.plan.namespaces)) % (2**31 - 1)
                self.plan.sysctl(name, hashing(policy, own))

    def add_hosts(self) -> None:
        """Their netdevs mgmt are macvlans on one netdev, which joins them."""
        plan = self.plan
        plan.namespaces.append(_MANAGEMENT)
        plan.netdevs.append(f"link add name hub netns {_MANAGEMENT} up type dummy")
        for number in range(self.scenario.hosts):
            name = self.clos.namespace(0, ("host", number))
            host = Host(name, name, "198.19.{}.{}".format(*divmod(number + 1, 256)))
            host.ports = {f"eth{n}": self.clos.address(number) for n in range(self.scenario.planes)}
            plan.namespaces.append(name)
            plan.fabric.hosts.append(host)
            macvlan = f"link add link hub name mgmt netns {name} type macvlan mode bridge"
            plan.stacked.add("ip", _MANAGEMENT, macvlan)
            plan.sysctl(name, {"ipv6/conf/mgmt/disable_ipv6": "1"})
            plan.sysctl(name, {"ipv6/conf/all/ignore_routes_with_linkdown": "1"})
            address = f"address add {host.management}/16 dev mgmt"
            plan.ip(name, "link set dev lo up", "link set dev mgmt up", address)

    def add_link(self, plane: int, lower: Node, upper: Node) -> None:
        clos, plan = self.clos, self.plan
        hops = (lower, upper), (upper, lower)
        ends = [(clos.namespace(plane, hop[0]), clos.netdev(plane, *hop), _MAC) for hop in hops]
        plan.add_veth(*ends)
        for (node, peer), (namespace, netdev, _) in zip(hops, ends, strict=True):
            plan.sysctl(namespace, {f"ipv6/conf/{netdev}/addr_gen_mode": "1"})
            via = f"via {_NEXT_HOP} dev {netdev}"
            setup = [
                f"link set dev {netdev} up",
                f"neighbour replace {_NEXT_HOP} lladdr {_MAC} dev {netdev} nud permanent",
            ]
            if node == upper:
                setup.append(f"route replace {clos.prefix_below(peer)} {via}")
            if self.has_usids and node[0] != "host":
                setup.append(f"route replace {BLOCK}:{usid(peer)}::/48 {via}")
            plan.ip(namespace, *setup)
            lane = Lane(*clos.lane_name(plane, node, peer), namespace, netdev)
            if peer[0] == "host":
                plan.fabric.plugs.append(Plug(lane.link, "host", namespace, netdev, setup))
            if node[0] == "host":
                self._add_port(plane, node, namespace, netdev)
            self._shape(lane, clos.place(plane, node, peer))

    def _add_port(self, plane: int, host: Node, namespace: str, netdev: str) -> None:
        """The host's one address is on every netdev. A packet leaves by the netdev it is bound
        to, else by the first that has carrier."""
        table, via = _FIRST_TABLE + plane, f"via {_NEXT_HOP} dev {netdev}"
        # netem delays and drops a GSO burst as one packet.
        lines = [f"link set dev {netdev} gso_max_segs 1"]
        lines.append(f"address add {self.clos.address(host[1])}/128 dev {netdev} nodad")
        for prefix in [HOST_PREFIX, f"{BLOCK}::/32"][: 1 + self.has_usids]:
            lines.append(f"route add {prefix} {via} metric {1024 + plane}")
            if self.scenario.planes > 1:
                lines.append(f"route add {prefix} {via} table {table}")
        if self.has_usids:
            # A local route, as an address would become a GID.
            lines.append(
                f"route add local {BLOCK}:{usid(host)}::/48 dev {netdev} metric {1 + plane}"
            )
        self.plan.ip(namespace, *lines)
        if self.scenario.planes > 1:
            self.plan.batches.add("ip6", namespace, f"rule add oif {netdev} table {table}")

    def _shape(self, lane: Lane, place: Place) -> None:
        scenario = self.scenario
        lane.queue = scenario.queue_of(place, frame_of(scenario))
        link = scenario.settings(place, scenario.lasting_rules())
        lane.built = lane_settings(scenario, lane, place, link)
        self.plan.add_lane(lane, shaped=not is_unshaped(lane.built))

    def add_routes(self) -> None:
        """Plain IPv6 is hashed on every fabric, as programs also use it beside source routes."""
        clos = self.clos
        first_netdev = {lane.namespace: lane.netdev for lane in reversed(self.plan.fabric.lanes)}
        for plane in range(self.scenario.planes):
            for node in (node for kind in KINDS[1:] for node in clos.nodes(kind)):
                name = clos.namespace(plane, node)
                uplinks = [clos.netdev(plane, node, each) for each in clos.above(node)]
                # A switch that has lost its way to a host tells nobody.
                lines = ["route add blackhole ::/0"]
                if uplinks:
                    lines.append(f"route add {HOST_PREFIX} {_via(uplinks)}")
                    lines.append(f"route add blackhole {clos.prefix_below(node)}")
                if self.has_usids:
                    # The route must name a netdev that stays up, and not the loopback one.
                    netdev = uplinks[0] if uplinks else first_netdev[name]
                    if node[0] == "leaf" and not uplinks:
                        netdev = "usid"
                        lines.append(f"link add name {netdev} up type dummy")
                    lines.append(
                        f"route add {BLOCK}:{usid(node)}::/48 encap seg6local"
                        f" action End flavors next-csid lblen 32 nflen 16 dev {netdev}"
                    )
                self.plan.ip(name, *lines)
        for (name, prefix), hops in ways_around(clos, self.scenario.lasting_rules()).items():
            self.plan.ip(name, f"route add {prefix} {hops}")


def plan_of(scenario: Scenario, options: Options) -> Plan:
    clos = Clos(scenario)
    _refuse_what_the_kernel_lacks(clos)
    fabric = Fabric(scenario.name, options.number("mtu", 4400, 1280, 65535))
    fabric.scenario, fabric.has_planes = scenario.description, True
    # Only under policy 1 does `ip route get` say where a probe goes: it cannot name a flow label,
    # and under policy 3 the kernel hashes a query otherwise than a packet.
    fabric.hash_policy = options.choice("hash-policy", "1", ["0", "1", "3"])
    wiring = _Wiring(clos, Plan(fabric))
    seed = options.number("seed", scenario.description["seed"], 0, 2**32 - 1)
    wiring.add_switches(fabric.hash_policy, seed)
    wiring.add_hosts()
    for link in clos.links():
        wiring.add_link(*link)
    wiring.add_routes()
    return wiring.plan
