# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Checks the simulator's targets, and rewrites the manual's comparison of transports."""

import argparse
import dataclasses
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

from .. import CHECKOUT, ToolError, count
from . import Run, median_finish, plot, simulate
from .targets import DEFAULT, GOALS, HTSIM, SEEDS, TARGETS, Verdict, cost_of, scale

PAGE = CHECKOUT / "Documentation/simulator.md"

Settings = tuple[str, ...]

# Switches that do not trim get five times the buffer, as Ultra Ethernet advises.
_TRIM: Settings = ()
_DROP = ("fabric.link.overflow=drop", "fabric.link.queue=145")
_PAUSE = ("fabric.link.overflow=pause", "fabric.link.queue=145")


@dataclasses.dataclass(frozen=True)
class Transport:
    label: str
    settings: Settings = ()
    switches: tuple[Settings, ...] = (_TRIM,)  # it gets whichever suits it best

    def runs(self, scenario: str, seeds: int) -> list[Run]:
        choices = [
            simulate(_on(scenario, switches), (*switches, *self.settings), seeds)
            for switches in self.switches
        ]
        return min(choices, key=median_finish)


def _on(scenario: str, switches: Settings) -> str:
    """The reference scenarios have a file of their own for switches that do not trim."""
    return scenario if switches == _TRIM else scenario.replace("-trim", "-drop")


def _roce(qps: int, label: str = "", *settings: str) -> Transport:
    name = f"RoCE, {qps} QP{'s' * (qps > 1)}{label} (model)"
    all_settings = ("transport.protocol=roce", f"transport.qps={qps}", *settings)
    return Transport(name, all_settings, (_PAUSE, _DROP))


_MRC = Transport("MRC", (DEFAULT,))
_NSCC = Transport("MRC, plain NSCC with a profile", ("transport.cc=nscc",))
_OBLIVIOUS = Transport("MRC, oblivious", (DEFAULT, "transport.policy=oblivious"))
_RUD = Transport("UET unordered (model)", ("transport.protocol=uet-rud",))
_IRN = Transport("IRN (model)", ("transport.protocol=irn",), (_DROP,))

_TRANSPORTS = [
    _MRC,
    _NSCC,
    Transport("MRC, no trimming", (DEFAULT,), (_DROP,)),
    Transport("MRC, source routes", (DEFAULT, "fabric.routing=source")),
    Transport("MRC, adaptive switches", (DEFAULT, "fabric.routing=adaptive")),
    Transport("MRC, skip", (DEFAULT, "transport.policy=skip")),
    _OBLIVIOUS,
    Transport("MRC, single", (DEFAULT, "transport.policy=single")),
    _RUD,
    Transport("UET ordered (model)", ("transport.protocol=uet-rod",), (_TRIM, _DROP)),
    _IRN,
    _roce(1),
    _roce(1, ", flowlet switches", "fabric.routing=flowlet"),
    _roce(4),
    _roce(16),
    _roce(128),
]

_COLUMNS = {
    "Permutation": "reference/permutation-trim",
    "Three tiers": "compare/three-tier",
    "Slow spines": "reference/degraded-trim",
    "Lossy spine": "compare/lossy",
    "Dead spine": "compare/dead-spine",
    "Flapping": "compare/flapping",
    "Incast": "reference/incast15-trim",
    "All-to-all": "compare/all-to-all",
    "All-reduce": "compare/all-reduce",
}

_PLOTS = {
    "completion": (
        "reference/degraded-trim",
        [_MRC, _OBLIVIOUS, _RUD, _IRN, _roce(16), _roce(128)],
    ),
    "rate": ("plane-failure", [_MRC, _RUD, _roce(16)]),
    "load": ("reference/degraded-trim", [_MRC, _OBLIVIOUS, _RUD, _roce(16)]),
}


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |\n" for row in [heading, *rows]]
    return lines[0] + "|---" * len(heading) + "|\n" + "".join(lines[1:])


