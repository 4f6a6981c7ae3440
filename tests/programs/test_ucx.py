# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""UCX's own benchmark. The MPI tests check the bytes that UCX delivers."""

import re

import pytest
from job import listens_on_tcp, ports
from lab import PACKET

from softmrc.programs import mpi

_SIZE = 64 * PACKET


@pytest.mark.quick("direct-ud-tag_bw")
@pytest.mark.parametrize(
    ("kind", "test"), [("rc", "tag_bw"), ("rc", "ucp_put_bw"), ("ud", "tag_bw")]
)
def test_ucx_perftest(lab, kind, test):
    def program(job, rounds):
        port = next(ports)

        def end(device):
            return ["env", *mpi.ucx_environment(device, f"{kind}_v"), "ucx_perftest", "-p", port]

        job.serve(listens_on_tcp, port, *end(lab.b))
        job.start(*end(lab.a), "127.0.0.1", "-t", test, "-s", str(_SIZE), f"-n{rounds}", "-w1")

    for rounds, output in lab.run(program, 100 if lab.cuts else 20, _SIZE // PACKET, kind):
        assert re.search(rf"^Final: +{rounds} ", output, re.MULTILINE)
