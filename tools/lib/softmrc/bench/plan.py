# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Turns the command line into the steps that the worker takes."""

import argparse

from .. import ToolError
from . import Record, cases
from .model import BASELINE, PEERS, Case, Guest, Peer

CHOICES = sorted({*PEERS, *(peer.family for peer in PEERS.values())} - {BASELINE})


def _entry(options: argparse.Namespace, case: Case, peer: Peer) -> Record:
    rounds = options.rounds if peer.family == "mrc" else options.peer_rounds or options.rounds
    runs_perftest = not (peer.family == "tcp" or case.load.neighbour or case.load.application)
    extra = options.perftest_options if runs_perftest and case.guest != "counting" else ""
    settings = [f"{each} {extra}".strip() for each in case.settings[peer.name]]
    return {"rounds": rounds, "settings": settings}


def steps(options: argparse.Namespace) -> list[Record]:
    only = set(options.only.split(",") if options.only else CHOICES)
    if unknown := only - set(CHOICES):
        raise ToolError(f"no peer '{min(unknown)}'; there are: {', '.join(CHOICES)}")
    found = []
    for case in cases.select(options.cases):
        peers = [PEERS[name] for name in case.settings if only & {name, PEERS[name].family}]
        if peers:
            entries = {peer.name: _entry(options, case, peer) for peer in peers}
            if options.baseline and "mrc" in entries:
                entries = {"mrc": entries["mrc"], BASELINE: entries["mrc"], **entries}
            seconds = options.seconds or case.seconds
            found.append({"case": case.name, "seconds": seconds, "peers": entries})
    if not found:
        raise ToolError(f"none of these cases measures {options.only}")
    if options.baseline and "mrc" not in families(found):
        raise ToolError("--baseline is compared with mrc; add that to --only")
    if options.baseline and "pair" in by_guest(found):
        raise ToolError("--baseline cannot change the build in a pair; leave out one of the two")
    return found


def by_guest(plan: list[Record]) -> dict[Guest, list[Record]]:
    """The steps of each boot."""
    boots: dict[Guest, list[Record]] = {}
    for step in plan:
        boots.setdefault(cases.CASES[step["case"]].guest, []).append(step)
    return boots


def turns(peers: Record, number: int) -> list[str]:
    """Who is measured in a round, in order. The two builds change places in every other one."""
    order = list(peers)
    if BASELINE in peers and number % 2:
        order[:2] = order[1], order[0]
    return [peer for peer in order if number < peers[peer]["rounds"]]


def families(plan: list[Record]) -> set[str]:
    return {PEERS[peer].family for step in plan for peer in step["peers"]}


def has_neighbours(plan: list[Record]) -> bool:
    return any(cases.CASES[step["case"]].load.neighbour for step in plan)


def has_allreduce(plan: list[Record]) -> bool:
    return any(cases.CASES[step["case"]].load.application == "allreduce" for step in plan)


def time_limit(plan: list[Record]) -> int:
    """Only a hung kernel gets here, as each sample has a limit of its own."""
    return 120 + sum(
        int((60 + 10 * step["seconds"]) * (entry["rounds"] + len(entry["settings"])))
        for step in plan
        for entry in step["peers"].values()
    )
