# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""locate: names the links that lose probes."""

import json

from . import FabricError, probes, record, scenario, sites, tomography
from .clos import Clos
from .options import MANY, Options
from .probes import Probed
from .tomography import Fault, Path

_DEAD_FROM = 0.99
_WAYS = {"up": "upwards", "down": "downwards", "both": "in both directions"}


def _from_lab(path: str | None, options: Options) -> tuple[Clos, list[Probed]]:
    fabric = record.load()
    if not fabric.scenario:
        raise FabricError("locate needs a fabric from a scenario file")
    if not fabric.devices:
        raise FabricError("the hosts have no devices; see tools/fabric attach")
    if "addresses" in options:
        raise FabricError("--addresses is for saved probes; the lab has its own")
    clos = Clos(scenario.Scenario(fabric.scenario))
    if path and Clos(scenario.from_file(path, options.all("set"))).links() != clos.links():
        raise FabricError(f"the fabric that is up has other links than {path}")
    count = options.number("count", 1, 1, 10000) if "count" in options else 0
    probed = probes.probe_lab(fabric, clos, sites.addresses(clos, options), count)
    (probes.follow_usids if clos.scenario.routing == "source" else probes.follow_hashes)(
        clos, probed
    )
    return clos, probed


def _from_files(path: str, saved: list[str], options: Options) -> tuple[Clos, list[Probed]]:
    clos = Clos(scenario.from_file(path, options.all("set")))
    if clos.scenario.routing != "source":
        raise FabricError(
            "fabric.routing: only the switches know where a hashed probe went; saved probes need"
            " source routing"
        )
    addresses = sites.addresses(clos, options)
    probed = [
        each
        for name in saved
        for each in probes.parse(clos, addresses, name, sites.read_text(name))
    ]
    if not probed:
        raise FabricError("the files hold no probes")
    probes.follow_usids(clos, probed)
    return clos, probed


def _state(fault: Fault) -> str:
    return "dead" if fault.loss >= _DEAD_FROM else "lossy"


def _as_json(faults: list[Fault], totals: dict[str, int], unprobed: list[str]) -> str:
    rows: list[dict[str, object]] = []
    for fault in faults:
        best, *others = ({"link": link, "direction": way} for link, way in fault.suspects)
        counts = {"loss": round(fault.loss, 3), "sent": fault.sent, "lost": fault.lost}
        rows.append({**best, "state": _state(fault), **counts, "or": others})
    return json.dumps({"faults": rows, **totals, "unprobed": unprobed}, indent=2)


def _as_text(faults: list[Fault], totals: dict[str, int], unprobed: list[str]) -> str:
    lines = []
    for fault in faults:
        (link, way), *others = fault.suspects
        what = "is dead" if _state(fault) == "dead" else f"loses {100 * fault.loss:.2g} %"
        lines.append(f"{link} {what} {_WAYS[way]} ({fault.lost} of {fault.sent} probes lost)")
        lines += [f"  or {link} {_WAYS[way]}; the probes cannot tell" for link, way in others]
    if not faults:
        lines.append("no link is to blame ({lost} of {sent} probes lost)".format(**totals))
    if unprobed:
        lines.append(f"no probe crossed {len(unprobed)} of the links, such as {unprobed[0]}")
    return "\n".join(lines)


def report(clos: Clos, paths: list[Path], as_json: bool) -> str:
    totals = {"sent": sum(path.sent for path in paths), "lost": sum(path.lost for path in paths)}
    crossed = {link for path in paths for link, _ in path.lanes}
    unprobed = [link for link in clos.link_names() if link not in crossed]
    return (_as_json if as_json else _as_text)(tomography.explain(paths), totals, unprobed)


def command_locate(words: list[str]) -> None:
    options = Options(words, "set= count= addresses= json")
    arguments = options.arguments(0, MANY, "locate [FILE [PROBES...]] [options]")
    if len(arguments) > 1:
        clos, probed = _from_files(arguments[0], arguments[1:], options)
    else:
        clos, probed = _from_lab(arguments[0] if arguments else None, options)
    print(report(clos, probes.paths_of(clos, probed), "json" in options))
