# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The output of mrcctl probe, as paths through a scenario's links."""

from __future__ import annotations

import ipaddress
import json

from . import FabricError, shaping
from .clos import Clos, Node
from .config import probe_arguments
from .devices import device_name
from .options import quantity
from .record import Fabric
from .system import inside, outputs_of, own_program, run_all, tool_command
from .tomography import Path

# Enough to tell a link that loses a tenth from its neighbours.
_PROBES_FOR_A_LANE = 300
_HOSTS_AT_ONCE = 4
_LEAST_PER_SECOND, _MOST_PER_SECOND = 100, 2000
_PROBE_BITS = 200 * 8
# Hashed EVs for each route, so that few routes get none.
_SPREAD = 3
_UDP_PORT = 4971


class Probed:
    """One EV from one host to another."""

    def __init__(self, hosts: tuple[int, int], plane: int, ev: str, sent: int, lost: int) -> None:
        self.source, self.target = hosts
        self.plane, self.ev, self.sent, self.lost = plane, ev, sent, lost
        # As far as it is known.
        self.route: list[Node] = [("host", self.source)]


def parse(clos: Clos, addresses: list[str], origin: str, text: str) -> list[Probed]:
    hosts = {address: number for number, address in enumerate(addresses)}
    probed = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            report = json.loads(line)
            ends = [str(ipaddress.ip_address(report[key])) for key in ("local", "remote")]
            rows = [(ev["port"] - 1, str(ev["ev"]), ev["sent"], ev["lost"]) for ev in report["evs"]]
            if not all(0 <= lost <= sent < 2**53 for _, _, sent, lost in rows):
                raise ValueError
        except (ValueError, KeyError, TypeError, RecursionError):
            raise FabricError(f"{origin}:{number}: is not a line of mrcctl --json probe") from None
        for address in set(ends) - set(hosts):
            raise FabricError(f"{origin}:{number}: no host has {address}; see --addresses")
        for plane, ev, sent, lost in rows:
            if not isinstance(plane, int) or not 0 <= plane < clos.scenario.planes:
                raise FabricError(
                    f"{origin}:{number}: the fabric has no plane for port {plane + 1}"
                )
            pair = hosts[ends[0]], hosts[ends[1]]
            probed.append(Probed(pair, plane, ev.partition("@")[0], sent, lost))
    return probed


def follow_usids(clos: Clos, probed: list[Probed]) -> None:
    for each in probed:
        try:
            value = int(ipaddress.IPv6Address(each.ev))
        except ValueError:
            value = 0
        for usid in filter(None, (value >> shift & 0xFFFF for shift in range(80, -1, -16))):
            node = clos.node_of(usid)
            if not node or not clos.are_joined(each.route[-1], node):
                break
            each.route.append(node)
        if each.route[-1] != ("host", each.target):
            raise FabricError(
                f"the EV {each.ev!r} is no route from host{each.source} to host{each.target} in"
                " this fabric; are the hosts configured from this file?"
            )


def _next_hops(clos: Clos, probed: list[Probed]) -> None:
    """Asks each one's last switch where it would send it."""
    by_switch: dict[str, list[Probed]] = {}
    for each in probed:
        by_switch.setdefault(clos.namespace(each.plane, each.route[-1]), []).append(each)
    commands = []
    for switch, waiting in by_switch.items():
        lines = [
            f"route get {clos.address(each.target)} from {clos.address(each.source)}"
            f" iif {clos.netdev(each.plane, each.route[-1], each.route[-2])}"
            f" ipproto udp sport {each.ev.rpartition(':')[2]} dport {_UDP_PORT}\n"
            for each in waiting
        ]
        commands.append((tool_command("ip6", switch, "-o", "-b", "-"), "".join(lines)))
    for waiting, output in zip(by_switch.values(), outputs_of(commands), strict=True):
        for each, line in zip(waiting, output.splitlines(), strict=True):
            here, netdev = each.route[-1], line.partition(" dev ")[2].split()[0]
            exits = {clos.netdev(each.plane, here, node): node for node in clos.above(here)}
            each.route.append(exits[netdev])


