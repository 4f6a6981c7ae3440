# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What is shipped for Prometheus."""

import re
import subprocess
from pathlib import Path

import pytest
from tool import PROMETHEUS

from softmrc import CHECKOUT

RULES = (CHECKOUT / "packaging/alerts.yaml").read_text()
CASES = Path(__file__).with_name("alerts.yaml")


def test_each_alert_fires_when_it_should():
    subprocess.run([PROMETHEUS / "promtool", "test", "rules", CASES], check=True)
    tested = re.findall(r"alertname: (\w+)", CASES.read_text())
    assert tested == re.findall(r"alert: (\w+)", RULES)


def test_the_alerts_name_only_metrics_that_exist():
    counters = (CHECKOUT / "drivers/infiniband/sw/mrc/proto/counter_list.h").read_text()
    others = (CHECKOUT / "userspace/mrcctl/metrics.cpp").read_text()
    for name in re.findall(r"mrc_(\w+)", RULES):
        assert f'"{name}"' in others or f'"{name.removesuffix("_total")}"' in counters


@pytest.mark.parametrize(("status", "left"), [(0, "stats --prometheus\n"), (1, "old")])
def test_the_service_replaces_its_file_only_with_a_whole_one(tmp_path, status, left):
    unit = (CHECKOUT / "packaging/soft-mrc-metrics.service.in").read_text()
    command = re.search(r"ExecStart=(.*)", unit.replace("@CMAKE_INSTALL_FULL_BINDIR@", "."))[1]
    (tmp_path / "mrcctl").write_text(f'#!/bin/sh\necho "$@"; exit {status}')
    (tmp_path / "mrcctl").chmod(0o755)
    (tmp_path / "a.prom").write_text("old")
    done = subprocess.run(f"METRICS=a.prom {command}", shell=True, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "a.prom").read_text()) == (status, left)
