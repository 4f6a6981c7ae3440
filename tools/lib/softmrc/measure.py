# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Measures stock ib_write_bw on a reference fabric, for the demo and the benchmarks."""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from . import CHECKOUT, LIB, ToolError, output_of

# A 25 Mbit path carries 4096 bytes of payload in each frame of 4194.
PATH_CEILING = 25 * 4096 / 4194

_MBIT_PER_MIB = 8 * 2**20 / 1e6


@dataclasses.dataclass(frozen=True)
class Scenario:
    title: str
    up: str
    ceiling: float | None = 4 * PATH_CEILING
    impair: str = ""
    # Commands of tools/fabric for each run: before it, once data flows, and after it.
    before: str = ""
    midway: str = ""
    after: str = ""


@dataclasses.dataclass(frozen=True)
class Transport:
    title: str
    device_type: str
    options: str = "-t 16"


MRC = Transport("MRC", "mrc")
RXE = Transport("rxe", "rxe")
# rxe resends everything after a loss, so under loss it does best with little in flight.
RXE_TUNED = Transport("rxe, tuned", "rxe", "-t 2 -u 14")

CLEAN = Scenario("spray4", "spray4")
LOSSY = Scenario("spray4, 1 % loss", "spray4", impair="all --loss 1")


@dataclasses.dataclass(frozen=True)
class Sample:
    mbit: float
    # Percentages of the bytes from A to B.
    shares: list[float]
    lost: int
    # Only MRC counts them.
    resends: int | None


def fabric(words: str) -> str:
    return output_of(CHECKOUT / "tools/fabric", *words.split())


@contextlib.contextmanager
def running(scenario: Scenario, transports: Sequence[Transport]) -> Iterator[None]:
    fabric(f"up {scenario.up}")
    try:
        for device_type in sorted({transport.device_type for transport in transports}):
            fabric(f"attach {device_type}")
        if scenario.impair:
            fabric(f"impair {scenario.impair}")
        yield
    finally:
        fabric("down")


def _forward_counters() -> list[dict[str, int]]:
    return [path["forward"] for path in json.loads(fabric("stats --json"))["paths"]]


def _counter(name: str) -> int:
    report = json.loads(output_of("rdma", "-j", "statistic", "show", "link", "mrc_a/1"))
    return int(report[0][name])


def _perftest(scenario: Scenario, transport: Transport, seconds: int) -> str:
    command = (
        f"perftest --timeout {2 * seconds + 60} {transport.device_type} "
        f"ib_write_bw -s 65536 -D {seconds} {transport.options}"
    )
    if not scenario.midway:
        return fabric(command)

    # perftest leaves the first quarter of a run out of its rate, and the change falls in there.
    idle = _counter("rx_sacks")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        row = pool.submit(fabric, command)
        while not row.done() and _counter("rx_sacks") == idle:
            time.sleep(0.05)
        fabric(scenario.midway)
        return row.result()


def sample(scenario: Scenario, transport: Transport, seconds: int) -> Sample:
    counts_resends = transport.device_type == "mrc"
    resends_before = _counter("tx_resends") if counts_resends else 0
    before = _forward_counters()
    if scenario.before:
        fabric(scenario.before)
    row = _perftest(scenario, transport, seconds)
    if scenario.after:
        fabric(scenario.after)
    pairs = list(zip(before, _forward_counters(), strict=True))
    sent = [new["bytes"] - old["bytes"] for old, new in pairs]
    return Sample(
        mbit=float(row.split()[3]) * _MBIT_PER_MIB,
        shares=[100 * part / sum(sent) for part in sent],
        lost=sum(new["dropped"] - old["dropped"] for old, new in pairs),
        resends=_counter("tx_resends") - resends_before if counts_resends else None,
    )


def _print_row(*cells: str) -> None:
    print("{:<22} {:<10} {:>7} {:>10}  {:<15} {:>6} {:>7}  {}".format(*cells).rstrip(), flush=True)


def print_heading(method: str, last_column: str) -> None:
    setting = {"tcg": "emulated", "kvm": "on KVM"}.get(os.environ.get("MRC_VM_ACCEL", ""), "native")
    print(f"\nib_write_bw, one QP, 64 KiB writes, {method}.")
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, {setting}.")
    print(f"Options: {MRC.options}; for '{RXE_TUNED.title}', {RXE_TUNED.options}.\n")
    _print_row(
        "fabric", "transport", "Mb/s", "of ceiling", "% per path", "lost", "resent", last_column
    )


def print_sample(scenario: Scenario, transport: Transport, result: Sample, remark: str) -> None:
    _print_row(
        scenario.title,
        transport.title,
        f"{result.mbit:.1f}",
        f"{100 * result.mbit / scenario.ceiling:.0f} %" if scenario.ceiling else "-",
        " ".join(f"{share:3.0f}" for share in result.shares),
        str(result.lost),
        "-" if result.resends is None else str(result.resends),
        remark,
    )


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=["mrc", "rxe"], help="measure one transport")
    parser.add_argument("--here", action="store_true", help="as root on this machine, not a guest")


def chosen(options: argparse.Namespace, scenario: Scenario) -> list[Transport]:
    transports = [RXE, RXE_TUNED, MRC] if "--loss" in scenario.impair else [RXE, MRC]
    if scenario.midway:
        transports = [MRC]
    return [each for each in transports if options.only in (None, each.device_type)]


def launch(module: str, options: argparse.Namespace, timeout: int, work: Callable[[], bool]) -> int:
    """Does the work here, or has a guest run this same command line."""
    if not options.here:
        vm = [str(CHECKOUT / "tools/vm"), "--timeout", str(timeout)]
        vm += ["--no-module"] if options.only == "rxe" else []
        python = ["env", f"PYTHONPATH={LIB}", sys.executable, "-m", f"softmrc.{module}"]
        os.execv(vm[0], [*vm, "--", *python, "--here", *sys.argv[1:]])
    try:
        return 0 if work() else 1
    except ToolError as error:
        print(f"{module}: {error}", file=sys.stderr)
        return 1
