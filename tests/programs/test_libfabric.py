# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""libfabric's verbs provider, alone and under rxm."""

import re

import pytest
from job import listens_on_tcp, ports
from lab import PACKET

from softmrc.programs import mpi


@pytest.mark.quick("direct-msg")
@pytest.mark.parametrize(
    ("provider", "endpoint", "size", "rounds"),
    # rxm reads a message of this size, where it would send a smaller one.
    [("verbs", "msg", 16 * PACKET, 100), ("verbs;ofi_rxm", "rdm", 128 * PACKET, 20)],
    ids=["msg", "rxm"],
)
def test_fi_pingpong(lab, provider, endpoint, size, rounds):
    def program(job, rounds):
        port = next(ports)

        def end(side):
            # With -c each end fails on a wrong byte.
            options = ["-c", "-p", provider, "-e", endpoint, "-S", str(size), "-I", str(rounds)]
            environment = mpi.libfabric_environment(side)
            return ["env", *environment, "fi_pingpong", *options, "-d", f"{lab.family}_{side}"]

        job.serve(listens_on_tcp, port, *end("b"), "-B", port)
        job.start(*end("a"), "-P", port, "127.0.0.1")

    for done, output in lab.run(program, rounds, 2 * size // PACKET):
        assert len(re.findall(rf"^{size // 1024}k +{done} +={done} ", output, re.MULTILINE)) == 2
