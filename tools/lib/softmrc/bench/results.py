# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The results file, and the medians of its samples."""

import dataclasses
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .. import ToolError
from . import Record
from .cases import CASES
from .model import PEERS

_FORMAT = "soft-mrc-bench"
# Changes only if a field changes its meaning. Readers ignore fields that they do not know.
_VERSION = 1

NEVER = float("inf")
_MEASURED = (
    *("mbit", "messages_per_s", "median_us", "p99_us"),
    *("mean_us", "max_us", "writes", "neighbour_mbit", "instructions_per_packet"),
)


def new_run(**facts: object) -> Record:
    return {"format": _FORMAT, "version": _VERSION, **facts, "machine": {}, "samples": []}


def add_machine(run: Record, machine: Record) -> None:
    if run["machine"]:
        run.setdefault("later_machines", []).append(machine)
    else:
        run["machine"] = machine


def machines(run: Record) -> list[Record]:
    """One for each boot."""
    return [dict(machine) for machine in (run["machine"], *run.get("later_machines", []))]


def save(run: Record, path: Path) -> None:
    """The file is whole at every moment."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(run, indent=1) + "\n")
    partial.replace(path)


def load(path: Path) -> Record:
    try:
        run = json.loads(path.read_bytes())
    except ValueError as error:
        raise ToolError(f"{path} is not JSON: {error}") from None
    if not isinstance(run, dict) or run.get("format") != _FORMAT:
        raise ToolError(f"{path} does not hold results of tools/dev bench")
    if run.get("version") != _VERSION:
        raise ToolError(f"{path} has version {run.get('version')}; this release reads {_VERSION}")
    try:
        summarise([run])
        builds(run)
        machines(run)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ToolError(f"{path} is damaged: {error!r}") from None
    return run


def builds(run: Record) -> dict[str, dict[str, str]]:
    """By peer. Empty unless the run had a baseline."""
    return {
        peer: {name: str(build[name]) for name in ("checkout", "module", "provider")}
        for peer, build in run.get("builds", {}).items()
        if peer in PEERS
    }


def jain(rates: list[float]) -> float:
    return sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates)) if any(rates) else 0


def _path_figures(sample: Record) -> dict[str, float]:
    carried = [path["bytes"] for path in sample["paths"]]
    total = max(1, sum(carried))
    found = {
        "least_path_percent": 100 * min(carried) / total,
        "most_path_percent": 100 * max(carried) / total,
    }
    if "counters" in sample:
        receiver, sender = sample["counters"]["receiver"], sample["counters"]["sender"]
        placed = max(1, receiver.get("rx_data_packets", 0))
        found["needless_percent"] = 100 * receiver.get("rx_duplicates", 0) / placed
        found["resent_percent"] = 100 * sender.get("tx_resends", 0) / placed
        if lost := sum(path["dropped"] + path["trimmed"] for path in sample["paths"]):
            found["resends_per_loss"] = sender.get("tx_resends", 0) / lost
    return found


def figures(sample: Record) -> dict[str, float]:
    """What was measured, and what follows from it."""
    found = {name: float(sample[name]) for name in _MEASURED if name in sample}
    ceiling = CASES[sample["case"]].ceiling
    if ceiling:
        found["percent_of_ceiling"] = 100 * sample["mbit"] / ceiling
    elif "busy_cpus" in sample and sample["mbit"]:
        for kind in ("busy", "kernel"):
            found[f"{kind}_ns_per_byte"] = sample[f"{kind}_cpus"] * 8000 / sample["mbit"]
    if "neighbour_mbit" in sample and (total := sample["mbit"] + sample["neighbour_mbit"]):
        found["crowd_percent"] = 100 * sample["mbit"] / total
        found["neighbour_percent"] = 100 * sample["neighbour_mbit"] / total
    if "sender_mbit" in sample:
        found["jain"] = jain(sample["sender_mbit"])
    if "recovery_s" in sample:
        found["recovery_s"] = NEVER if sample["recovery_s"] is None else sample["recovery_s"]
    return found | (_path_figures(sample) if "paths" in sample else {})


@dataclasses.dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float


@dataclasses.dataclass(frozen=True)
class Row:
    """The rounds of one peer in one case, with one choice of settings."""

    settings: str
    boot: str
    rounds: int
    errors: list[str]
    figures: dict[str, Spread]


# By the names of the case and the peer.
Table = dict[tuple[str, str], Row]


def _row(samples: list[Record], boot: str) -> Row:
    values = defaultdict(list)
    for sample in samples:
        for name, value in ({} if "error" in sample else figures(sample)).items():
            values[name].append(value)
    return Row(
        settings=samples[0]["settings"],
        boot=boot,
        rounds=len(samples),
        errors=[sample["error"] for sample in samples if "error" in sample],
        figures={name: Spread(statistics.median(v), min(v), max(v)) for name, v in values.items()},
    )


def _rank(row: Row) -> tuple[bool, int, float]:
    """Settings that lost in the first round were not repeated."""
    if "median_us" in row.figures:
        return True, row.rounds, -row.figures["median_us"].median
    rate = row.figures.get("mbit")
    return bool(rate), row.rounds, rate.median if rate else 0


def summarise(runs: Iterable[Record]) -> Table:
    """A later run replaces an earlier one's rows, since rounds of two boots make no median."""
    table: Table = {}
    for run in runs:
        grouped: dict[tuple[str, str], dict[str, list[Record]]] = defaultdict(dict)
        for sample in run["samples"]:
            if sample["case"] in CASES and sample["peer"] in PEERS:
                key = sample["case"], sample["peer"]
                grouped[key].setdefault(sample["settings"], []).append(sample)
        boot = run["machine"].get("boot", "")
        for key, by_settings in grouped.items():
            table[key] = max((_row(samples, boot) for samples in by_settings.values()), key=_rank)
    return table