def _comparison(pool: Executor) -> str:
    def row_of(transport: Transport) -> list[float]:
        return [median_finish(transport.runs(scenario, SEEDS)) for scenario in _COLUMNS.values()]

    rows = []
    for transport, row in zip(_TRANSPORTS, pool.map(row_of, _TRANSPORTS), strict=True):
        print(f"compared {transport.label}", file=sys.stderr)
        rows.append([transport.label, *("fails" if math.isinf(us) else f"{us:,.0f}" for us in row)])
    return table(["Last finish, us", *_COLUMNS], rows)


def _calibration(pool: Executor) -> str:
    transports = _MRC, _NSCC, _RUD

    def row_of(name: str) -> list[str]:
        runs = (simulate(f"reference/{name}", each.settings, SEEDS) for each in transports)
        return [f"`{name}`", *(f"{us:,.0f}" for us in (HTSIM[name], *map(median_finish, runs)))]

    heading = ["Scenario", "htsim at its best, us", *(each.label for each in transports)]
    return table(heading, pool.map(row_of, HTSIM))


def _growth() -> str:
    rows = []
    for leaves, size in (8, "2MB"), (32, "2MB"), (32, "4MB"), (64, "2MB"):
        cost = cost_of("scale-1024", f"fabric.leaves={leaves}", f"workload.size={size}")
        hosts, packets = cost.run["summary"]["hosts"], cost.run["summary"]["packets"]
        figures = [f"{cost.seconds:.1f}", f"{1e6 * cost.seconds / packets:.1f}"]
        rows.append([f"{hosts:,}", size, f"{packets:,}", *figures, f"{cost.mebibytes:.0f}"])
    return table(["Hosts", "Flow", "Packets", "CPU seconds", "us per packet", "MiB"], rows)


def _judge() -> dict[str, Verdict]:
    verdicts = {}
    for name, judge in {**TARGETS, "scale-1024": scale, **GOALS}.items():
        verdict = verdicts[name] = judge()
        word = "met" if verdict.met else "MISSED"
        print(f"{word:<8}{name:<44}{verdict.measured:<34}{verdict.target}", flush=True)
    return verdicts


def with_table(page: str, name: str, rows: str) -> str:
    """Replaces what stands between <!-- NAME --> and <!-- /NAME -->."""
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    text, found = re.subn(f"(?s){opening}.*?{closing}", lambda _: opening + rows + closing, page)
    if found != 1:
        raise ToolError(f"the page needs exactly one {opening.strip()} and {closing}")
    return text


def _rewrite(page: Path, verdicts: dict[str, Verdict], pool: Executor) -> None:
    rows = [
        [f"`{name}`", verdict.target, verdict.measured, "met" if verdict.met else "**missed**"]
        for name, verdict in verdicts.items()
    ]
    tables = {
        "targets": table(["Scenario", "Target", "Measured", "Verdict"], rows),
        "growth": _growth(),
        "calibration": _calibration(pool),
        "comparison": _comparison(pool),
    }
    text = page.read_text()
    for name, rendered in tables.items():
        text = with_table(text, name, rendered)

    pictures = page.with_suffix("")
    pictures.mkdir(exist_ok=True)
    for kind, (scenario, transports) in _PLOTS.items():
        series = [(transport.label, transport.runs(scenario, 1)[0]) for transport in transports]
        plot.draw(kind, series, pictures / f"{kind}.svg")
    page.write_text(text)
    print(f"rewrote {page} and the plots in {pictures}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev compare", description=__doc__)
    parser.add_argument("--targets", action="store_true", help="only check the targets")
    parser.add_argument("--jobs", type=count, default=os.cpu_count(), help="default %(default)s")
    options = parser.parse_args()
    pool = ThreadPoolExecutor(options.jobs)
    try:
        verdicts = _judge()
        if not options.targets:
            _rewrite(PAGE, verdicts, pool)
    except (ToolError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    finally:
        pool.shutdown(cancel_futures=True)
    return 0 if all(verdict.met or name in GOALS for name, verdict in verdicts.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
