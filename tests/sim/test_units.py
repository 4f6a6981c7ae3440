# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Units as people type them, in the simulator and in the lab."""

import json

import pytest

from softmrc.fabric import FabricError, units

RATES = {
    200e9: ["200gbps", "200 Gb/s", "200Gbit/s", "200GBit", "200G", "0.2 Tbps", "2e11bps"],
    25e6: ["25mbit", "25Mbps", "25\u00a0Mb/s", "25000KBIT"],
}
TIMES = {
    1e-6: ["1\u00b5s", "1\u03bcs", "1 usec", "1US", "1000ns"],
    0.5: ["500 msec", ".5s"],
    0: ["0"],
}
BAD_RATES = {
    "100GBps": "100Gbps if it is in bits, or 800Gbps if in bytes",
    "25 MB/s": "25Mbps if it is in bits, or 200Mbps if in bytes",
    "100": "a rate",
    "100gibps": "a rate",
    "1,5Gbps": "a rate",
}


def spellings(table):
    return [(text, value) for value, texts in table.items() for text in texts]


def link_with(sim, key, text):
    described = json.loads(sim.output("--describe", f"--set=fabric.link.{key}={text}"))
    return described["fabric"]["link"][key]


@pytest.mark.parametrize("text, rate", spellings(RATES))
def test_a_rate_is_read(sim, text, rate):
    assert link_with(sim, "rate", text) == pytest.approx(rate)
    assert units.bits_per_second("--rate", text) == pytest.approx(rate)


@pytest.mark.parametrize("text, time", spellings(TIMES))
def test_a_time_is_read(sim, text, time):
    assert link_with(sim, "delay", text) == pytest.approx(time)
    assert units.seconds("--delay", text) == pytest.approx(time)


@pytest.mark.parametrize("text, size", [("1mib", 2**20), ("64 KIB", 2**16), ("2kb", 2000)])
def test_a_size_is_read(sim, text, size):
    assert sim.lone(f"workload.size={text}")["bytes"] == size


@pytest.mark.parametrize("text, cause", BAD_RATES.items())
def test_a_doubtful_rate_is_refused(sim, text, cause):
    assert cause in sim.refusal(f"--set=fabric.link.rate={text}")
    with pytest.raises(FabricError, match=cause):
        units.bits_per_second("--rate", text)


@pytest.mark.parametrize(
    "text, choice",
    [
        ("64K", "64kB for powers of 1000, or 64KiB for powers of 1024"),
        ("64KB", "64kB for powers of 1000, or 64KiB for powers of 1024"),
        ("1m", "1MB for powers of 1000, or 1MiB for powers of 1024"),
        ("8Mb", "8MB if it is in bytes, or 1MB if in bits"),
    ],
)
def test_an_ambiguous_size_names_the_choice(sim, text, choice):
    assert f"'{text}' is ambiguous; write {choice}" in sim.refusal(f"--set=workload.size={text}")
