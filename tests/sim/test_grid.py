# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Sweeps."""

import csv
import os
import pty
import subprocess
import sys

import pytest

from softmrc import LIB

SWEEP = ["--vary=transport.protocol=mrc, roce", "--vary=workload.size=1kB,20kB", "--seeds=2"]


@pytest.fixture
def grid(sim):
    def run(*arguments, **options):
        command = [sys.executable, "-m", "softmrc.sim.grid", "test.yaml", "-o", "it's.csv"]
        return subprocess.run(
            [*command, *arguments],
            cwd=sim.file.parent,
            env=os.environ | {"PYTHONPATH": str(LIB)},
            text=True,
            timeout=120,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    return run


def rows_of(sim):
    return list(csv.DictReader(sim.file.with_name("it's.csv").read_text().splitlines()))


def test_a_sweep_has_every_combination_and_resumes(sim, grid):
    assert "8 runs, 8 of them new" in grid(*SWEEP).stderr
    rows = rows_of(sim)
    assert [(row["transport.protocol"], row["workload.size"], row["seed"]) for row in rows] == [
        (protocol, size, seed)
        for protocol in ("mrc", "roce")
        for size in ("1kB", "20kB")
        for seed in "12"
    ]
    alone = sim.run("transport.protocol=roce", "workload.size=20kB", "seed=2")
    assert (rows[-1]["protocol"], float(rows[-1]["end_us"])) == ("roce", alone["end_us"])

    next(sim.file.with_name("it's.csv.parts").iterdir()).unlink()
    assert "8 runs, 1 of them new" in grid(*SWEEP).stderr
    assert rows_of(sim) == rows


def test_an_edited_input_is_run_again(sim, grid):
    sizes = sim.file.with_name("sizes")
    for size in (100, 200):
        sizes.write_text(f"{size} 1")
        grid("--set=workload={pattern: poisson, file: sizes, arrivals: 3}", "--csv=flows")
        assert [row["size"] for row in rows_of(sim)] == [str(size)] * 3


def test_printed_runs_are_made_elsewhere_and_merged(sim, grid):
    sweep = ["--vary=links=[],[{spine: 0, rate: 1Gbps}]", "--set=name=a; $(b)", "--csv=paths"]
    lines = grid(*sweep, "--print").stdout.splitlines()
    assert len(lines) == 2
    subprocess.run(lines[0], shell=True, cwd="/", check=True)
    assert "1 of 2 runs are missing" in grid(*sweep, "--merge").stderr
    subprocess.run(lines[1], shell=True, cwd="/", check=True)
    assert "2 runs, 0 of them new" in grid(*sweep, "--merge").stderr
    rows = rows_of(sim)
    assert {row["scenario"] for row in rows} == {"a; $(b)"}
    assert [row["links"] for row in rows[::4]] == ["[]", "[{spine: 0, rate: 1Gbps}]"]
    assert int(rows[4]["data_bytes"]) < int(rows[0]["data_bytes"]) / 2


def test_a_bad_value_is_refused_before_any_run(sim, grid):
    done = grid("--vary=transport.mtu=4096,1500")
    assert done.returncode == 1
    assert "test.yaml 1500: --set 'transport.mtu=1500': transport.mtu: must be" in done.stderr
    assert not list(sim.file.parent.glob("*.csv*"))


def test_a_failed_run_is_named_and_a_terminal_sees_progress(sim, grid):
    ours, theirs = pty.openpty()
    done = grid("--set=workload.size=1", "--vary=links=[],[{host: 0, spine: 0}]", stderr=theirs)
    os.close(theirs)
    shown = ""
    while "matches no link" not in shown:
        shown += os.read(ours, 4096).decode()
    os.close(ours)
    assert done.returncode == 1
    assert "] 2 of 2 runs" in shown and "1 of 2 runs failed" in shown
    assert len(list(sim.file.with_name("it's.csv.parts").iterdir())) == 1
