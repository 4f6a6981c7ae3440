# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Measures MRC beside rxe, siw and TCP in one boot, and fails if MRC misses a target."""

import argparse
import contextlib
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from .. import BUILD, LIB, ToolError, count, output_of
from ..programs import build
from . import Record, cases, fairness, judge, launch, plan, report, results, stream
from .builds import Build
from .model import Guest

_LONGEST_WINDOW = 600


def seconds(text: str) -> float:
    if not 0.1 <= float(text) <= _LONGEST_WINDOW:
        raise argparse.ArgumentTypeError(f"use 0.1 to {_LONGEST_WINDOW}")
    return float(text)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="a case or a group; default: multipath direct")
    add("--list", action="store_true", help="show the groups and their cases")
    add("--only", metavar="PEER,...", help=f"of: {', '.join(plan.CHOICES)}")
    add("--baseline", type=Path, metavar="CHECKOUT", help="compare with the build in that one")
    add("--rounds", "--runs", type=count, metavar="N", default=5, help="default: 5")
    add("--peer-rounds", type=count, metavar="N", help="for all but MRC; default: as many")
    add("--seconds", type=seconds, help="the measured part of a sample; default: the case's own")
    add("--perftest-options", default="", metavar="WORDS", help="added for every RDMA peer")
    add("--json", type=Path, metavar="FILE", help="default: a new file in build/bench")
    add("--plots", type=Path, metavar="DIRECTORY", help="also draw SVG plots there")
    add("--report", type=Path, nargs="+", metavar="FILE", help="report on earlier runs instead")
    launch.add_options(parser)
    options = parser.parse_intermixed_args(arguments)
    if options.report and options.cases:
        parser.error("--report covers all that its files hold; name no case")
    if options.report and options.baseline:
        parser.error("--report measures nothing; leave out --baseline")
    options.cases = options.cases or ["multipath", "direct"]
    return options


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _siw_module(options: argparse.Namespace) -> str:
    try:
        return output_of(LIB / "siw-module", launch.kernel_release(options))
    except ToolError:
        _say("bench: going on without siw")
        return ""


def _baseline(options: argparse.Namespace) -> str:
    if not options.baseline:
        return ""
    return str(Build.find(options.baseline, launch.kernel_release(options)).checkout)


def _collect(command: list[str], run: Record, path: Path) -> bool:
    """Returns whether the worker ran to its end."""
    start = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as worker:
        try:
            for line in worker.stdout or ():
                message = json.loads(line)
                if "machine" in message:
                    results.add_machine(run, message["machine"])
                if "builds" in message:
                    run["builds"] = message["builds"]
                if sample := message.get("sample"):
                    run["samples"].append(sample)
                    _say(f"{time.monotonic() - start:4.0f} s  {report.progress(sample)}")
                results.save(run, path)
            return worker.wait() == 0
        finally:
            worker.terminate()


def _measure(options: argparse.Namespace) -> Record:
    steps = plan.steps(options)
    families = plan.families(steps)
    boots = plan.by_guest(steps)
    commands = {
        guest: launch.command(
            options, "softmrc.bench.worker", plan.time_limit(own), "mrc" in families, guest
        )
        for guest, own in boots.items()
    }
    path = options.json or BUILD / "bench" / time.strftime("%Y%m%d-%H%M%S.json")
    if path.exists():
        raise ToolError(f"{path} exists; remove it, or name another file")
    baseline = _baseline(options)
    if plan.has_neighbours(steps):
        launch.build_program(options, fairness.PROGRAM)
    if "counting" in boots:
        launch.build_program(options, stream.PROGRAM)
    if plan.has_allreduce(steps):
        build.ensure("allreduce-openmpi")
    siw = _siw_module(options) if "siw" in families else ""
    run = results.new_run(
        command=shlex.join(["tools/dev", "bench", *sys.argv[1:]]),
        started=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        complete=False,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    results.save(run, path)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def boot(guest: Guest) -> bool:
        own_siw = siw if "siw" in plan.families(boots[guest]) else ""
        work = json.dumps({"steps": boots[guest], "siw": own_siw, "baseline": baseline})
        return _collect([*commands[guest], work], run, path)

    # A guest that dies may leave half a line. The run then stays incomplete.
    with contextlib.suppress(KeyboardInterrupt, json.JSONDecodeError):
        run["complete"] = all(map(boot, boots))
    results.save(run, path)
    _say(f"bench: the samples are in {path}\n")
    return run


def _draw(runs: list[Record], directory: Path) -> None:
    # matplotlib takes a second to load.
    from . import plots

    setting = ", ".join(sorted({run["machine"].get("setting", "unknown") for run in runs}))
    for path in plots.draw(results.summarise(runs), setting, directory):
        _say(f"bench: drew {path}")


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    if options.list:
        for name, group in cases.GROUPS.items():
            print(f"{name}: {' '.join(case.name for case in group)}")
        return 0
    try:
        runs = list(map(results.load, options.report)) if options.report else [_measure(options)]
        print(report.markdown(runs), end="")
        if options.plots:
            _draw(runs, options.plots)
    except (ToolError, OSError) as error:
        _say(f"bench: {error}")
        return 2
    complete = all(run.get("complete") for run in runs)
    return 0 if complete and judge.passed(results.summarise(runs)) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
