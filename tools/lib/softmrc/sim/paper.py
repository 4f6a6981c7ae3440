# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The experiments of the MRC paper, arXiv 2605.04333, whose own figures are from hardware."""

import functools
import json
import statistics

from . import Run, simulate
from .designs import DCQCN
from .published import Check
from .targets import SEEDS, Verdict

_PAIR = "paper/eight-planes"
_MRC, _ROCE = "paper/mrc-64", "paper/roce-64"
_ALL_TO_ALL = (
    "workload={pattern: all-to-all, size: 256KiB, parallel: 63}",
    "duration=1s",
    "warmup=0",
)
_PFC = (
    "transport.protocol=roce",
    DCQCN,
    "fabric.shared_buffer=32MB",
    "fabric.link={overflow: pause, ecn_min: 96, ecn_max: 384, ecn_pmax: 20%}",
)


@functools.cache
def _run(scenario: str, *settings: str) -> Run:
    return simulate(scenario, settings)[0]


def _gbps(scenario: str, *settings: str) -> float:
    """Of all flows, for each host that sends."""
    run = _run(scenario, *settings)
    rate: float = run["summary"]["total_rate_bps"]
    return rate / len({flow["from"] for flow in run["flows"]}) / 1e9


def _rules(*rules: dict[str, object]) -> str:
    return f"links={json.dumps(rules)}"


def _silent_path() -> Verdict:
    dies = _rules({"spine": 0, "at": "300us", "dead": True})
    run = _run(_PAIR, "fabric={planes: 1, spines: 4}", "duration=1ms", "sample=20us", dies)
    us = run["epochs"][1]["recovery_us"]
    measured = "Never back at 95 %" if us is None else f"Back at 95 % within {us:.0f} us"
    return Verdict("Avoided in a few tens of us", measured, us is not None and us < 100)


def _rate() -> Verdict:
    rate = _gbps(_PAIR)
    return Verdict("770 Gb/s", f"{rate:.0f} Gb/s", abs(rate / 770 - 1) < 0.03)


def _change(published: str, gbps: float, *settings: str) -> Verdict:
    change = _gbps(_PAIR, *settings) - _gbps(_PAIR)
    return Verdict(published, f"{change:+.0f} Gb/s", abs(change - gbps) < 25)


def _cuts() -> Verdict:
    links = [{"leaf": 0, "plane": n % 8, "spine": n // 8} for n in range(20)]
    cuts = (link | {"at": f"{200 + 100 * n}us", "dead": True} for n, link in enumerate(links))
    return _change("Little change", 0, "duration=2200us", _rules(*cuts))


def _dies(published: str, gbps: float, **switch: int) -> Verdict:
    dies = _rules({"plane": 0, **switch, "at": "200us", "dead": True})
    return _change(published, gbps, "warmup=600us", "duration=1ms", dies)


def _lossy_path() -> Verdict:
    lossy = _rules({"plane": 0, "spine": 0, "leaf": 0, "at": "200us", "loss": "20%"})
    sixteen = "fabric.spines=2", "duration=1ms"
    share = _gbps(_PAIR, *sixteen, lossy) / _gbps(_PAIR, *sixteen)
    run = _run(_PAIR, *sixteen, lossy)
    retired = run["counters"].get("evs_assumed_bad", 0)
    return Verdict(
        "Its EV is retired at once, and the rate holds",
        f"{100 * share:.0f} % of the rate; {run['summary']['losses']} packets lost,"
        f" and an EV retired {retired} times",
        share > 0.95 and retired > 0,
    )


def _shared_ev() -> Verdict:
    flows = "workload.flows=[{from: 0, to: 2}, {from: 1, to: 3, start: 200us}]"
    two_paths = "fabric={planes: 1, spines: 2}", "transport.qps=1", "duration=1ms"
    summaries = [run["summary"] for run in simulate(_PAIR, [flows, *two_paths], 8)]
    share = min(each["rate_min_bps"] / each["line_rate_bps"] for each in summaries)
    return Verdict(
        "ECN moves one, with no dip",
        f"The slower has {100 * share:.0f} % of its link, at worst in 8 seeds",
        share > 0.9,
    )


def _one_roce_qp() -> Verdict:
    share = _gbps(_ROCE) / _gbps(_MRC)
    return Verdict("About half the rate", f"{100 * share:.0f} % of MRC's", 0.35 < share < 0.65)


def _more_roce_qps() -> Verdict:
    eight, sixteen = (_gbps(_ROCE, f"transport.qps={qps}") for qps in (8, 16))
    measured = f"{eight:.0f} Gb/s with 8, {sixteen:.0f} with 16"
    return Verdict("Little gain past 8", measured, sixteen < 1.1 * eight)


def _against_sixteen(*settings: str) -> Verdict:
    mrc, roce = _gbps(_MRC, *settings), _gbps(_ROCE, *settings, "transport.qps=16")
    return Verdict("MRC is faster", f"{mrc:.0f} Gb/s against {roce:.0f}", mrc > roce)


def _loss(published: str, loss: str, low: float, high: float) -> Verdict:
    lossy = _rules({"tier": "host", "direction": "up", "loss": loss})
    share = _gbps(_MRC, lossy) / _gbps(_MRC)
    return Verdict(published, f"{100 * share:.0f} % of the rate is left", low < share < high)


def _victim(published: str, low: float, high: float, *settings: str) -> Verdict:
    runs = simulate("paper/victim", settings, 3 * SEEDS)
    rates = [run["flows"][-1]["rate_bps"] / 1e9 for run in runs]
    mean = statistics.fmean(rates)
    measured = f"{mean:.0f} Gb/s in the mean of 9 seeds, from {min(rates):.0f} to {max(rates):.0f}"
    return Verdict(published, measured, low <= mean <= high)


_bind = functools.partial

EXPERIMENTS: dict[str, Check] = {
    "2.1: one of four paths dies silently": _silent_path,
    "5.2.1: 32 KiB writes on 8 x 100 Gb/s": _rate,
    "5.2.2: 20 links are cut in turn": _cuts,
    "5.2.3: a leaf dies": _bind(_dies, "About 100 Gb/s less", -100, leaf=0),
    "5.2.3: a spine dies": _bind(_dies, "No lasting loss", 0, spine=0),
    "5.2.4: one of 16 paths loses 20 %": _lossy_path,
    "5.2.5: a second flow joins one on two paths": _shared_ev,
    "5.2.7, ring: one RoCE QP": _one_roce_qp,
    "5.2.7, ring: more RoCE QPs": _more_roce_qps,
    "5.2.7, ring: one MRC QP against 16 of RoCE": _against_sixteen,
    "5.2.7, all-to-all: the same": _bind(_against_sixteen, *_ALL_TO_ALL),
    "5.2.7, ring: MRC at 0.1 % loss": _bind(_loss, "Little is lost", "0.1%", 0.9, 1.1),
    "5.2.7, ring: MRC at 1 % loss": _bind(_loss, "A third is left", "1%", 0.2, 0.5),
    "5.2.8, the victim: MRC": _bind(_victim, "Loses nothing of 400 Gb/s", 370, 400),
    "5.2.8, the victim: DCQCN": _bind(_victim, "Loses 25 %", 250, 340, *_PFC),
    "5.2.8, the victim: DCQCN, 8 QPs": _bind(
        _victim, "Loses up to 75 %", 90, 340, *_PFC, "transport.qps=8"
    ),
    "5.2.8, the victim: PFC alone": _bind(
        _victim, "30 to 100 Gb/s", 30, 100, *_PFC, "transport.congestion=off"
    ),
}
