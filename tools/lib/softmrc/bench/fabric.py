# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Drives tools/fabric, and reads the counters of its paths and devices."""

import contextlib
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .. import CHECKOUT, output_of
from . import Record, SampleError

ADDRESS_OF_B = "fd00:b::2"
IPV4_OF_B = "198.18.11.2"
_DEVICES = Path("/sys/class/infiniband")


def run(words: str) -> str:
    return output_of(CHECKOUT / "tools/fabric", *words.split()) if words else ""


@contextlib.contextmanager
def up(arguments: str) -> Iterator[None]:
    run(f"up {arguments}")
    try:
        yield
    finally:
        run("down")


def attach_mrc(search_path: str) -> None:
    """A device over several planes is added by the first mrcctl on that path."""
    output_of("env", f"PATH={search_path}", CHECKOUT / "tools/fabric", "attach", "mrc")


def offer_to_rdma_cm(family: str) -> None:
    """RDMA-CM takes the oldest device that has an address, so older ones are added again."""
    index = {dev["ifname"]: dev["ifindex"] for dev in json.loads(output_of("rdma", "-j", "dev"))}
    other = "rxe" if family == "mrc" else "mrc"
    ours, theirs = f"{family}_a", f"{other}_a"
    if ours in index and theirs in index and index[theirs] < index[ours]:
        for side in "ab":
            output_of("rdma", "link", "delete", f"{other}_{side}")
        run(f"attach {other}")


@contextlib.contextmanager
def impaired(arguments: str) -> Iterator[None]:
    run(arguments and f"impair {arguments}")
    try:
        yield
    finally:
        run(arguments and "repair all")


@contextlib.contextmanager
def without_gso(both_ways: bool) -> Iterator[None]:
    def switch(state: str) -> None:
        for netdev in ("a0", "b0") if both_ways else ("a0",):
            output_of("ethtool", "-K", netdev, "tso", state, "gso", state)

    switch("off")
    try:
        yield
    finally:
        switch("on")


@contextlib.contextmanager
def segmenting() -> Iterator[None]:
    """The stack cuts up what has more segments than the netdev takes."""

    def limit(netdev: str, segments: int) -> None:
        output_of("ip", "link", "set", "dev", netdev, "gso_max_segs", str(segments))

    with contextlib.ExitStack() as stack:
        for netdev in ("a0", "b0"):
            [link] = json.loads(output_of("ip", "-j", "-d", "link", "show", "dev", netdev))
            limit(netdev, 1)
            stack.callback(limit, netdev, link["gso_max_segs"])
        yield


def sending_device(family: str, sender: int) -> str:
    return f"{family}_a{sender or ''}"


def sending_address(sender: int) -> str:
    return f"fd00:a:{sender}::2"


def gid_index(device: str) -> str:
    """As tools/fabric gid, which takes longer to start than many a sample lasts."""
    port = _DEVICES / device / "ports/1"
    for index in map(str, itertools.count()):
        if not (port / "gids" / index).exists():
            break
        with contextlib.suppress(OSError):
            routable = (port / "gids" / index).read_text().startswith("fd00:")
            if routable and "v2" in (port / "gid_attrs/types" / index).read_text():
                return index
    raise SampleError(f"there is no RDMA device {device} with an address")


def counter(device: str, name: str) -> int:
    """rxe keeps its counters by port, and they may be 10 ms old. Ours are all under the device."""
    where = "ports/1/hw_counters" if device.startswith("rxe") else "hw_counters"
    return int((_DEVICES / device / where / name).read_text())


def forward_counters() -> list[Record]:
    return [path["forward"] for path in json.loads(run("stats --json"))["paths"]]


def mrc_counters() -> dict[str, Counter[str]]:
    """Those of the senders together, and those of the receiver."""
    totals: dict[str, Counter[str]] = {"sender": Counter(), "receiver": Counter()}
    # Asking for all links fails if one is siw's. Every port shows the whole device's counters.
    for device in _DEVICES.glob("mrc_[ab]*"):
        [link] = json.loads(
            output_of("rdma", "-j", "statistic", "show", "link", f"{device.name}/1")
        )
        del link["ifname"], link["port"]
        totals["sender" if device.name.startswith("mrc_a") else "receiver"].update(link)
    return totals
