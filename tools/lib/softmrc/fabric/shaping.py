# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The queueing disciplines of a lane.

netem alone gives a rate, a delay, loss and a queue that drops. It cannot tell waiting packets
from those in transit, so where the queue marks, trims or has priorities, packets first make a
detour over a veth pair, and wait there:

  netdev --> netdev-q (rate, priority, marks) --> netdev-w --> netdev (netem)
                ^                      |
                +------ netdev-w <-- trim

The trim runs under the queue's lock. Going back over the pair lets that lock go first.
"""

from . import BUILD
from .options import quantity
from .record import Lane, Queue
from .system import Batches

TRIM_PROGRAM = f"{BUILD}/lib/trim.bpf.o"
RATE_UNITS = {"bit": 1.0, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9}

_ETHERNET_HEADER = 14
# One tick at Debian's HZ of 250, the least that tc-tbf(8) advises.
_BUCKET_SECONDS = 0.004
_REDIRECT = "action mirred egress redirect dev"
# A switch loads each program once, as the tc action with this index.
_TRIM_ACTIONS = {"plain": 1, "last-hop": 2}


def _rate(lane: Lane, settings: dict[str, str], mtu: int) -> str:
    """The switch shares its CPUs with the hosts, so its timer runs late. netem makes up for that
    by itself. tbf does so only as far as its bucket goes, and otherwise idles with a full queue."""
    rate = quantity(settings["rate"], RATE_UNITS) or 0
    bucket = max(round(rate * _BUCKET_SECONDS / 8), 2 * (mtu + _ETHERNET_HEADER))
    return (
        f"qdisc replace dev {lane.netdev}-q root handle 1: tbf"
        f" rate {settings['rate']} burst {bucket} limit 1"
    )


def _depth(lane: Lane, queue: Queue, settings: dict[str, str], mtu: int) -> str:
    """RED decides on a moving average. The smallest burst that tc accepts weighs the present depth
    by a half. With nodrop, a packet without ECN is lost only to a full queue."""
    frame, depth = queue.frame, int(settings["queue"])
    start = f"qdisc replace dev {lane.netdev}-q parent 2:2 handle 3:"
    if not queue.marks and not queue.trims:
        return f"{start} bfifo limit {depth * frame}"
    first, last = queue.marks or (depth - 1, depth)
    if queue.trims:
        overflow = (
            f"max {depth * frame} limit {(depth + 16) * (mtu + _ETHERNET_HEADER)}"
            f" qevent early_drop block {queue.block}"
        )
    else:
        overflow = f"max {min(depth, last) * frame} limit {depth * frame}"
    flags = f"ecn nodrop{' harddrop' * bool(queue.trims)}" if queue.marks else ""
    return (
        f"{start} red min {first * frame} avpkt {frame} burst {first} probability 0.99"
        f" bandwidth {settings['rate']} {flags} {overflow}"
    )


def least_depth(queue: Queue) -> int:
    return queue.marks[0] + 1 if queue.marks else 1 + bool(queue.trims)


def plan_trim_action(batches: Batches, namespace: str, kind: str) -> None:
    program = f'object-file "{TRIM_PROGRAM}" section action/{kind}'
    batches.add("tc", namespace, f"actions add action bpf {program} index {_TRIM_ACTIONS[kind]}")


def plan_queue(batches: Batches, lane: Lane, queue: Queue, mtu: int, ipv4: bool) -> None:
    """The pair of netdevs exists, and so does the action that trims."""
    netdev, waiting, wire = lane.netdev, f"{lane.netdev}-q", f"{lane.netdev}-w"
    # DSCP 48 to 51 is control and trimmed packets; 49 and 50 are the trimmed ones.
    urgent = ["0xc0 0xf0"] if queue.priority else ["0xc4 0xfc", "0xc8 0xfc"]
    matches = [f"ipv6 u32 match ip6 priority {each}" for each in urgent]
    matches += [f"ip u32 match ip dsfield {each}" for each in urgent if ipv4]
    lines = [
        _rate(lane, lane.built, mtu),
        f"qdisc add dev {waiting} parent 1:1 handle 2: prio bands 2 priomap{' 1' * 16}",
        *(f"filter add dev {waiting} parent 2: protocol {each} flowid 2:1" for each in matches),
        _depth(lane, queue, lane.built, mtu),
        *(f"qdisc add dev {end} clsact" for end in (netdev, waiting, wire)),
        f"filter add dev {netdev} egress priority 1 u32 match u32 0 0 indev {wire} action pass",
        f"filter add dev {netdev} egress priority 2 matchall {_REDIRECT} {waiting}",
        f"filter add dev {wire} ingress matchall {_REDIRECT} {netdev}",
    ]
    if queue.trims:
        trim = f"action bpf index {_TRIM_ACTIONS[queue.trims]}"
        lines += [
            f"filter add block {queue.block} matchall {trim} {_REDIRECT} {wire}",
            f"filter add dev {waiting} ingress matchall {_REDIRECT} {waiting}",
        ]
    batches.add("tc", lane.namespace, *lines)


def plan_settings(batches: Batches, lane: Lane, settings: dict[str, str], mtu: int) -> None:
    """netem keeps some settings that a change leaves out, so every change names them all.
    Changing in place keeps the queued packets and the counters."""
    limit, rate = settings["queue"], settings["rate"]
    if lane.has_bursts:
        batches.add("ip", lane.namespace, f"link set dev {lane.netdev} gso_max_segs 1")
    if lane.queue:
        # tbf lets a lone frame through at once. A controller that measures its base RTT would then
        # take each frame's own time on the wire for queueing, so netem adds that. With a rate,
        # though, netem keeps packets in order in spite of jitter.
        has_jitter = settings["jitter"].strip("0.mus")
        limit, rate = "100000", rate if lane.queue.stores_frames and not has_jitter else "0bit"
        if settings["rate"] != lane.settings["rate"]:
            batches.add("tc", lane.namespace, _rate(lane, settings, mtu))
        # Changing RED empties it, so that is done only for a new depth.
        if settings["queue"] != lane.settings["queue"]:
            batches.add("tc", lane.namespace, _depth(lane, lane.queue, settings, mtu))
    shares = (f"{name} {settings[name].rstrip('%')}%" for name in ("loss", "duplicate", "reorder"))
    batches.add(
        "tc",
        lane.namespace,
        f"qdisc replace dev {lane.netdev} root handle 1: netem limit {limit} rate {rate}"
        f" delay {settings['delay']} {settings['jitter']} {' '.join(shares)}",
    )
    lane.settings, lane.is_shaped = settings, True
