# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The default target: a Soft-MRC device in a namespace, at the far end of a veth pair."""

import contextlib
import ipaddress
import os
import subprocess
from collections.abc import Iterator

INTERFACE = "mrc-peer"
ADDRESSES = [ipaddress.ip_address("fd00:c::2"), ipaddress.ip_address("198.51.100.2")]
_NAMESPACE = "mrc-target"
_DEVICE = "mrc_target"
_INSIDE = ["ip", "netns", "exec", _NAMESPACE]
AGENT = [*_INSIDE, "mrc-conformance-agent", _DEVICE]


def _configure(netdev: str, own: int, other: int) -> str:
    """Neighbours are static, so that no packet waits while a later one passes.

    A veth would hand a burst over whole. With gso_max_segs 1 it carries what a wire would.
    """
    return f"""
        link set {netdev} address 02:00:00:00:0c:0{own} mtu 4400 gso_max_segs 1 up
        address add fd00:c::{own}/64 dev {netdev} nodad
        address add 198.51.100.{own}/24 dev {netdev}
        neighbour add fd00:c::{other} lladdr 02:00:00:00:0c:0{other} dev {netdev}
        neighbour add 198.51.100.{other} lladdr 02:00:00:00:0c:0{other} dev {netdev}
    """


def _ip(commands: str, *options: str) -> None:
    subprocess.run(["ip", *options, "-batch", "-"], input=commands.strip(), text=True, check=True)


@contextlib.contextmanager
def built() -> Iterator[None]:
    # With the peer and the agent on one CPU, the veth pair keeps all packets in order.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with contextlib.ExitStack() as undo:
        _ip(f"netns add {_NAMESPACE}")
        undo.callback(_ip, f"netns delete {_NAMESPACE}")
        _ip(f"link add {INTERFACE} type veth peer name target netns {_NAMESPACE}")
        undo.callback(_ip, f"link delete {INTERFACE}")
        _ip(_configure(INTERFACE, 1, 2))
        # By the default routes, the peer would also see an answer to a stranger.
        routes = "route add default via fd00:c::1\nroute add default via 198.51.100.1"
        _ip(_configure("target", 2, 1) + routes, "-netns", _NAMESPACE)
        add = ["rdma", "link", "add", _DEVICE, "type", "mrc", "netdev", "target"]
        subprocess.run([*_INSIDE, *add], check=True)
        yield
