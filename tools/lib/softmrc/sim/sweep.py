# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs the driver's default congestion control on random fabrics. A seed fixes each of them."""

import argparse
import dataclasses
import json
import math
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import ToolError, count, output_of
from . import PROGRAM

_FRAME_BITS = 8 * 4194
_SHORTEST_RTT = 4e-6
_LONGEST_RTT = 0.2
# A run is measured for this many round trips, and for this many packets of each sender.
_ROUND_TRIPS = 150
_PACKETS_PER_SENDER = 150

# A scenario file's contents.
Scenario = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Fabric:
    """Senders on one leaf, and their receiver on another."""

    seed: int
    incast: bool  # the receiver's link is the bottleneck; otherwise the paths together are
    rate: float  # of the bottleneck, in bits a second
    rtt: float  # of the shortest path's cables, in seconds
    paths: int
    dead_paths: int
    slow_path: bool  # one has a quarter of the others' rate
    skew: float  # the longest path's extra delay, in RTTs
    queue: int  # frames, at each bottleneck
    congestion: str  # drop, mark or trim
    loss: float  # on each path, each way
    senders: int
    staggered: bool

    @property
    def frame_time(self) -> float:
        return _FRAME_BITS / self.rate

    def __str__(self) -> str:
        words = [
            f"{self.senders} to {'one link' if self.incast else 'the paths'}",
            f"{self.rate / 1e6:,.0f} Mb/s",
            f"RTT {self.rtt * 1e6:,.0f} us ({self.rtt / self.frame_time:.0f} frames)",
            f"{self.paths} paths",
            f"{self.congestion} at {self.queue}",
            f"{self.dead_paths} dead" * bool(self.dead_paths),
            "1 slow" * self.slow_path,
            f"skew {self.skew:.1f}" * bool(self.skew),
            f"loss {100 * self.loss:g} %" * bool(self.loss),
            "staggered" * self.staggered,
        ]
        return ", ".join(word for word in words if word)


