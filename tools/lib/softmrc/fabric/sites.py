# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What differs between the lab and real machines: the hosts' addresses, and the uSID block."""

import ipaddress

from . import FabricError
from .clos import BLOCK, Clos
from .options import Options, bad

_MAX_FILE = 64 << 20


def read_text(path: str) -> str:
    """A user's file, as any editor or shell saves it."""
    with open(path, "rb") as file:
        data = file.read(_MAX_FILE + 1)
    if len(data) > _MAX_FILE:
        raise FabricError(f"{path} is larger than {_MAX_FILE >> 20} MiB")
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise FabricError(f"{path} is neither UTF-8 nor UTF-16") from None


def addresses(clos: Clos, options: Options) -> list[str]:
    """The option's file has one on each line, in the order of the hosts."""
    hosts = clos.scenario.hosts
    if "addresses" not in options:
        return [str(ipaddress.ip_address(clos.address(host))) for host in range(hosts)]
    path = options.get("addresses")
    found: dict[str, int] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if text := line.partition("#")[0].strip():
            try:
                address = str(ipaddress.IPv6Address(text.replace("%", "?")))
            except ValueError:
                raise FabricError(f"{path}:{number}: {text[:60]!r} is no IPv6 address") from None
            if found.setdefault(address, number) != number:
                raise FabricError(f"{path}:{number}: {address} is on line {found[address]} too")
    if len(found) != hosts:
        raise FabricError(f"{path} has {len(found)} addresses, and the fabric {hosts} hosts")
    return list(found)


def block(options: Options) -> str:
    """Its two groups."""
    text = options.get("block", f"{BLOCK}::/32")
    try:
        network = ipaddress.IPv6Network(text)
    except ValueError:
        network = None
    if not network or network.prefixlen != 32:
        raise bad("--block", text, f"a prefix of 32 bits, such as {BLOCK}::/32")
    return "{:x}:{:x}".format(*divmod(int(network.network_address) >> 96, 1 << 16))
