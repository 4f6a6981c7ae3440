# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What the comparison publishes."""

import math
from xml.etree import ElementTree

import pytest

from softmrc.sim import plot
from softmrc.sim.compare import losses_of
from softmrc.sim.designs import DESIGNS, MRC, OBLIVIOUS, ROCE_16, SCENARIOS, SRD, UET, finish_of
from softmrc.sim.paper import EXPERIMENTS
from softmrc.sim.published import CHECKS

QUICK = [name for name in CHECKS if name.startswith(("RCCC", "Swift", "SRD", "DCQCN, 2"))]


@pytest.mark.parametrize("name", QUICK)
def test_a_model_agrees_with_its_published_figure(name):
    verdict = CHECKS[name]()
    assert verdict.met, verdict


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name.startswith("5.2.1")])
def test_mrc_agrees_with_its_paper(name):
    verdict = EXPERIMENTS[name]()
    assert verdict.met, verdict


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.label)
def test_every_design_runs_and_has_its_state_counted(design):
    (run,) = design.runs("compare/permutation", 1, "workload.size=20kB")
    assert finish_of(run) < 50
    assert 0 < design.nic_bytes() <= design.nic_bytes(1000)
    assert (design.switch_bytes() > 0) == bool(design.in_switch)


def test_resends_do_not_fall_into_step_with_a_link_that_flaps():
    assert ROCE_16.finish("compare/flapping", 1) < 10_000


def test_a_datagram_that_is_lost_is_no_finish(sim):
    run = sim.lone("transport.protocol=uet-uud", "fabric.link.loss=1%")
    assert run["last_finish_us"] and finish_of(run) == math.inf


def test_the_comparison_names_each_design_that_beats_mrc():
    rest = [100.0] * (len(SCENARIOS) - 1)
    firsts = {MRC: 100.0, OBLIVIOUS: 10.0, UET: 99.0, SRD: 75.0}
    first, second = losses_of({d: [us, *rest] for d, us in firsts.items()}).splitlines()[2:4]
    assert first.endswith("| 100 | SRD (25 %) |")
    assert second.endswith("| 100 | none |")


def test_the_grid_shows_every_cell(tmp_path):
    plot.draw_grid({"a": [1, 12], "b": [1.5, math.inf]}, ["x", "y"], tmp_path / "grid.svg")
    texts = {each.text for each in ElementTree.parse(tmp_path / "grid.svg").iter()}
    assert {"a", "b", "x", "y", "1.00", "12", "1.50", "fails"} <= texts
