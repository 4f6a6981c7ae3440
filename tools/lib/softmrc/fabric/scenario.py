# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A scenario, as mrc-sim --describe resolves it, and what its links become in the kernel."""

from __future__ import annotations

import os

from . import CHECKOUT, LIB, FabricError
from .options import either
from .record import Queue
from .system import Job, own_program, parse_json, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # What a lane touches, by the keys of a rule's selectors.
    Place = dict[str, int | str]
    # By the keys of fabric.link, in bits per second, seconds and frames.
    LinkSettings = dict[str, Any]

NAMED = {
    name: f"{CHECKOUT}/tools/sim/scenarios/guest/{name.replace('incast', 'incast-drop')}.yaml"
    for name in ("direct", "spray4", "shallow4", "skew4", "slow4", "planes4", "incast", "srv6")
}
# Their descriptions, so that they come up where the simulator is not built.
NAMED_DESCRIPTIONS = f"{LIB}/fabric/named.json"

# No CPU fills a link that is this fast, or notices a delay that is this short.
_UNSHAPED_RATE = 10e9
_UNSHAPED_DELAY = 10.5e-6
_DEEP_QUEUE = 10000


class Scenario:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description
        self.name: str = description["name"]
        self.frame: int = description["frame"]
        self.rules: list[dict[str, Any]] = description["links"]
        fabric = description["fabric"]
        self.planes: int = fabric["planes"]
        self.pods: int = fabric["pods"]
        self.leaves_per_pod: int = fabric["leaves"]
        self.leaves = self.pods * self.leaves_per_pod
        self.hosts_per_leaf: int = fabric["hosts_per_leaf"]
        self.hosts = self.leaves * self.hosts_per_leaf
        self.spines: int = fabric["spines"] if self.leaves > 1 else 0
        self.cores: int = fabric["cores"] if self.pods > 1 else 0
        self.routing: str = fabric["routing"]

    def lasting_rules(self) -> set[int]:
        """Those that hold from the start to the end."""
        return {n for n, rule in enumerate(self.rules) if not rule["at"] and rule["for"] is None}

    def rules_of(self, place: Place) -> list[int]:
        return [
            number
            for number, rule in enumerate(self.rules)
            if all(place.get(key) in wanted for key, wanted in rule["selectors"].items())
        ]

    def settings(self, place: Place, active: set[int]) -> LinkSettings:
        settings = dict(self.description["fabric"]["link"])
        for number in self.rules_of(place):
            if number in active:
                settings |= self.rules[number]["settings"]
        return settings

    def queue_of(self, place: Place, frame: int) -> Queue | None:
        """None where netem's will do. A host's own port never marks, trims or drops."""
        link = self.settings(place, self.lasting_rules())
        timed = set(self.rules_of(place)) - self.lasting_rules()
        ever = [link, *(link | self.rules[number]["settings"] for number in timed)]
        if min(each["rate"] for each in ever) >= _UNSHAPED_RATE:
            return None
        first = max(round(link["ecn_min"]), 1)
        marks = (first, max(round(link["ecn_max"]), first + 1))
        shallowest = min(round(each["queue"]) for each in ever)
        trims = "last-hop" if place["tier"] == "host" else "plain"
        queue = Queue(
            frame,
            marks if link["ecn"] and first < shallowest else None,
            trims if link["overflow"] == "trim" else "",
            link["priority"],
        )
        queue.stores_frames = True
        if leaves_host(place):
            queue.marks, queue.trims = None, ""
        elif queue.trims and shallowest < 2:
            raise FabricError("queue: the kernel cannot trim at a depth of 1; use 2 or more")
        # With a rate of its own, netem would keep packets in order in spite of jitter.
        has_jitter = any(each["jitter"] for each in ever)
        return queue if queue.marks or queue.trims or queue.priority or has_jitter else None


def leaves_host(place: Place) -> bool:
    return place["tier"] == "host" and place["direction"] == "up"


def for_tc(link: LinkSettings, frame: int, has_queue: bool, is_deep: bool) -> dict[str, str]:
    """The settings of a lane. The simulator's jitter only adds to the delay; netem's has a sign."""
    is_slow = link["rate"] < _UNSHAPED_RATE
    delay = link["delay"] + link["jitter"] / 2
    delay = delay if delay > _UNSHAPED_DELAY else 0
    depth = round(link["queue"])
    if is_deep or not (is_slow or has_queue):
        depth = max(depth, _DEEP_QUEUE)
    elif not has_queue:
        # netem's limit includes the frame that is being sent, and those on the wire.
        depth += 1 + int(-(-delay * link["rate"] // (8 * frame)))
    return {
        "rate": f"{round(link['rate']) if is_slow or has_queue else 0}bit",
        "delay": f"{round(delay * 1e6)}us",
        "jitter": f"{round(link['jitter'] / 2 * 1e6) if delay else 0}us",
        "queue": str(depth),
        "loss": f"{100 if link['dead'] else 100 * link['loss']:.7f}",
        "duplicate": "0",
        "reorder": "0",
    }


def is_unshaped(settings: dict[str, str]) -> bool:
    return (settings["rate"], settings["delay"], float(settings["loss"])) == ("0bit", "0us", 0)


def named(name: str) -> Scenario:
    return Scenario(parse_json(read(NAMED_DESCRIPTIONS))[name])


def simulator_arguments(path: str, overrides: list[str]) -> list[str]:
    """A fabric's name stands for its file."""
    if path not in NAMED and not os.path.exists(path):
        raise FabricError(f"no fabric {path!r}; use a scenario file, or {either(list(NAMED))}")
    return [*(f"--set={each}" for each in overrides), "--", NAMED.get(path, path)]


def from_file(path: str, overrides: list[str]) -> Scenario:
    arguments = simulator_arguments(path, overrides)
    job = Job([own_program("mrc-sim"), "--describe", *arguments]).wait()
    if job.status:
        raise FabricError(job.errors.strip().removeprefix("mrc-sim: "))
    return Scenario(parse_json(job.output))
