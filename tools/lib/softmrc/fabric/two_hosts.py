# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The named fabrics: a scenario's paths between two hosts, A and B.

They are made for comparing transports, so they spare the CPU each hop that the paths do not need,
and can stay in the caller's namespace, as rxe must. Paths are numbered from 1.
"""

from __future__ import annotations

from . import FabricError
from .options import Options
from .plan import Plan, hashing
from .record import Fabric, Host, Lane, Plug, Queue
from .scenario import Scenario, for_tc
from .system import outputs_of

_OTHER = {"a": "b", "b": "a"}
_DIRECTION = {"a": "forward", "b": "reverse"}

# In a shared namespace our rules must come before the local table, or traffic between the hosts
# would never reach the wire. With priorities 1 and 2, nobody else's rule overtakes that table.
_RULE_PRIORITY = 1
_LOCAL_PRIORITY = 2
_FIRST_TABLE = {"a": 497100, "b": 497110}

_MANAGEMENT = {"a": "169.254.49.1", "b": "169.254.49.2"}
# From the range for benchmarks (RFC 2544). The switches need no address, as they forward IPv4 to
# the IPv6 neighbours that they have already.
_IPV4 = {"a": "198.18.10.2", "b": "198.18.11.2"}
_IPV4_GATEWAY = {"a": "198.18.10.1", "b": "198.18.11.1"}
# Every uSID of a side begins with that side's letter, so one route of 40 bits leads to them all.
_BLOCK = "fc00:0"

_MARKS = (2, 10)
_TRIM_DEPTH = 10
_FULL_FRAME = 4200


def _subnet(side: str, port: int) -> str:
    """The switch is 1 in it, and the host 2."""
    return f"fd00:{side}:{port}::" if port else f"fd00:{side}::"


def _mac(kind: int, side: str, number: int) -> str:
    return f"02:00:00:0{kind}:0{side}:0{number}"


def _end(netdev: str, address: str, neighbour: str, mac: str) -> list[str]:
    """Nothing waits for duplicate address detection, and no impairment hits address resolution."""
    return [
        f"link set dev {netdev} addrgenmode none",
        f"link set dev {netdev} up",
        f"address replace {address}/64 dev {netdev} nodad",
        f"neighbour replace {neighbour} lladdr {mac} dev {netdev} nud permanent",
    ]


def _usid_route(usid: str, netdev: str) -> str:
    """seg6local drops what it would route to the loopback netdev, so each names a real one."""
    action = "action End flavors next-csid lblen 32 nflen 16"
    return f"route add {_BLOCK}:{usid}::/48 encap seg6local {action} dev {netdev}"


def _routes_to_side(side: str, hops: str) -> list[str]:
    return [f"route add fd00:{side}::/32 {hops}", f"route add {_BLOCK}:{side}00::/40 {hops}"]


def _has_default_rules(listing: str) -> bool:
    """At the priorities that we need."""
    early = [line for line in listing.splitlines() if line.startswith(("0:", "1:", "2:"))]
    return early == ["0:\tfrom all lookup local"]


class TwoHosts:
    def __init__(self, name: str, scenario: Scenario, options: Options) -> None:
        self.scenario = scenario
        self.has_planes = scenario.planes > 1
        self.is_incast = scenario.hosts > 2
        self.is_direct = not (self.has_planes or self.is_incast or scenario.spines)
        self.has_usids = scenario.routing == "source"
        self.paths = range(1, 1 + (scenario.spines or scenario.planes))
        self.ports = {"a": scenario.planes * (scenario.hosts - 1), "b": scenario.planes}
        self.is_shared = "host-namespaces" not in options
        self.home = {side: "" if self.is_shared else f"host{side}" for side in "ab"}
        self.has_ipv4 = "ipv4" in options
        self._read_congestion(name, options)
        seed = options.number("seed", 1, 0, 100_000_000)
        policy = options.choice("hash-policy", "3", ["0", "1", "3"])
        self.plan = Plan(Fabric(name, options.number("mtu", 4400, 1280, 65535)))
        if self.has_ipv4 and (self.is_incast or self.has_usids):
            raise FabricError(f"{name} has only IPv6; leave out --ipv4")

        self.plan.fabric.has_planes = self.has_planes
        self._add_switches(policy, seed)
        self._add_links()
        for side in "ab":
            self._add_host(side)
        if self.is_shared:
            self._share_namespace()
        else:
            self._add_management()
        for path in self.paths:
            for side in "ab":
                self._add_lane(path, side)

    def _read_congestion(self, name: str, options: Options) -> None:
        self.congestion = options.choice("congestion", "drop", ["drop", "mark", "trim"])
        usual = "last-hop" if self.is_incast or self.has_planes else "plain"
        self.trimmed_as = options.choice("trimmed-as", usual, ["plain", "last-hop"])
        if self.is_direct and self.congestion != "drop":
            raise FabricError(
                f"{name} has no switch to {self.congestion} packets; use another fabric"
            )
        if "trimmed-as" in options and self.congestion != "trim":
            raise FabricError("--trimmed-as needs --congestion trim")

    def _add_switches(self, policy: str, seed: int) -> None:
        if self.has_planes:
            switches = [f"plane{path}" for path in self.paths]
        else:
            switches = [] if self.is_direct else ["leafa", "leafb"]
            for number, leaf in enumerate(switches, 1):
                self.plan.sysctl(leaf, hashing(policy, 16 * seed + number))
            switches += [f"spine{path}" for path in self.paths if self.has_usids]
        for switch in switches:
            self.plan.add_switch(switch)
            if self.has_ipv4:
                self.plan.sysctl(switch, {"ipv4/conf/all/forwarding": "1"})
                # A switch that has lost its way to a host tells nobody.
                self.plan.ip(switch, "route add blackhole 198.18.0.0/16")

    def _add_links(self) -> None:
        if self.is_direct:
            self.plan.add_veth(*((self.home[s], f"{s}0", _mac(0, s, 0)) for s in "ab"))
            for side, other in _OTHER.items():
                ends = f"fd00:{side}::2", f"fd00:{other}::2"
                self.plan.ip(self.home[side], *_end(f"{side}0", *ends, _mac(0, other, 0)))
            return
        for side in "ab":
            for port in range(self.ports[side]):
                self._add_access_link(side, port)
        if self.has_usids:
            self._add_spines()
        elif not self.has_planes:
            self._join_leaves()

    def _add_access_link(self, side: str, port: int) -> None:
        plan, home, netdev, subnet = (
            self.plan,
            self.home[side],
            f"{side}{port}",
            _subnet(side, port),
        )
        switch = f"plane{port + 1}" if self.has_planes else f"leaf{side}"
        host_mac, switch_mac = _mac(0, side, port), _mac(1, side, port)
        plan.add_veth((home, netdev, host_mac), (switch, f"to-{netdev}", switch_mac))
        plan.ip(home, *_end(netdev, f"{subnet}2", f"{subnet}1", switch_mac))
        # netem delays and drops a GSO burst as one packet.
        plan.ip(home, f"link set dev {netdev} gso_max_segs 1")

        setup = _end(f"to-{netdev}", f"{subnet}1", f"{subnet}2", host_mac)
        if self.has_planes:
            setup.append(f"route replace fd00:{side}::/32 via {subnet}2")
        if self.has_ipv4:
            setup.append(f"route replace {_IPV4[side]} via inet6 {subnet}2 dev to-{netdev}")
        plan.ip(switch, *setup)
        if self.has_planes:
            plan.fabric.plugs.append(Plug(str(port + 1), side, switch, f"to-{netdev}", setup))
            plan.ip(switch, f"route add blackhole fd00:{side}::/32 metric 2048")
            # The host's one address is on every netdev, so that it outlives any of them.
            if port:
                plan.ip(home, f"address add fd00:{side}::2/128 dev {netdev} nodad")
        elif self.is_incast and side == "a":
            rate = self._settings("host", "up", host=port + 1)["rate"]
            plan.batches.add(
                "tc", home, f"qdisc add dev {netdev} root netem rate {rate} limit 1000"
            )

    def _join_leaves(self) -> None:
        for path in self.paths:
            self.plan.add_veth(*((f"leaf{s}", f"p{path}", _mac(2, s, path)) for s in "ab"))
        for side, other in _OTHER.items():
            leaf = f"leaf{side}"
            for path in self.paths:
                ends = f"fd00:1:{path}::{side}", f"fd00:1:{path}::{other}"
                self.plan.ip(leaf, *_end(f"p{path}", *ends, _mac(2, other, path)))
            hops = " ".join(f"nexthop via inet6 fd00:1:{n}::{other} dev p{n}" for n in self.paths)
            self.plan.ip(leaf, f"route add fd00:{other}::/32 {hops}")
            if self.has_ipv4:
                self.plan.ip(leaf, f"route add {_IPV4[other]} {hops}")
                # Addresses, protocol and ports. Policy 1 would reuse the sender's hash.
                self.plan.sysctl(leaf, {"ipv4/fib_multipath_hash_policy": "3"})
                self.plan.sysctl(leaf, {"ipv4/fib_multipath_hash_fields": "0x37"})

    def _add_spines(self) -> None:
        plan = self.plan
        for side, other in _OTHER.items():
            leaf, host_usid = f"leaf{side}", f"{_BLOCK}:{side}01::/48"
            for path in self.paths:
                spine, subnet = f"spine{path}", f"fd00:1:{path}:{side}::"
                leaf_mac, spine_mac = _mac(2, side, path), _mac(5, side, path)
                plan.add_veth((leaf, f"p{path}", leaf_mac), (spine, f"to-{side}", spine_mac))
                plan.ip(leaf, *_end(f"p{path}", f"{subnet}2", f"{subnet}1", spine_mac))
                plan.ip(leaf, f"route add {_BLOCK}:10{path}::/48 via {subnet}1")
                plan.ip(spine, *_end(f"to-{side}", f"{subnet}1", f"{subnet}2", leaf_mac))
                plan.ip(spine, *_routes_to_side(side, f"via {subnet}2"))
            hops = " ".join(f"nexthop via fd00:1:{n}:{side}::1 dev p{n}" for n in self.paths)
            plan.ip(
                leaf,
                *_routes_to_side(other, hops),
                _usid_route(f"{side}00", f"to-{side}0"),
                f"route add {_BLOCK}:{side}d6::/48 encap seg6local"
                f" action End.DX6 nh6 fd00:{side}::2 dev to-{side}0",
                f"route add {host_usid} via fd00:{side}::2",
            )
            # A host takes its uSID by a local route, as an address would become a GID.
            plan.ip(
                self.home[side],
                f"route add local {host_usid} dev {side}0",
                f"route add {_BLOCK}::/32 via fd00:{side}::1 dev {side}0{self._table(side, 0)}",
            )
        for path in self.paths:
            plan.ip(f"spine{path}", _usid_route(f"10{path}", "to-a"))

    def _table(self, side: str, port: int) -> str:
        """A host with one netdev in a namespace of its own has just the main table."""
        has_own = self.is_shared or self.ports[side] > 1
        return f" table {_FIRST_TABLE[side] + port}" if has_own else ""

    def _add_host(self, side: str) -> None:
        """Each netdev has a table that leads to the other host, and rules choose among them."""
        home = self.home[side]
        host = Host(side, home, _MANAGEMENT[side] if home else "127.0.0.1")
        self.plan.fabric.hosts.append(host)
        for port in range(self.ports[side]):
            netdev, subnet = f"{side}{port}", _subnet(side, port)
            host.ports[netdev] = f"{subnet}2"
            route = f"route add fd00:{_OTHER[side]}::/32 dev {netdev}{self._table(side, port)}"
            route += "" if self.is_direct else f" via {subnet}1"
            # In a shared namespace, an unbound sender would take the destination for its source.
            route += f" src {subnet}2" if self.is_shared and not port else ""
            self.plan.ip(
                home, f"address add fe80::ff:fe00:{side}0{port}/64 dev {netdev} nodad", route
            )
            if self.has_ipv4:
                self._add_ipv4_port(side, port)
        if not self._table(side, 0):
            return
        for tool, rules in (("ip6", self._ipv6_rules(side)), ("ip", self._ipv4_rules(side))):
            for rule in rules:
                self.plan.batches.add(tool, home, f"rule add priority {_RULE_PRIORITY} {rule}")
                if self.is_shared:
                    self.plan.undo(tool, f"rule delete priority {_RULE_PRIORITY} {rule}")

    def _add_ipv4_port(self, side: str, port: int) -> None:
        netdev, own, other = f"{side}{port}", _IPV4[side], _IPV4[_OTHER[side]]
        route = f"route add {other} dev {netdev} src {own}{self._table(side, port)}"
        neighbour, mac = other, _mac(0, _OTHER[side], 0)
        if not self.is_direct:
            neighbour, mac = _IPV4_GATEWAY[side], _mac(1, side, port)
            route += f" via {neighbour} onlink"
        if self.is_shared:
            # Each packet's source is an address of this same namespace.
            self.plan.sysctl("", {f"ipv4/conf/{netdev}/accept_local": "1"})
        self.plan.ip(
            self.home[side],
            f"address add {own}/32 dev {netdev}",
            f"neighbour add {neighbour} lladdr {mac} dev {netdev} nud permanent",
            route,
        )

    def _ipv6_rules(self, side: str) -> list[str]:
        """A packet leaves by the netdev it is bound to, else by the one that has its source
        address, else by the one that faces its destination. The rules for bound packets must not
        ask for "iif lo", as RDMA-CM leaves that out when it checks that a request came in on the
        netdev that leads back."""
        other, table, ports = _OTHER[side], _FIRST_TABLE[side], self.ports[side]
        far = f"fd00:{other}::/32"
        rules = [f"iif lo from {far} to {far} table local"]
        if ports > 1:
            rules += [f"oif {side}{n} to {far} table {table + n}" for n in range(ports)]
            rules += [
                f"iif lo from {_subnet(side, n)}2 to {far} table {table + n}" for n in range(ports)
            ]
        for port in range(self.ports[other]):
            if ports == 1:
                rules.append(f"oif {side}0 to {_subnet(other, port)}2 table {table}")
            rules.append(f"iif lo to {_subnet(other, port)}2 table {table + port % ports}")
        if self.has_usids:
            rules.append(f"iif lo from fd00:{side}::/32 to {_BLOCK}::/32 table {table}")
            rules.append(f"iif lo to {_BLOCK}:{side}00::/48 table {table}")
        return rules

    def _ipv4_rules(self, side: str) -> list[str]:
        far, table = _IPV4[_OTHER[side]], _FIRST_TABLE[side]
        rules = [
            f"iif lo from {far} to {far} table local",
            *(f"oif {side}{n} to {far} table {table + n}" for n in range(self.ports[side])),
            f"iif lo to {far} table {table}",
        ]
        return rules if self.has_ipv4 else []

    def _share_namespace(self) -> None:
        self.plan.refuse_clashes = self._refuse_clashes
        moved = f"priority {_LOCAL_PRIORITY} table local"
        for tool in ("ip6", "ip") if self.has_ipv4 else ("ip6",):
            self.plan.batches.add(tool, "", f"rule add {moved}", "rule delete priority 0")
            self.plan.undo(tool, "rule add priority 0 table local protocol kernel")
            self.plan.undo(tool, f"rule delete {moved}")
        for host in self.plan.fabric.hosts:
            self.plan.undo("ip", *(f"link delete dev {netdev}" for netdev in host.ports))

    def _add_management(self) -> None:
        """It carries perftest's handshake, so that impairments hit only RDMA traffic."""
        self.plan.namespaces += self.home.values()
        self.plan.add_veth(*((self.home[side], "mgmt", _mac(3, side, 0)) for side in "ab"))
        for side, home in self.home.items():
            address = f"address add {_MANAGEMENT[side]}/30 dev mgmt"
            self.plan.ip(home, "link set dev lo up", "link set dev mgmt up", address)

    def _settings(self, tier: str, direction: str, **numbers: int) -> dict[str, str]:
        place: dict[str, int | str] = {"tier": tier, "direction": direction, **numbers}
        link = self.scenario.settings(place, self.scenario.lasting_rules())
        return for_tc(link, self.scenario.frame, has_queue=False, is_deep=False)

    def _add_lane(self, path: int, side: str) -> None:
        """The direction of a path that leads away from that side."""
        sender = "ab".index(side)
        namespace, netdev = f"leaf{side}", f"p{path}"
        if self.is_direct:
            namespace, netdev = self.home[side], f"{side}0"
            settings = self._settings("host", "up", host=sender)
        elif self.has_planes:
            namespace, netdev = f"plane{path}", f"to-{_OTHER[side]}{path - 1}"
            settings = self._settings("host", "down", plane=path - 1, host=1 - sender)
        elif self.is_incast:
            # B is the scenario's receiver, host 0.
            settings = self._settings("host", "up" if sender else "down", host=0)
        else:
            settings = self._settings("spine", "up", leaf=sender, spine=path - 1)

        lane = Lane(str(path), _DIRECTION[side], namespace, netdev)
        lane.built, lane.has_bursts = settings, self.is_direct
        trims = self.trimmed_as if self.congestion == "trim" else ""
        if self.congestion != "drop":
            lane.queue = Queue(min(self.plan.fabric.mtu, _FULL_FRAME), _MARKS, trims, priority=True)
        if trims:
            settings["queue"] = str(_TRIM_DEPTH)
        self.plan.add_lane(lane, shaped=not self.is_direct, ipv4=self.has_ipv4)

    def _refuse_clashes(self) -> None:
        listing = "route show table all\nrule show\n"
        commands = [(["ip", "-6", "-brief", "-batch", "-"], f"link show\n{listing}")]
        commands += [(["ip", "-4", "-batch", "-"], listing)] * self.has_ipv4
        ipv6, *ipv4 = outputs_of(commands)
        names = {line.split()[0].partition("@")[0] for line in ipv6.splitlines()}
        for host in self.plan.fabric.hosts:
            for netdev in names & set(host.ports):
                raise FabricError(
                    f"a netdev named {netdev} exists; rename it, or use --host-namespaces"
                )
        if clash := self._clash(ipv6, "".join(ipv4)):
            raise FabricError(f"this host {clash}; use --host-namespaces")

    def _clash(self, ipv6: str, ipv4: str) -> str:
        words = ipv6.split()
        tables = {b for a, b in zip(words, words[1:], strict=False) if a in ("table", "lookup")}
        if any(word.startswith(("fd00:a:", "fd00:b:")) for word in words):
            return "already uses fd00:a::/32 or fd00:b::/32"
        if self.has_usids and any(word.startswith(("fc00:0:", "fc00::")) for word in words):
            return f"already uses {_BLOCK}::/32"
        if tables & set(map(str, range(497100, 497120))):
            return "already uses a routing table of 497100 to 497119"
        if not _has_default_rules(ipv6):
            return "has its own IPv6 rules at priorities 0 to 2"
        if any(word.startswith("198.18.") for word in ipv4.split()):
            return "already uses 198.18.0.0/16"
        if self.has_ipv4 and not _has_default_rules(ipv4):
            return "has its own IPv4 rules at priorities 0 to 2"
        return ""
