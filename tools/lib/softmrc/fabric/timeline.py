# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A scenario's timed rules, applied to the lab while its workload runs."""

import contextlib
import heapq
import itertools
import subprocess
from collections.abc import Iterator

from . import FabricError, shaping, wiring
from .clos import Clos
from .record import Fabric
from .system import Batches, tool_command

_SHORTEST = 0.01
_FIXED = ("overflow", "ecn", "ecn_min", "ecn_max", "priority")


def refuse_what_the_kernel_cannot_follow(clos: Clos) -> None:
    lasting = clos.scenario.lasting_rules()
    for number, rule in enumerate(clos.scenario.rules):
        if number in lasting:
            continue
        for key in set(_FIXED) & set(rule["settings"]):
            raise FabricError(f"links.{number}.{key}: a queue cannot change its kind while it runs")
        gap = rule["every"] and rule["every"] - rule["for"]
        if any(time is not None and time < _SHORTEST - 1e-9 for time in (rule["for"], gap)):
            raise FabricError(f"links.{number}: the kernel cannot follow changes within 10ms")


class Timeline(contextlib.ExitStack):
    """Starting tc would make each change late, so one waits in each namespace that has any."""

    def __init__(self, clos: Clos, fabric: Fabric) -> None:
        super().__init__()
        self.clos, self.scenario, self.fabric = clos, clos.scenario, fabric
        hops = [(p, *hop) for p, one, two in clos.links() for hop in ((one, two), (two, one))]
        self.places = {clos.lane_name(*hop): clos.place(*hop) for hop in hops}
        self.active = self.scenario.lasting_rules()
        timed = set(range(len(self.scenario.rules))) - self.active
        self.lanes = [
            lane
            for lane in fabric.lanes
            if timed & set(self.scenario.rules_of(self.places[lane.link, lane.direction]))
        ]
        # The lanes that have lost packets on the wire at some time.
        self.lossy = {lane for lane in fabric.lanes if float(lane.built["loss"])}
        # The most, in seconds, by which a change came after its time.
        self.lateness = 0.0
        self._routes = wiring.ways_around(clos, self.active)
        self._turns = iter(heapq.merge(*map(self._turns_of, timed)))
        self._next = next(self._turns, None)
        self._tools: dict[tuple[str, str], subprocess.Popen[str]] = {}

    def _turns_of(self, number: int) -> Iterator[tuple[float, int]]:
        """When the rule begins and ends."""
        rule = self.scenario.rules[number]
        for start in itertools.count(rule["at"], rule["every"]) if rule["every"] else [rule["at"]]:
            yield start, number
            if rule["for"] is not None:
                yield start + rule["for"], number

    def prepare(self) -> None:
        batches = Batches()
        for lane in self.lanes:
            shaping.plan_settings(batches, lane, lane.built, self.fabric.mtu)
            self._tool("tc", lane.namespace)
        batches.run()
        self.catch_up(0)

    def _tool(self, tool: str, namespace: str) -> "subprocess.Popen[str]":
        if (tool, namespace) not in self._tools:
            command = tool_command(tool, namespace, "-b", "-")
            process = subprocess.Popen(command, stdin=subprocess.PIPE, text=True, bufsize=1)
            self._tools[tool, namespace] = self.enter_context(process)
        return self._tools[tool, namespace]

    def catch_up(self, now: float) -> float | None:
        """Makes the changes that are due, and returns the time of the next."""
        before = set(self.active)
        while self._next and self._next[0] <= now:
            self.active ^= {self._next[1]}
            self.lateness = max(self.lateness, now - self._next[0])
            self._next = next(self._turns, None)
        if self.active != before:
            for namespace, tools in self._changes().lines.items():
                for tool, lines in tools.items():
                    print(*lines, sep="\n", file=self._tool(tool, namespace).stdin)
        return self._next[0] if self._next else None

    def _changes(self) -> Batches:
        batches = Batches()
        for lane in self.lanes:
            place = self.places[lane.link, lane.direction]
            link = self.scenario.settings(place, self.active)
            settings = wiring.lane_settings(self.scenario, lane, place, link)
            if settings != lane.settings:
                shaping.plan_settings(batches, lane, settings, self.fabric.mtu)
            if float(settings["loss"]):
                self.lossy.add(lane)
        routes = wiring.ways_around(self.clos, self.active)
        for switch, prefix in self._routes.keys() - routes.keys():
            batches.add("ip", switch, f"route delete {prefix}")
        for (switch, prefix), hops in routes.items() - self._routes.items():
            batches.add("ip", switch, f"route replace {prefix} {hops}")
        self._routes = routes
        return batches

    def finish(self) -> None:
        self.close()
        if any(process.returncode for process in self._tools.values()):
            raise FabricError("the kernel refused a change of links")
