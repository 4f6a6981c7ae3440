# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Plots the results of mrc-sim --json, with a line for each run."""

import argparse
import contextlib
import itertools
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from .. import ToolError
from . import Run

Series = Sequence[tuple[str, Run]]

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "font.size": 9,
}


def _completion(axes: Any, series: Series) -> None:
    for label, run in series:
        times = sorted(flow["completion_us"] for flow in run["flows"] if flow["completion_us"])
        if not times:
            raise ToolError(f"{label}: no flow has finished; try the rate plot")
        # The curve stays below 100 % if some never finish.
        shares = [100 * done / len(run["flows"]) for done in range(len(times) + 1)]
        axes.plot([times[0], *times], shares, label=label)
    axes.set(xlabel="completion time, us", ylabel="flows finished, %", xscale="log", ylim=(0, 101))
    axes.xaxis.set_major_formatter("{x:g}")
    low, high = axes.get_xlim()
    axes.xaxis.set_minor_formatter(
        lambda x, _: f"{x:g}" if high < 3 * low or f"{x:e}"[0] in "235" else ""
    )


def _rate(axes: Any, series: Series) -> None:
    for label, run in series:
        middles = [sample["start_us"] + run["sample_us"] / 2 for sample in run["rate"]]
        axes.plot(middles, [sample["rate_bps"] / 1e9 for sample in run["rate"]], label=label)
    first = series[0][1]
    starts = [epoch["start_us"] for epoch in first["epochs"]]
    ceilings = [epoch["ceiling_bps"] / 1e9 for epoch in first["epochs"]]
    edges = [*starts, first["summary"]["end_us"]]
    axes.stairs(ceilings, edges, baseline=None, color="black", linestyle=":", label="ceiling")
    axes.set(xlabel="time, us", ylabel="payload of all flows, Gb/s", ylim=(0, None))


def _load(axes: Any, series: Series) -> None:
    width = 0.8 / len(series)
    for number, (label, run) in enumerate(series):
        loads = [path["data_bytes"] for path in run["paths"]]
        total = sum(loads) or 1
        places = [path - 0.4 + (number + 0.5) * width for path in range(len(loads))]
        axes.bar(places, [100 * load / total for load in loads], width, label=label)
    axes.set(xlabel="path: spines, by plane and pod", ylabel="share of the data carried, %")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.xaxis.grid(False)


def _slowdown(axes: Any, series: Series) -> None:
    for label, run in series:
        bins = [each for each in run.get("slowdown", []) if each["slowdown_median"]]
        if not bins:
            raise ToolError(f"{label}: no flow has a slowdown")
        for job in run["jobs"]:
            own = [each for each in bins if each["job"] == job["job"]]
            sizes = [each["size_up_to"] for each in own]
            name = f"{label}: {job['name']}" if len(run["jobs"]) > 1 else label
            (line,) = axes.plot(sizes, [each["slowdown_p99"] for each in own], ".-", label=name)
            axes.plot(sizes, [each["slowdown_median"] for each in own], ".:", c=line.get_color())
    axes.set(xlabel="flow size, bytes", ylabel="slowdown: 99th percentile, and median (dotted)")
    axes.set(xscale="log", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")


def _watched(axes: Any, series: Series, table: str, column: str, naming: str) -> None:
    for label, run in series:
        if not run.get(table):
            raise ToolError(f"{label}: has no {table}; the scenario's 'watch' asks for them")
        for name, group in itertools.groupby(run[table], naming.format_map):
            times, sizes = zip(*((row["time_us"], row[column] / 1e3) for row in group), strict=True)
            axes.plot(times, sizes, label=f"{label}: {name}" if len(series) > 1 else name)
    axes.set(xlabel="time, us", ylabel=f"{table[:-1]}, kB", ylim=(0, None))


def _queue(axes: Any, series: Series) -> None:
    _watched(axes, series, "queues", "queue_bytes", "{link} {direction}")


def _window(axes: Any, series: Series) -> None:
    _watched(axes, series, "windows", "window_bytes", "flow {flow}")


KINDS: dict[str, Callable[[Any, Series], None]] = {
    "completion": _completion,
    "rate": _rate,
    "load": _load,
    "slowdown": _slowdown,
    "queue": _queue,
    "window": _window,
}


@contextlib.contextmanager
def drawing(output: Path) -> Iterator[Any]:
    """An empty figure, which is saved at the end."""
    with rc_context(_STYLE):
        figure = Figure(figsize=(8, 3.4), layout="constrained")
        yield figure
        # Without a date, the same results give the same file.
        figure.savefig(output, metadata={"Date": None} if output.suffix == ".svg" else None)


def draw(kind: str, series: Series, output: Path) -> None:
    with drawing(output) as figure:
        axes = figure.subplots()
        KINDS[kind](axes, series)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw_grid(rows: dict[str, list[float]], columns: list[str], output: Path) -> None:
    """Each cell is a multiple of the best time, or infinite."""
    darkest = 3
    shades = [[min(math.log2(cell), darkest) for cell in row] for row in rows.values()]
    with drawing(output) as figure:
        figure.set_size_inches(9, 1 + 0.24 * len(rows))
        axes = figure.subplots()
        axes.grid(False)
        axes.pcolormesh(shades, cmap="Oranges", vmin=0, vmax=darkest + 1)
        for y, row in enumerate(rows.values()):
            for x, cell in enumerate(row):
                text = "fails" if math.isinf(cell) else f"{cell:.{2 if cell < 10 else 0}f}"
                axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=8)
        axes.set_xticks([x + 0.5 for x in range(len(columns))], columns, rotation=30, ha="left")
        axes.set_yticks([y + 0.5 for y in range(len(rows))], rows)
        axes.set(xlabel="simulated time to the last finish, over the best design's")
        axes.xaxis.tick_top()
        axes.invert_yaxis()


def _read(path: Path) -> list[Run]:
    try:
        runs: list[Run] = json.loads(path.read_bytes())["runs"]
    except (ValueError, KeyError, TypeError) as error:
        raise ToolError(f"{path} is not the output of mrc-sim --json: {error}") from error
    return runs


def _labelled(runs: list[Run]) -> Series:
    """A label names the scenario and the seed only if they differ."""
    extras = [key for key in ("scenario", "seed") if len({run[key] for run in runs}) > 1]
    return [(", ".join([run["label"], *(f"{k} {run[k]}" for k in extras)]), run) for run in runs]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev plot", description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="an SVG, PNG or PDF file")
    options = parser.parse_args()
    if options.output.suffix not in (".svg", ".png", ".pdf"):
        parser.error("the output's name must end in .svg, .png or .pdf")
    try:
        runs = [run for path in options.results for run in _read(path)]
        if not runs:
            raise ToolError("the results hold no run")
        draw(options.kind, _labelled(runs), options.output)
    except (ToolError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except (KeyError, TypeError) as error:
        sys.exit(f"{parser.prog}: a run is not as mrc-sim writes it: {error!r}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
