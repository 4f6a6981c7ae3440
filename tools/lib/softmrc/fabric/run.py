# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""run: a scenario on the real driver. mrc-lab-load has the QPs, and this has the network."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections import Counter

from . import FabricError, devices, lifecycle, scenario, stats, wiring
from .clos import Clos
from .options import Options
from .record import Fabric
from .system import own_program, read
from .timeline import Timeline, refuse_what_the_kernel_cannot_follow

# For the start to reach the other process.
_LEAD = 0.05
# The share of the CPUs' time from which packets begin to wait for them.
_BUSY = 0.7
_COUNTS = ("marks", "trims", "drops", "losses", "data_bytes")


class _Load:
    """The protocol is in tools/sim/lab/main.cpp."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout and process.stderr
        self.input, self.output, self.errors = process.stdin, process.stdout, process.stderr
        self.process = process

    def failure(self) -> FabricError:
        self.input.close()
        return FabricError(self.errors.read().strip() or "mrc-lab-load has died")

    def expect(self, word: str) -> None:
        if self.output.readline() != f"{word}\n":
            raise self.failure()

    def tell(self, value: object) -> None:
        print(json.dumps(value), file=self.input, flush=True)

    def results(self) -> str:
        text = self.output.read()
        if self.process.wait():
            raise self.failure()
        return text


def _link_counts(fabric: Fabric, timeline: Timeline, before: list[dict[str, int]]) -> object:
    """As the simulator sums them: for each spine, or each plane if there are none."""
    tier = "spine" if timeline.scenario.spines else "host"
    total = Counter(dict.fromkeys(_COUNTS, 0))
    paths: dict[tuple[int | str, ...], Counter[str]] = {}
    for lane, old, new in zip(fabric.lanes, before, stats.count(fabric.lanes), strict=True):
        row = {key: new[key] - old[key] for key in new}
        place = timeline.places[lane.link, lane.direction]
        # netem has one counter for a full queue and for loss.
        losses = row["dropped"] - row["overflowed"] if lane in timeline.lossy else 0
        counts = {"marks": row["marked"], "trims": row["trimmed"], "losses": losses}
        counts["drops"] = row["dropped"] - losses
        counts["data_bytes"] = row["bytes"] if lane.direction == "up" else 0
        total.update(counts)
        if place["tier"] == tier:
            key = place["plane"], place["pod"], place.get("spine", 0)
            paths.setdefault(key, Counter()).update(counts)
    rows = [
        {"plane": plane, "pod": pod, "spine": spine, **counts}
        for (plane, pod, spine), counts in sorted(paths.items())
    ]
    return {"total": total, "paths": rows}


def _idle_seconds() -> float:
    """Of the average CPU."""
    return float(read("/proc/uptime").split()[1]) / (os.cpu_count() or 1)


def _measure(load: _Load, clos: Clos, fabric: Fabric) -> str:
    devices.attach(fabric, "mrc")
    load.tell(
        [
            {
                "netns": f"/run/netns/{host.namespace}",
                "device": devices.device_name("mrc", host),
                "address": clos.address(number),
            }
            for number, host in enumerate(fabric.hosts)
        ]
    )
    load.expect("ready")
    with Timeline(clos, fabric) as timeline:
        timeline.prepare()
        before = stats.count(fabric.lanes)
        start = time.monotonic() + _LEAD
        idle = _idle_seconds()
        load.tell(round(start * 1e9))
        while (due := timeline.catch_up(time.monotonic() - start)) is not None:
            if select.select([load.output], [], [], max(start + due - time.monotonic(), 0))[0]:
                break
        load.expect("done")
        busy = 1 - (_idle_seconds() - idle) / (time.monotonic() - start + _LEAD)
        timeline.finish()
    if timeline.lateness > _LEAD:
        print(f"fabric: links changed up to {timeline.lateness:.2f} s late", file=sys.stderr)
    if busy > _BUSY:
        print(
            f"fabric: the CPUs were {100 * busy:.0f} % busy, so they and not the links may have set"
            " the rates",
            file=sys.stderr,
        )
    load.tell(_link_counts(fabric, timeline, before))
    return load.results()


def command_run(words: list[str]) -> None:
    options = Options(words, "set= seed= hash-policy= mtu= json")
    (path,) = options.arguments(1, 1, "run FILE [options]")
    overrides = options.all("set") + [f"seed={seed}" for seed in options.all("seed")]
    clos = Clos(scenario.from_file(path, overrides))
    plan = wiring.plan_of(clos.scenario, options)
    refuse_what_the_kernel_cannot_follow(clos)
    if plan.fabric.mtu < wiring.frame_of(clos.scenario):
        raise FabricError(f"--mtu {plan.fabric.mtu} is too small for the file's transport.mtu")

    # So that the fabric is removed in these cases too.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    command = [own_program("mrc-lab-load"), *["--json"] * ("json" in options)]
    command += scenario.simulator_arguments(path, overrides)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        load = _Load(process)
        load.expect("valid")
        lifecycle.build(plan)
        try:
            sys.stdout.write(_measure(load, clos, plan.fabric))
        finally:
            process.kill()
            process.wait()
            lifecycle.remove(plan.fabric)
