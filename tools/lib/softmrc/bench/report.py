# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The results in Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from . import Record, compare, judge, recovery, results
from .cases import CASES
from .model import BASELINE, PEERS, Case
from .results import Row, Table

FIGURE_TITLES = {
    "mbit": "Rate, Mb/s",
    "percent_of_ceiling": "Share of the ceiling, %",
    "messages_per_s": "Messages per second",
    "median_us": "Median latency, µs",
    "p99_us": "99th-percentile latency, µs",
    "mean_us": "Mean latency, µs",
    "max_us": "Longest latency, µs",
    "writes": "Writes timed",
    "neighbour_mbit": "Rate of the one QP, Mb/s",
    "neighbour_percent": "Share of the one QP, % of bytes",
    "crowd_percent": "Share of the many QPs, % of bytes",
    "busy_ns_per_byte": "Busy CPU time, ns per byte",
    "kernel_ns_per_byte": "Kernel CPU time, ns per byte",
    "instructions_per_packet": "Instructions per packet",
    "jain": "Jain index",
    "recovery_s": "Time from repair to use, s",
    "needless_percent": "Needless resends, %",
    "resent_percent": "Resends, %",
    "resends_per_loss": "Resends per packet lost",
    "least_path_percent": "Least-used path, % of bytes",
    "most_path_percent": "Most-used path, % of bytes",
}
_SHAPED = ("mbit", "jain", "recovery_s")
_DIRECT = (
    "mbit",
    "messages_per_s",
    "median_us",
    "p99_us",
    "busy_ns_per_byte",
    "kernel_ns_per_byte",
)
_FAIRNESS = (
    *("median_us", "p99_us", "mean_us", "max_us", "writes"),
    *("mbit", "neighbour_mbit", "crowd_percent", "neighbour_percent"),
)


def _title(case: Case, figure: str) -> str:
    crowd = case.load.neighbour and figure == "mbit"
    return "Rate of the many QPs, Mb/s" if crowd else FIGURE_TITLES[figure]


def number(value: float) -> str:
    if value == results.NEVER:
        return f"over {recovery.PATIENCE}"
    return f"{value:,.0f}" if value >= 99.95 or value == 0 else f"{value:#.3g}"


def _text(words: str) -> str:
    return re.sub(r"([\\|<*`\[])", r"\\\1", " ".join(words.split()))


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    lines = [f"### {title}\n", f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *body]
    return "\n".join(lines) if body else ""


def _cell(row: Row | None, figure: str) -> str:
    if not row:
        return ""
    if not (spread := row.figures.get(figure)):
        return "" if row.figures else "failed"
    least, most = number(spread.least), number(spread.most)
    text = number(spread.median) + (f" ({least}–{most})" if least != most else "")
    return text + (f", {len(row.errors)} of {row.rounds} failed" if row.errors else "")


def peers_in(table: Table, cases: Sequence[Case]) -> list[str]:
    return [peer for peer in PEERS if any((case.name, peer) in table for case in cases)]


def cases_with(table: Table, cases: Iterable[Case], figure: str) -> list[Case]:
    having = {name for (name, _), row in table.items() if figure in row.figures}
    return [case for case in cases if case.name in having]


def _figure_table(table: Table, where: str, cases: list[Case], figure: str) -> str:
    cases = cases_with(table, cases, figure)
    peers = peers_in(table, cases)
    rows = [
        [case.title, *(_cell(table.get((case.name, peer)), figure) for peer in peers)]
        for case in cases
    ]
    heads = ["Case", *(PEERS[peer].title for peer in peers)]
    return _table(f"{FIGURE_TITLES[figure]}, {where}", heads, rows)


def _fairness_table(table: Table, case: Case) -> str:
    peers = peers_in(table, [case])
    rows = [
        [_title(case, figure), *(_cell(table[case.name, peer], figure) for peer in peers)]
        for figure in _FAIRNESS
        if cases_with(table, [case], figure)
    ]
    return _table(case.title, ["Figure", *(PEERS[peer].title for peer in peers)], rows)


def _verdict_row(verdict: judge.Verdict) -> list[str]:
    target, what, unit = verdict.target, FIGURE_TITLES[verdict.target.figure], ""
    if target.peer or target.case:
        other = PEERS[target.peer].title if target.peer else CASES[target.case].title
        what, unit = f"{what.split(',')[0]} against {other}", "×"
    what += ", worst rounds" if target.worst else ""
    bound = f"≥ {target.at_least:g}" if target.at_most is None else f"≤ {target.at_most:.3g}"
    return [
        *(verdict.case.title, what, "" if verdict.value is None else number(verdict.value) + unit),
        bound + unit + (", a goal" if target.goal else ""),
        ", ".join(filter(None, (verdict.outcome, verdict.remark))),
    ]