def follow_hashes(clos: Clos, probed: list[Probed]) -> None:
    """Switches choose only on the way up."""
    routes = {pair: clos.routes(*pair) for pair in {(each.source, each.target) for each in probed}}
    climbing = [each for each in probed if each.sent]
    for each in probed:
        each.route += clos.above(each.route[0])
    while climbing := [
        each
        for each in climbing
        if len(each.route) <= len(routes[each.source, each.target][0]) // 2
    ]:
        _next_hops(clos, climbing)
    for each in probed:
        start = each.route
        each.route = next(r for r in routes[each.source, each.target] if r[: len(start)] == start)


def paths_of(clos: Clos, probed: list[Probed]) -> list[Path]:
    """Those with the same lanes are one. A port that is down has sent nothing, and is dead."""
    paths: dict[tuple[int, tuple[Node, ...]], Path] = {}
    for each in probed:
        route = each.route if each.sent else each.route[:2]
        key = each.plane, tuple(route)
        if key not in paths:
            paths[key] = Path(clos.lanes_along(each.plane, route), 0, 0)
        paths[key].sent += each.sent or _PROBES_FOR_A_LANE
        paths[key].lost += each.lost if each.sent else _PROBES_FOR_A_LANE
    return list(paths.values())


def _routes_on_the_quietest_lane(clos: Clos) -> int:
    shape = clos.scenario
    in_pod = shape.leaves_per_pod * shape.hosts_per_leaf
    counts = [sum(len(clos.routes(0, peer)) for peer in range(1, shape.hosts))]
    if shape.spines:
        far = in_pod - shape.hosts_per_leaf + (shape.hosts - in_pod) * shape.cores
        counts.append(shape.hosts_per_leaf * far)
    if shape.cores:
        counts.append(in_pod * (shape.hosts - in_pod))
    return min(counts)


def probe_lab(fabric: Fabric, clos: Clos, addresses: list[str], count: int) -> list[Probed]:
    """From every host to every other, so slowly that the probes themselves fill no queue."""
    is_hashed = clos.scenario.routing != "source"
    if is_hashed and fabric.hash_policy != "1":
        raise FabricError(
            "Linux cannot be asked where it sends a flow label; leave --hash-policy at 1"
        )
    coverage = _routes_on_the_quietest_lane(clos) * (_SPREAD if is_hashed else 1)
    rates = [quantity(lane.settings["rate"], shaping.RATE_UNITS) for lane in fabric.lanes]
    slowest = min(filter(None, rates), default=float("inf"))
    rate = max(
        int(min(slowest / _PROBE_BITS / 2 / _HOSTS_AT_ONCE, _MOST_PER_SECOND)), _LEAST_PER_SECOND
    )
    common = ["--count", str(count or max(_PROBES_FOR_A_LANE // coverage, 4))]
    common += ["--rate", str(rate), "--timeout", "0.2"]

    commands, origins = [], []
    for number, host in enumerate(fabric.hosts):
        runs = probe_arguments(clos, addresses, number)
        if is_hashed:
            spread = min(_SPREAD * len(clos.routes(0, len(addresses) - 1)), 1024)
            runs = [[*addresses[:number], *addresses[number + 1 :], "--spread", str(spread)]]
        probe = [own_program("mrcctl"), "--json", "probe", "--device", device_name("mrc", host)]
        commands += [(inside(host.namespace, *probe, *common, *each), "") for each in runs]
        origins += [host.name] * len(runs)

    probed = []
    for origin, job in zip(origins, run_all(commands, _HOSTS_AT_ONCE), strict=True):
        # Its status is 1 for a dead EV too.
        probed += parse(clos, addresses, origin, job.output or job.check())
    return probed