def draw(seed: int) -> Fabric:
    dice = random.Random(seed)

    def between(low: float, high: float) -> float:
        return math.exp(dice.uniform(math.log(low), math.log(high)))

    incast = dice.random() < 0.5
    rate = between(20e6, 400e9)
    rtt = min(max(between(2, 400) * _FRAME_BITS / rate, _SHORTEST_RTT), _LONGEST_RTT)
    paths = dice.choice((2, 4, 8, 16))
    frames = rtt * rate / _FRAME_BITS / (1 if incast else paths)
    return Fabric(
        seed=seed,
        incast=incast,
        rate=rate,
        rtt=rtt,
        paths=paths,
        dead_paths=dice.choice((0, 0, 0, 1, paths // 2)),
        slow_path=not incast and dice.random() < 0.25,
        skew=dice.choice((0, 0, between(0.1, 3))),
        queue=round(max(frames * between(0.5, 8), between(8, 160))),
        congestion=dice.choice(("drop", "mark", "trim")),
        loss=dice.choice((0, 0, 0, 0.001, 0.01, 0.03)),
        senders=round(between(2, 400) if incast else between(1, 12)),
        staggered=dice.random() < 0.5,
    )


def _time(seconds: float) -> str:
    return f"{round(seconds * 1e9)}ns"


def _rate(bits_per_second: float) -> str:
    return f"{round(bits_per_second / 1e3)}kbps"


def _links(fabric: Fabric, failure: float) -> list[dict[str, Any]]:
    up = {"tier": "spine", "direction": "up"}
    bottleneck = {
        "queue": fabric.queue,
        "overflow": "trim" if fabric.congestion == "trim" else "drop",
        "ecn": fabric.congestion != "drop",
        "ecn_min": fabric.queue / 5,
        "ecn_max": fabric.queue * 4 / 5,
    }
    path_rate = fabric.rate / fabric.paths
    links: list[dict[str, Any]] = [{**up, "loss": f"{100 * fabric.loss}%"}]
    if fabric.incast:
        links.append(bottleneck)
    else:
        links.append({**up, **bottleneck, "rate": _rate(path_rate)})
    for spine in range(fabric.paths):
        extra = fabric.skew * fabric.rtt * spine / (fabric.paths - 1)
        links.append({**up, "spine": spine, "delay": _time(fabric.rtt / 8 + extra / 2)})
    if fabric.slow_path:
        links.append({**up, "spine": 0, "rate": _rate(path_rate / 4)})
    if fabric.dead_paths:
        dead = list(range(fabric.paths - fabric.dead_paths, fabric.paths))
        links.append({**up, "spine": dead, "at": _time(failure), "dead": True})
    return links


def scenario_of(fabric: Fabric) -> Scenario:
    # With the time that frames take to cross the links, and a few that wait at each.
    waiting = 8 if fabric.incast else 4 * fabric.paths
    round_trip = fabric.rtt * (1 + fabric.skew) + waiting * fabric.frame_time
    span = max(_ROUND_TRIPS * round_trip, _PACKETS_PER_SENDER * fabric.senders * fabric.frame_time)
    return {
        "name": f"sweep-{fabric.seed}",
        "seed": fabric.seed,
        "warmup": _time(span),
        "duration": _time(2 * span),
        "fabric": {
            "leaves": 2,
            "hosts_per_leaf": fabric.senders,
            "spines": fabric.paths,
            "link": {
                "rate": _rate(fabric.rate * (1 if fabric.incast else 2)),
                "delay": _time(fabric.rtt / 8),
                "queue": 1000,
                "overflow": "drop",
                "ecn": False,
                "priority": fabric.congestion != "drop",
            },
        },
        "links": _links(fabric, failure=span / 2),
        "workload": {
            "pattern": "incast",
            "senders": fabric.senders,
            "size": "endless",
            "start_spread": _time(span / 2 if fabric.staggered else 0),
        },
        "transport": {
            "congestion": "default",
            # The driver's own, where they are not far longer than the whole run.
            "timer_floor": "500us" if round_trip > 500e-6 else "1us",
            "timeout": 16 if round_trip > 500e-6 else 8,
        },
    }


@dataclasses.dataclass(frozen=True)
class Outcome:
    fabric: Fabric
    share: float  # of what the live links could carry, less their random loss
    jain: float
    resent: float  # for each new packet
    failed_qps: int

    def __str__(self) -> str:
        figures = (
            f"{100 * self.share:5.1f} %, Jain {self.jain:.2f}, {100 * self.resent:3.0f} % resent"
        )
        failed = f", {self.failed_qps} FAILED" * bool(self.failed_qps)
        return f"{self.fabric.seed:>5}: {figures}{failed}; {self.fabric}"


def run(seed: int) -> Outcome:
    fabric = draw(seed)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(scenario_of(fabric), file)
        file.flush()
        summary = json.loads(output_of(PROGRAM, file.name, "--json"))["runs"][0]["summary"]
    # A packet that is lost before the bottleneck takes none of its time.
    ceiling = summary["ceiling_bps"] * (1 if fabric.incast else 1 - fabric.loss)
    return Outcome(
        fabric,
        share=summary["total_rate_bps"] / ceiling,
        jain=summary["jain_index"],
        resent=summary["resends"] / summary["packets"],
        failed_qps=summary["failed_qps"],
    )


def _spread(values: Iterable[float]) -> tuple[float, float, float]:
    ordered = sorted(values)
    return statistics.median(ordered), ordered[len(ordered) // 100], ordered[0]


def report(outcomes: Sequence[Outcome], listed: int) -> str:
    shares = _spread(100 * each.share for each in outcomes)
    jains = _spread(each.jain for each in outcomes if each.fabric.senders > 1 or len(outcomes) < 2)
    lines = [
        f"{len(outcomes):,} fabrics; the median, the 1st percentile and the worst",
        "share of the ceiling  {:.1f} %, {:.1f} %, {:.1f} %".format(*shares),
        "Jain index            {:.3f}, {:.3f}, {:.3f}".format(*jains),
        f"under 80 %            {sum(each.share < 0.8 for each in outcomes)}",
        f"under Jain 0.9        {sum(each.jain < 0.9 for each in outcomes)}",
        f"resent, median        {100 * statistics.median(each.resent for each in outcomes):.1f} %",
        f"failed QPs            {sum(each.failed_qps for each in outcomes)}",
        "the least used, by seed",
        *map(str, sorted(outcomes, key=lambda each: (not each.failed_qps, each.share))[:listed]),
        "the least fair",
        *map(str, sorted(outcomes, key=lambda each: each.jain)[:listed]),
    ]
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev sweep", description=__doc__)
    parser.add_argument("--fabrics", type=count, default=200, help="default %(default)s")
    parser.add_argument("--seed", type=count, default=1, help="the first; default %(default)s")
    parser.add_argument("--list", type=count, default=5, help="how many of the worst to list")
    parser.add_argument("--scenario", action="store_true", help="only print the first's scenario")
    parser.add_argument("--jobs", type=count, default=os.cpu_count(), help="default %(default)s")
    options = parser.parse_args()
    if options.scenario:
        print(json.dumps(scenario_of(draw(options.seed)), indent=2))
        return 0
    pool = ThreadPoolExecutor(options.jobs)
    try:
        outcomes = list(pool.map(run, range(options.seed, options.seed + options.fabrics)))
    except (ToolError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    finally:
        pool.shutdown(cancel_futures=True)
    print(report(outcomes, options.list))
    return 1 if any(each.failed_qps for each in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
