# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs a plan, as root on the machine under test, and prints each record as a line of JSON."""

import contextlib
import itertools
import json
import os
import signal
import sys
import time
from pathlib import Path

from .. import CHECKOUT, ToolError, output_of
from . import Record, SampleError, SampleTimeoutError, fabric, machine, pair
from .builds import Build
from .cases import CASES
from .flow import Order
from .model import BASELINE, PEERS
from .plan import families, turns
from .sample import Sample

# How many more messages a counted load has on a real CPU.
_NATIVE_SPEED = 20
# Bounds the programs that wait for their turn.
_ROUNDS_AHEAD = 4
# rdma_cm gives an address to the oldest device that has it, and only siw's programs use rdma_cm.
_ATTACH_ORDER = ("siw", "mrc", "rxe")

# By peer. Empty without a baseline, and the module that is loaded then stays.
Builds = dict[str, Build]


def _emit(kind: str, record: Record) -> None:
    print(json.dumps({kind: record}), flush=True)


def _merit(record: Record) -> float:
    if "error" in record:
        return float("-inf")
    if "instructions_per_packet" in record:
        return -float(record["instructions_per_packet"])
    return float(record["mbit"] if "mbit" in record else -record["median_us"])


def best_settings(records: list[Record]) -> dict[str, str]:
    """Leaves out a peer that only timed out, as it would again."""
    ranked = sorted(records, key=_merit)
    return {each["peer"]: each["settings"] for each in ranked if not each.get("timed_out")}


def _record(sample: Sample) -> Record:
    order, start = sample.order, time.monotonic()
    record: Record = {"case": sample.case.name, "peer": order.peer.name}
    record |= {"settings": order.settings, "seconds": order.seconds}
    try:
        record |= sample.take()
    except SampleError as error:
        record |= {"error": str(error), "timed_out": isinstance(error, SampleTimeoutError)}
    record["wall_s"] = time.monotonic() - start
    _emit("sample", record)
    return record


def _take_turn(sample: Sample, builds: Builds) -> Record:
    """A build that follows itself is loaded again too, so that all samples start alike."""
    if build := builds.get(sample.order.peer.name):
        build.load()
        fabric.attach_mrc(build.search_path())
        sample.prepare()
    return _record(sample)


def _take(step: Record, speed: int, builds: Builds, trials: list[tuple[str, str]]) -> list[Record]:
    case = CASES[step["case"]]
    providers = {peer: build.provider for peer, build in builds.items()}
    orders = [
        Order(PEERS[peer], settings, case.load, step["seconds"], speed, providers.get(peer))
        for peer, settings in trials
    ]
    samples = [Sample(case, order) for order in orders]
    try:
        for sample in samples:
            if sample.order.peer.name not in builds:
                sample.prepare()
        return [_take_turn(sample, builds) for sample in samples]
    finally:
        for sample in samples:
            sample.close()


def _run_case(step: Record, speed: int, builds: Builds) -> None:
    """The first round tries all of a peer's settings, and the others repeat its best."""
    case, peers = CASES[step["case"]], step["peers"]
    with fabric.impaired(case.impair):
        trials = [(peer, settings) for peer in peers for settings in peers[peer]["settings"]]
        best = best_settings(_take(step, speed, builds, trials))
        rounds = max(each["rounds"] for each in peers.values())
        for first in range(1, rounds, _ROUNDS_AHEAD):
            repeats = [
                (peer, best[peer])
                for number in range(first, min(rounds, first + _ROUNDS_AHEAD))
                for peer in turns(peers, number)
                if peer in best
            ]
            _take(step, speed, builds, repeats)


def _attach(family: str) -> None:
    try:
        fabric.run(f"attach {family}")
    except ToolError:
        # tools/fabric has said why, and each sample of that peer will fail.
        if family == "mrc":
            raise


def _find_builds(baseline: str) -> Builds:
    checkouts = {"mrc": CHECKOUT, BASELINE: Path(baseline)}
    builds = {peer: Build.find(path, os.uname().release) for peer, path in checkouts.items()}
    _emit("builds", {peer: build.describe() for peer, build in builds.items()})
    return builds


def _run(plan: Record, builds: Builds) -> None:
    description = machine.describe()
    _emit("machine", description)
    speed = 1 if description["setting"] == "emulated" else _NATIVE_SPEED
    for up, group in itertools.groupby(plan["steps"], lambda step: CASES[step["case"]].up):
        steps = list(group)
        with contextlib.ExitStack() as stack:
            if CASES[steps[0]["case"]].guest == "pair":
                if "rxe" in families(steps):
                    pair.attach_rxe()
            else:
                stack.enter_context(fabric.up(up))
                for family in _ATTACH_ORDER:
                    if family in families(steps) and not (builds and family == "mrc"):
                        _attach(family)
            for step in steps:
                _run_case(step, speed, builds)


def main() -> int:
    plan = json.loads(sys.argv[1])
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with contextlib.ExitStack() as stack:
            if plan["siw"]:
                output_of("modprobe", "-a", "rdma_ucm", "libcrc32c")
                output_of("insmod", plan["siw"])
                stack.callback(output_of, "rmmod", "siw")
            builds = _find_builds(plan["baseline"]) if plan["baseline"] else {}
            if builds:
                stack.callback(builds["mrc"].load)
            _run(plan, builds)
    except ToolError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
