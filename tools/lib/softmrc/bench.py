# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Measures MRC beside rxe in one boot, and fails if MRC misses a target."""

import argparse
import dataclasses
import sys

from . import count, measure
from .measure import PATH_CEILING, Sample, Scenario


@dataclasses.dataclass(frozen=True)
class Target:
    percent_of_ceiling: float | None = None
    percent_per_path: tuple[float, float] | None = None
    resends_per_loss: float | None = None
    matches_rxe: bool = False

    def misses(self, scenario: Scenario, mrc: Sample, rxe: Sample | None) -> list[str]:
        found = []
        if self.percent_of_ceiling and scenario.ceiling:
            floor = scenario.ceiling * self.percent_of_ceiling / 100
            found += [f"below {self.percent_of_ceiling} %"] if mrc.mbit < floor else []
        if self.percent_per_path:
            low, high = self.percent_per_path
            if not all(low <= share <= high for share in mrc.shares):
                found.append(f"a path outside {low} to {high} %")
        if self.resends_per_loss and (mrc.resends or 0) > self.resends_per_loss * mrc.lost:
            found.append(f"over {self.resends_per_loss} resends per loss")
        if self.matches_rxe and rxe and mrc.mbit < rxe.mbit:
            found.append("slower than rxe")
        return found


_SPRAY = Target(percent_of_ceiling=90, percent_per_path=(20, 30))


def _plane_cut(title: str, how: str) -> Scenario:
    return Scenario(title, "planes4", 3 * PATH_CEILING, midway=f"cut 3 {how}", after="repair 3")


_PLANES = [
    Scenario("planes4", "planes4"),
    _plane_cut("planes4, cut at A", "--carrier a"),
    _plane_cut("planes4, cut at B", "--carrier b"),
    _plane_cut("planes4, silent cut", ""),
    Scenario("planes4, plane returns", "planes4", before="cut 3 --carrier b", midway="repair 3"),
]

CASES: dict[str, tuple[list[Scenario], Target | None]] = {
    "seeds": ([Scenario(f"spray4, seed {n}", f"spray4 --seed {n}") for n in (1, 2, 3)], _SPRAY),
    "policies": (
        [Scenario(f"spray4, policy {n}", f"spray4 --hash-policy {n}") for n in (0, 1, 3)],
        _SPRAY,
    ),
    "loss": ([measure.LOSSY], Target(percent_of_ceiling=85, resends_per_loss=2)),
    "direct": ([Scenario("direct", "direct", ceiling=None)], Target(matches_rxe=True)),
    "planes": (_PLANES, Target(percent_of_ceiling=90)),
    "loss5": ([Scenario("spray4, 5 % loss", "spray4", impair="all --loss 5")], None),
    "shallow4": ([Scenario("shallow4", "shallow4")], None),
    "skew4": ([Scenario("skew4", "skew4")], None),
    "slow4": ([Scenario("slow4", "slow4", ceiling=3.2 * PATH_CEILING)], None),
}
_DEFAULT_CASES = [name for name, (_, target) in CASES.items() if target]


def median(samples: list[Sample]) -> Sample:
    """The run of median rate, so that a row's figures belong together."""
    return sorted(samples, key=lambda sample: sample.mbit)[(len(samples) - 1) // 2]


def _run_scenario(options: argparse.Namespace, scenario: Scenario, target: Target | None) -> bool:
    transports = measure.chosen(options, scenario)
    results = {}
    misses: list[str] = []
    with measure.running(scenario, transports):
        for transport in transports:
            samples = [
                measure.sample(scenario, transport, options.seconds) for _ in range(options.runs)
            ]
            results[transport] = median(samples)
            remark = ""
            if transport == measure.MRC and target:
                rxe = results.get(measure.RXE)
                misses = target.misses(scenario, results[transport], rxe)
                remark = "MISSED: " + "; ".join(misses) if misses else "met"
                if target.matches_rxe and not rxe:
                    remark = "not judged without rxe"
            measure.print_sample(scenario, transport, results[transport], remark)
    return not misses


def _run(options: argparse.Namespace) -> bool:
    measure.print_heading(f"median of {options.runs} runs of {options.seconds} s", "target")
    met = [
        _run_scenario(options, scenario, CASES[name][1])
        for name in options.cases
        for scenario in CASES[name][0]
    ]
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    measure.add_shared_options(parser)
    parser.add_argument("--runs", type=count, default=3, help="default %(default)s")
    parser.add_argument("--seconds", type=count, default=12, help="default %(default)s")
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        default=_DEFAULT_CASES,
        help=f"of: {', '.join(CASES)}; default: {', '.join(_DEFAULT_CASES)}",
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case {', '.join(sorted(unknown))}; there are: {', '.join(CASES)}")
    scenarios = [scenario for name in options.cases for scenario in CASES[name][0]]
    runs = options.runs * sum(len(measure.chosen(options, scenario)) for scenario in scenarios)
    timeout = 120 + runs * (2 * options.seconds + 60)
    return measure.launch("bench", options, timeout, lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main())
