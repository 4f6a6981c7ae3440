# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""rdma-core's own examples, and perftest."""

import re

import pytest
import rping
from job import listens_on_cm, listens_on_tcp, ports
from lab import PACKET

from softmrc.bench import fabric
from softmrc.programs import IPV4, IPV6


@pytest.mark.quick("direct-ipv6", "spray4-ipv4")
@pytest.mark.parametrize("addresses", [IPV4, IPV6], ids=["ipv4", "ipv6"])
def test_rping(lab, addresses):
    size = 8 * PACKET

    def program(job, rounds):
        rping.start(job, addresses["b"], rounds, size)

    for rounds, output in lab.run(program, 120, 2 * size // PACKET):
        assert rping.correct_rounds(output) == rounds


@pytest.mark.parametrize("operation", ["write", "send", "read"])
def test_perftest_with_rdma_cm(lab, operation):
    size = 16 * PACKET

    def program(job, rounds):
        port = next(ports)
        words = [f"ib_{operation}_bw", "-R", "-F", "-p", port, "-s", str(size), "-n", str(rounds)]
        job.serve(listens_on_cm, port, *words, "-d", lab.b)
        job.start(*words, "-d", lab.a, IPV4["b"])

    for rounds, output in lab.run(program, 500, size // PACKET):
        assert re.search(rf"^ {size} +{rounds} ", output, re.MULTILINE)


@pytest.mark.quick("direct")
def test_ud_pingpong(lab):
    def program(job, rounds):
        port = next(ports)

        def end(device):
            options = ["-c", "-s", "1024", "-n", str(rounds), "-p", port]
            return ["ibv_ud_pingpong", *options, "-d", device, "-g", fabric.gid_index(device)]

        job.serve(listens_on_tcp, port, *end(lab.b))
        job.start(*end(lab.a), "127.0.0.1")

    for rounds, output in lab.run(program, 600, 2, "ud"):
        assert output.count(f"{rounds} iters in") == 2
        assert "invalid data" not in output
