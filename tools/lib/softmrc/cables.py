# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Cables between guests, each two taps on a bridge.

Only a tap lets virtio-net offer its offloads. They are made in a network namespace that has nothing
else in it, and that lasts until the last tap is closed.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

from . import LIB, ToolError
from .overlay import SYSTEM_PATH

_TUNSETIFF = 0x400454CA
_TAP_WITH_VIRTIO_HEADER = 0x0002 | 0x1000 | 0x4000
# The guests choose their own, up to this.
_MTU = 65000


def _open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TAP_WITH_VIRTIO_HEADER))
    return tap


def _send_taps(count: int) -> None:
    taps, commands = [], []
    for cable in range(count):
        bridge = f"cable{cable}"
        commands += [f"link add {bridge} type bridge mcast_snooping 0"]
        for end in (f"a{cable}", f"b{cable}"):
            taps.append(_open_tap(end))
            commands += [f"link set {end} master {bridge} mtu {_MTU} addrgenmode none"]
            commands += [f"link set {end} up"]
        commands += [f"link set {bridge} addrgenmode none", f"link set {bridge} up"]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
    socket.send_fds(socket.socket(fileno=0), [b"taps"], taps)


def lay(count: int) -> tuple[list[int], list[int]]:
    """Returns the descriptors of each cable's one end, and those of its other."""
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    program = f"from {__name__} import _send_taps; _send_taps({count})"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = subprocess.run(
            [*isolate, sys.executable, "-c", program],
            env={"PATH": SYSTEM_PATH, "PYTHONPATH": str(LIB)},
            stdin=theirs.fileno(),
            stderr=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise ToolError(f"a pair needs /dev/net/tun, and root or user namespaces: {cause}")
        taps = socket.recv_fds(ours, 16, 2 * count)[1]
    return taps[::2], taps[1::2]
