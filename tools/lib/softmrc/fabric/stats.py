# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""stats: what each lane has carried, from the counters of ip and tc."""

from . import record
from .options import Options
from .record import Lane
from .system import outputs_of, parse_json, tool_command

_COLUMNS = ("packets", "bytes", "dropped", "marked", "trimmed")
_WIDTH = 12


def count(lanes: list[Lane]) -> list[dict[str, int]]:
    """For each lane the columns, and as "overflowed" the drops that its queue counted apart."""
    namespaces = list(dict.fromkeys(lane.namespace for lane in lanes))
    listings = outputs_of(
        [
            (tool_command(tool, namespace, "-s", "-j", kind), "")
            for namespace in namespaces
            for tool, kind in (("ip", "link"), ("tc", "qdisc"))
        ]
    )
    sent, drops, marks = {}, {}, {}
    for namespace, links, qdiscs in zip(namespaces, listings[::2], listings[1::2], strict=True):
        for link in parse_json(links):
            sent[namespace, link["ifname"]] = link["stats64"]["tx"]
        for qdisc in parse_json(qdiscs):
            if qdisc.get("root"):
                drops[namespace, qdisc["dev"]] = qdisc["drops"]
            if qdisc["kind"] == "red":
                marks[namespace, qdisc["dev"]] = qdisc["marked"]

    rows = []
    for lane in lanes:
        own, waiting, wire = ((lane.namespace, lane.netdev + end) for end in ("", "-q", "-w"))
        rows.append(
            {
                "packets": sent.get(own, {}).get("packets", 0),
                "bytes": sent.get(own, {}).get("bytes", 0),
                "dropped": drops.get(own, 0) + drops.get(waiting, 0),
                "marked": marks.get(waiting, 0),
                "trimmed": sent.get(wire, {}).get("packets", 0),
                "overflowed": drops.get(waiting, 0),
            }
        )
    return rows


def command_stats(words: list[str]) -> None:
    options = Options(words, "json")
    (pattern,) = options.arguments(0, 1, "stats [LINK] [--json]") or ["all"]
    fabric = record.load()
    lanes = record.select_lanes(fabric, pattern)
    rows = [{name: row[name] for name in _COLUMNS} for row in count(lanes)]
    noun = "link" if fabric.scenario else "path"

    if "json" in options:
        import json

        links: dict[str, dict[str, object]] = {}
        for lane, row in zip(lanes, rows, strict=True):
            name = lane.link if fabric.scenario else int(lane.link)
            links.setdefault(lane.link, {noun: name})[lane.direction] = row
        print(json.dumps({"fabric": fabric.name, f"{noun}s": list(links.values())}, indent=2))
        return
    table: list[list[object]] = [[noun, "direction", *_COLUMNS]]
    table += [
        [lane.link, lane.direction, *row.values()] for lane, row in zip(lanes, rows, strict=True)
    ]
    first = f"<{max(len(lane.link) for lane in lanes)}" if fabric.scenario else f">{_WIDTH}"
    for link, *cells in table:
        print(f"{link:{first}}", *(f"{cell:>{_WIDTH - 1}}" for cell in cells))
