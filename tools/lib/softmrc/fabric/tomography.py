# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Finds the fewest links whose losses explain those of probes along known paths.

Each lane is taken to lose probes at random, at a rate of its own, and every path a few besides.
A suspect is one direction of a link, or both. Suspects are added for as long as one makes the
probes far likelier, and dropped when the others explain the probes nearly as well.
"""

from __future__ import annotations

import math

from .clos import LaneName

# What a healthy path may lose, as to a full queue.
_BACKGROUND = 0.002
# Of the logarithm of the likelihood. A suspect must gain this much, which takes about four losses.
_EVIDENCE = 12.0
# Suspects that come within this of each other cannot be told apart.
_TIE = 3.0
_ALL = 1 - 1e-9
_MAX_FAULTS = 64

# A link, and up, down or both.
Suspect = tuple[str, str]


class Path:
    def __init__(self, lanes: list[LaneName], sent: int, lost: int) -> None:
        self.lanes, self.sent, self.lost = lanes, sent, lost


class Fault:
    def __init__(self, suspects: list[Suspect], loss: float, paths: list[Path]) -> None:
        # The likeliest, then the other links that would explain the probes as well.
        self.suspects = suspects
        self.loss = loss
        self.sent = sum(path.sent for path in paths)
        self.lost = sum(path.lost for path in paths)


def _logarithm(path: Path, survival: float) -> float:
    return (path.sent - path.lost) * math.log(survival) + path.lost * math.log1p(-survival)


class _Model:
    def __init__(self, paths: list[Path]) -> None:
        # How often each path crosses each suspect.
        crossings: dict[Suspect, dict[Path, int]] = {}
        for path in paths:
            for link, direction in path.lanes:
                for suspect in (link, direction), (link, "both"):
                    times = crossings.setdefault(suspect, {})
                    times[path] = times.get(path, 0) + 1
        self.crossings = {
            suspect: times for suspect, times in crossings.items() if any(p.lost for p in times)
        }
        self.survival = dict.fromkeys(paths, 1 - _BACKGROUND)
        self.losses: dict[Suspect, float] = {}

    def set(self, suspect: Suspect, loss: float) -> None:
        factor = (1 - loss) / (1 - self.losses.pop(suspect, 0))
        for path, times in self.crossings[suspect].items():
            self.survival[path] *= factor**times
        if loss:
            self.losses[suspect] = loss

    def fit(self, suspect: Suspect) -> tuple[float, float]:
        """The gain from blaming one that is not yet blamed, and its likeliest loss. The likelihood
        has one peak, where as many probes are lost as it expects."""
        times = self.crossings[suspect]
        arrived = sum((path.sent - path.lost) * n for path, n in times.items())
        lossy = [(self.survival[path], path.lost * n, n) for path, n in times.items() if path.lost]
        low, high = 0.0, _ALL
        for _ in range(16 if arrived else 0):
            loss = (low + high) / 2
            odds = sum(lost / ((1 - loss) ** -n / rest - 1) for rest, lost, n in lossy)
            low, high = (loss, high) if odds > arrived else (low, loss)
        gain = sum(
            _logarithm(path, self.survival[path] * (1 - high) ** n)
            - _logarithm(path, self.survival[path])
            for path, n in times.items()
        )
        return gain, high

    def ranking(self, suspects: list[Suspect]) -> list[tuple[float, float, Suspect]]:
        """The best first. Of equals, "both" says least and so comes first."""
        blamed = {link for link, _ in self.losses}
        free = [each for each in suspects if each not in self.losses]
        free = [each for each in free if each[1] != "both" or each[0] not in blamed]
        fits = [(*self.fit(suspect), suspect) for suspect in free]
        return sorted(fits, key=lambda fit: (-round(fit[0], 3), fit[2]))

    def rivals(self, suspect: Suspect) -> list[Suspect]:
        """Those that share a lossy path with it."""
        lanes = {lane for path in self.crossings[suspect] if path.lost for lane in path.lanes}
        return sorted(lanes | {(link, "both") for link, _ in lanes})

    def reconsider(self) -> None:
        """Gives each place in turn to the suspect that now deserves it, if any does."""
        for suspect in list(self.losses):
            self.set(suspect, 0)
            for gain, loss, best in self.ranking(self.rivals(suspect))[:1]:
                self.set(best, loss if gain > _EVIDENCE else 0)

    def fault_of(self, suspect: Suspect) -> Fault:
        loss = self.losses[suspect]
        self.set(suspect, 0)
        gain = self.fit(suspect)[0]
        ties = {suspect[0]: suspect}
        for rival_gain, _, rival in self.ranking(self.rivals(suspect)):
            if rival_gain > gain - _TIE:
                ties.setdefault(rival[0], rival)
        self.set(suspect, loss)
        return Fault(list(ties.values()), loss, list(self.crossings[suspect]))


def explain(paths: list[Path]) -> list[Fault]:
    """The worst first."""
    model = _Model(paths)
    for _ in range(_MAX_FAULTS):
        ranking = model.ranking(list(model.crossings))
        if not ranking or ranking[0][0] <= _EVIDENCE:
            break
        _, loss, suspect = ranking[0]
        model.set(suspect, loss)
        # Where many links are bad, going over all of them each time would take too long.
        if len(model.losses) < 8:
            model.reconsider()
    model.reconsider()
    faults = [model.fault_of(suspect) for suspect in list(model.losses)]
    return sorted(faults, key=lambda fault: (-fault.loss, fault.suspects))
