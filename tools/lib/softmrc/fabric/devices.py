# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""attach and gid: RDMA devices on the hosts' netdevs."""

import os
import time

from . import FabricError, record
from .options import Options, bad, one_of
from .record import Fabric, Host
from .system import Batches, inside, outputs_of, own_program, read

SYSFS = "/sys/class/infiniband"
_GID_SECONDS = 5


def device_name(kind: str, host: Host, port: int = 0) -> str:
    return f"{kind}_{host.name}{port or ''}"


def _gid_of(address: str) -> str:
    """As sysfs prints it."""
    sockets = __import__("_socket")  # The module socket imports enum.
    try:
        mapped = address if ":" in address else f"::ffff:{address}"
        return str(sockets.inet_pton(sockets.AF_INET6, mapped).hex(":", 2))
    except (OSError, ValueError):
        raise bad("address", address, "an IPv6 or IPv4 address") from None


def _find_gid(device: str, address: str | None) -> int | None:
    port = f"{SYSFS}/{device}/ports/1"
    wanted = address is not None and _gid_of(address)
    index = 0
    while os.path.exists(f"{port}/gids/{index}"):
        try:
            gid = read(f"{port}/gids/{index}").strip()
            # Empty, loopback and IPv4-mapped entries all begin with zeros.
            is_routable = not gid.startswith(("0000:", "fe8", "fe9", "fea", "feb"))
            fits = gid == wanted if wanted else is_routable
            if fits and read(f"{port}/gid_attrs/types/{index}").strip().endswith("v2"):
                return index
        except OSError:
            pass  # An entry that is empty, or has just gone.
        index += 1
    return None


def gid_index(device: str, address: str | None = None) -> int:
    if not device or not os.path.isdir(f"{SYSFS}/{device}/ports"):
        raise FabricError(f"no RDMA device {device!r}; see tools/fabric attach")
    index = _find_gid(device, address)
    if index is None:
        wanted = address or "a routable IPv6 address"
        raise FabricError(f"{device} has no GID for {wanted}; add it to its netdev")
    return index


def command_gid(words: list[str]) -> None:
    print(gid_index(*Options(words).arguments(1, 2, "gid DEVICE [ADDRESS]")))


def _await_gid(device: str, address: str) -> None:
    deadline = time.monotonic() + _GID_SECONDS * int(os.environ.get("MRC_TIME_SCALE", 1))
    while _find_gid(device, address) is None:
        if time.monotonic() > deadline:
            raise FabricError(f"{device} got no GID for {address}")
        time.sleep(0.05)


def _add(fabric: Fabric, kind: str, devices: dict[str, tuple[Host, str]]) -> None:
    if fabric.scenario:
        from . import config

        config.apply(fabric)
    elif kind == "mrc" and fabric.has_planes:
        add = [own_program("mrcctl"), "link", "add"]
        for name, (host, _) in devices.items():
            outputs_of([(inside(host.namespace, *add, name, *host.ports), "")])
    else:
        # One after the other, so that A's devices are always listed first.
        for host in fabric.hosts if fabric.hosts[0].namespace else fabric.hosts[:1]:
            batches = Batches()
            for name, (owner, netdev) in devices.items():
                if owner.namespace == host.namespace:
                    line = f"link add {name} type {kind} netdev {netdev}"
                    batches.add("rdma", host.namespace, line)
            batches.run()


def attach(fabric: Fabric, kind: str) -> None:
    if kind != "mrc" and fabric.scenario:
        raise FabricError("a scenario's fabric takes only mrc devices; use a named fabric")
    if kind == "rxe" and fabric.hosts[0].namespace:
        raise FabricError("rxe works only in the initial namespace; leave out --host-namespaces")
    most = 1 if kind == "mrc" and fabric.has_planes else None
    devices = {
        device_name(kind, host, port): (host, netdev)
        for host in fabric.hosts
        for port, netdev in enumerate(list(host.ports)[:most])
    }
    for name, (host, _) in devices.items():
        if os.path.exists(f"{SYSFS}/{name}"):
            raise FabricError(f"an RDMA device named {name} exists already")
        fabric.devices[name] = host.namespace
    fabric.save()
    try:
        _add(fabric, kind, devices)
    except FabricError as error:
        module = kind if kind == "siw" else f"rdma_{kind}"
        hint = (
            "" if os.path.exists(f"/sys/module/{module}") else f"; is the module {module} loaded?"
        )
        raise FabricError(f"cannot add the devices{hint}\n{error}") from None
    # siw connects by rdma_cm, and has no GID for an address.
    if kind != "siw":
        for name, (host, netdev) in devices.items():
            _await_gid(name, host.ports[netdev])


def command_attach(words: list[str]) -> None:
    (kind,) = Options(words).arguments(1, 1, "attach mrc|rxe|siw")
    one_of("device type", kind, ["mrc", "rxe", "siw"])
    attach(record.load(to_change=True), kind)