def _comparison_row(table: Table, comparison: compare.Comparison) -> list[str]:
    case, figure, ratio = comparison.case, comparison.figure, comparison.ratio
    return [
        *(case.title, _title(case, figure)),
        *(_cell(table[case.name, peer], figure) for peer in ("mrc", BASELINE)),
        "" if ratio is None else f"{ratio:.3f}×",
        ", ".join(filter(None, (comparison.outcome, comparison.remark))),
    ]


def _comparison_table(table: Table) -> str:
    heads = ["Case", "Figure", "This build", "Baseline", "Ratio", "Verdict"]
    rows = [_comparison_row(table, each) for each in compare.comparisons(table)]
    return _table("This build over the baseline", heads, rows)


def _settings_table(table: Table, cases: list[Case]) -> str:
    def cell(row: Row | None) -> str:
        return f"{row.rounds} × {_text(row.settings) or 'defaults'}" if row else ""

    peers = peers_in(table, cases)
    rows = [[case.title, *(cell(table.get((case.name, peer))) for peer in peers)] for case in cases]
    return _table("Rounds and settings", ["Case", *(PEERS[peer].title for peer in peers)], rows)


def _failures(table: Table) -> Iterator[list[str]]:
    for (case, peer), row in table.items():
        if row.errors:
            rounds = f"{len(row.errors)} of {row.rounds}"
            yield [CASES[case].title, PEERS[peer].title, rounds, _text(row.errors[0])]


def _describe(run: Record, machine: Record) -> str:
    facts = {name: _text(str(value)) or "unknown" for name, value in machine.items()}
    text = "- {command}: **{setting}**, Linux {kernel}, {cpus} CPUs ({cpu}), iCRC by {icrc}"
    unknown = dict.fromkeys(("setting", "kernel", "cpus", "cpu", "icrc"), "unknown")
    ending = "." if run.get("complete") else "; **cut short**."
    return text.format_map(unknown | facts | {"command": _text(run.get("command", ""))}) + ending


def _describe_builds(run: Record) -> Iterator[str]:
    for peer, build in results.builds(run).items():
        ids = f"module {build['module'][:12]}, provider {build['provider'][:12]}"
        yield f"  - {PEERS[peer].title}: {_text(build['checkout'])}, {_text(ids)}."


def markdown(runs: Sequence[Record]) -> str:
    table = results.summarise(runs)
    measured = [case for case in CASES.values() if peers_in(table, [case])]
    lines = []
    for run in runs:
        lines += [_describe(run, machine) for machine in results.machines(run)]
        lines += _describe_builds(run)
    parts = ["\n".join(lines), "Medians, with the range of the rounds in brackets."]
    for where, kind, names in (
        ("on shaped fabrics", (True, "plain"), _SHAPED),
        ("on direct", (False, "plain"), _DIRECT),
        ("of both ends together", (False, "counting"), ("instructions_per_packet",)),
        ("over virtio-net", (False, "pair"), ("mbit",)),
    ):
        cases = [case for case in measured if (bool(case.ceiling), case.guest) == kind]
        alone = [case for case in cases if not case.load.neighbour]
        parts += [_figure_table(table, where, alone, figure) for figure in names]
        parts += [_fairness_table(table, case) for case in cases if case.load.neighbour]
        parts.append(_settings_table(table, cases))
    parts.append(_table("Failures", ["Case", "Peer", "Rounds", "Cause"], _failures(table)))
    heads = ["Case", "Figure", "MRC", "Target", "Verdict"]
    parts.append(_table("Targets", heads, map(_verdict_row, judge.verdicts(table))))
    parts.append(_comparison_table(table))
    return "\n\n".join(filter(None, parts)) + "\n"


_PROGRESS = {
    "mbit": "{} Mb/s",
    "percent_of_ceiling": "{} %",
    "messages_per_s": "{}/s",
    "median_us": "median {} us",
    "p99_us": "p99 {} us",
    "mean_us": "mean {} us",
    "max_us": "max {} us",
    "neighbour_mbit": "one QP {} Mb/s",
    "neighbour_percent": "its share {} %",
    "busy_ns_per_byte": "busy {} ns/B",
    "kernel_ns_per_byte": "kernel {} ns/B",
    "instructions_per_packet": "{} instructions a packet",
    "jain": "Jain {}",
    "recovery_s": "back in {} s",
    "resent_percent": "resent {} %",
    "needless_percent": "needless {} %",
}


def progress(sample: Record) -> str:
    found = {} if "error" in sample else results.figures(sample)
    words = [text.format(number(found[name])) for name, text in _PROGRESS.items() if name in found]
    if len(carried := [path["bytes"] for path in sample.get("paths", [])]) > 1:
        words.append("paths " + " ".join(f"{100 * n / max(1, sum(carried)):.0f}" for n in carried))
    outcome = f"FAILED: {sample['error']}" if "error" in sample else ", ".join(words)
    return f"{sample['case']:<12} {sample['peer']:<10} {sample['settings']:<12} {outcome}"
