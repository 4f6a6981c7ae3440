# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Sweeps scenarios over every combination of some keys' values, into one CSV file.

Each run leaves its rows in OUTPUT.parts. Repeat the command, and only the missing runs are made.
"""

import argparse
import csv
import functools
import hashlib
import itertools
import json
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple, TypeVar

from .. import ToolError, count
from . import PROGRAM

MAX_RUNS = 100_000
_BAR_WIDTH = 30
_FAILURES_SHOWN = 5

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Axis(NamedTuple):
    key: str
    values: list[str]


class Point(NamedTuple):
    scenario: str
    values: tuple[str, ...]  # one for each axis
    arguments: tuple[str, ...]  # of mrc-sim


class Run(NamedTuple):
    point: Point
    command: list[str]
    part: Path
    memory_share: float  # of this machine's


def axis(text: str) -> Axis:
    """KEY=A,B,C, as an argparse type. A comma in brackets or braces belongs to its value."""
    key, _, listed = text.partition("=")
    values, depth = [""], 0
    for letter in listed:
        depth += (letter in "[{") - (letter in "]}")
        if letter == "," and not depth:
            values.append("")
        else:
            values[-1] += letter
    values = [value.strip() for value in values]
    if not key.strip() or not all(values):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE,VALUE,...")
    if key.strip() == "seed":
        raise argparse.ArgumentTypeError("seeds are varied by --seeds")
    return Axis(key.strip(), list(dict.fromkeys(values)))


def _points(options: argparse.Namespace) -> list[Point]:
    axes: list[Axis] = options.vary
    keys = [each.key for each in axes]
    if len(set(keys)) < len(keys):
        raise ToolError(f"{max(keys, key=keys.count)} is varied twice")
    runs = len(options.scenarios) * options.seeds * math.prod(len(each.values) for each in axes)
    if runs > MAX_RUNS:
        raise ToolError(f"this is {runs:,} runs; the limit is {MAX_RUNS:,}")
    points = []
    for scenario in dict.fromkeys(options.scenarios):
        for values in itertools.product(*(each.values for each in axes)):
            varied = (f"{key}={value}" for key, value in zip(keys, values, strict=True))
            settings = (f"--set={setting}" for setting in (*options.set, *varied))
            arguments = (os.path.abspath(scenario), *settings, f"--csv={options.csv}")
            points.append(Point(scenario, values, arguments))
    return points


@functools.cache
def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _failure(done: subprocess.CompletedProcess[bytes]) -> str:
    cause = done.stderr.decode(errors="replace").strip().removeprefix("mrc-sim: ")
    return cause or f"ended with status {done.returncode}"


def _name(point: Point) -> str:
    return " ".join([point.scenario, *point.values])


def _plan(options: argparse.Namespace, parts: Path, point: Point) -> list[Run]:
    """A part is named for all that decides its rows, so that an edit leaves none stale."""
    # The machines of a cluster may have more memory than this one.
    elsewhere = ["--memory=1000TiB"] if options.print or options.merge else []
    command = [str(PROGRAM), *point.arguments]
    done = subprocess.run([*command, "--check", *elsewhere], capture_output=True)
    if done.returncode:
        raise ToolError(f"{_name(point)}: {_failure(done)}")
    needs = json.loads(done.stdout)
    inputs = [_digest(path) for path in (str(PROGRAM), *needs["files"])]
    runs = []
    for seed in range(needs["seed"], needs["seed"] + options.seeds):
        identity = json.dumps([Path(point.scenario).name, point.arguments[1:], seed, inputs])
        part = parts / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.csv"
        share = needs["memory_bytes"] / needs["memory_limit_bytes"]
        runs.append(Run(point, [*command, f"--seed={seed}"], part, share))
    return runs


def _execute(run: Run) -> str:
    """Returns the cause of a failure, or nothing. A part appears only when it is whole."""
    unfinished = run.part.with_suffix(".tmp")
    with unfinished.open("wb") as rows:
        done = subprocess.run(run.command, stdout=rows, stderr=subprocess.PIPE)
    if done.returncode:
        unfinished.unlink()
        return f"{_name(run.point)} {run.command[-1]}: {_failure(done)}"
    unfinished.replace(run.part)
    return ""


def _shell_line(run: Run) -> str:
    part, unfinished = (shlex.quote(str(run.part.with_suffix(end))) for end in (".csv", ".tmp"))
    simulate = f"{shlex.join(run.command)} >{unfinished}"
    line = f"cd {shlex.quote(os.getcwd())} && {simulate} && mv {unfinished} {part}"
    if "\n" in line:
        raise ToolError("--print cannot put a name or a value with a line break on one line")
    return line


def _show_progress(what: str, done: int, total: int, seconds: float) -> None:
    bar = "#" * (_BAR_WIDTH * done // total)
    left = f", about {seconds * (total - done) / done:.0f} s left" if done else ""
    print(f"\r[{bar:<{_BAR_WIDTH}}] {done} of {total} {what}{left}\033[K", end="", file=sys.stderr)
    sys.stderr.flush()


def _in_parallel(
    what: str, work: Callable[[Item], Outcome], items: Sequence[Item], jobs: int
) -> list[Outcome]:
    shows = sys.stderr.isatty() and bool(items)
    start = time.monotonic()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(work, item) for item in items]
        if shows:
            _show_progress(what, 0, len(items), 0)
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            if shows:
                _show_progress(what, done, len(items), time.monotonic() - start)
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
        if shows:
            print("\r\033[K", end="", file=sys.stderr)


def _as_cell(value: str) -> str:
    """A spreadsheet would run a value that looks like a formula."""
    return "'" + value if value[0] in "=+-@" else value


def _rows(runs: Sequence[Run], keys: list[str]) -> Iterator[list[str]]:
    for run in runs:
        with run.part.open(newline="", encoding="utf-8", errors="surrogateescape") as part:
            rows = csv.reader(part)
            heading = next(rows, None)
            if heading is None:
                raise ToolError(f"{run.part} is empty; remove it, and its run is made again")
            if run is runs[0]:
                # A key such as "name" may be a column already.
                yield [*(f"set.{key}" if key in heading else key for key in keys), *heading]
            yield from ([*map(_as_cell, run.point.values), *row] for row in rows)


def _merge(runs: Sequence[Run], keys: list[str], output: Path) -> None:
    unfinished = runs[0].part.with_name("merged.tmp")
    with unfinished.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        csv.writer(file, lineterminator="\n").writerows(_rows(runs, keys))
    unfinished.replace(output)


def _sweep(options: argparse.Namespace) -> None:
    output: Path = options.output
    if output.exists() and not output.is_file():
        raise ToolError(f"{output} is not a file")
    parts = output.with_name(f"{output.name}.parts").absolute()
    # All are checked first, so that a mistake in the last does not wait for the runs before it.
    plan = functools.partial(_plan, options, parts)
    runs = list(itertools.chain(*_in_parallel("checked", plan, _points(options), options.jobs)))
    missing = list({run.part: run for run in runs if not run.part.exists()}.values())
    parts.mkdir(exist_ok=True)
    if options.print:
        sys.stdout.writelines([f"{_shell_line(run)}\n" for run in missing])
        return
    if options.merge and missing:
        raise ToolError(f"{len(missing)} of {len(runs)} runs are missing; --print lists them")

    largest = max(run.memory_share for run in runs)
    jobs = max(1, min(options.jobs, int(1 / largest)))
    if failures := list(filter(None, _in_parallel("runs", _execute, missing, jobs))):
        count_line = f"{len(failures)} of {len(runs)} runs failed, and the others are kept"
        raise ToolError("\n  ".join([count_line, *failures[:_FAILURES_SHOWN]]))
    _merge(runs, [each.key for each in options.vary], output)
    print(f"wrote {output}: {len(runs)} runs, {len(missing)} of them new", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev grid", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="+", metavar="SCENARIO")
    add("-o", "--output", type=Path, required=True, help="the CSV file")
    add("--vary", type=axis, action="append", default=[], metavar="KEY=A,B", help="a key to sweep")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a change for all runs")
    add("--seeds", type=count, default=1, help="how many in a row, from each scenario's own")
    add("--csv", default="runs", metavar="TABLE", help="one of mrc-sim's; default %(default)s")
    cores = len(os.sched_getaffinity(0))
    add("--jobs", type=count, default=cores, help="runs at once, if they fit; default %(default)s")
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--print", action="store_true", help="print a shell command for each missing run")
    add_mode("--merge", action="store_true", help="run nothing, and join the runs that are made")
    try:
        _sweep(parser.parse_args())
    except (ToolError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted; the same command goes on from here", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
