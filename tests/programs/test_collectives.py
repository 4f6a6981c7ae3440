# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""All-reduces in Open MPI, MPICH and Gloo, and NCCL's transport. Each checks its own results."""

import re

import pytest
from lab import MIB, PACKET

from softmrc import CACHE, output_of
from softmrc.bench import fabric
from softmrc.programs import build, mpi

_NCCL = CACHE / "nccl/lib/libnccl.so.2"
_MPI = {
    "openmpi_ucx": mpi.open_mpi_over_ucx,
    "openmpi_libfabric": lambda _, size, rounds: mpi.open_mpi_over_libfabric(size, rounds),
    "mpich": mpi.mpich_over_ucx,
}


@pytest.mark.quick("spray4-openmpi_ucx")
@pytest.mark.parametrize("library", _MPI)
def test_mpi_allreduce(lab, library):
    def program(job, rounds):
        job.start(*_MPI[library](lab.family, MIB, rounds))

    for rounds, output in lab.run(program, 30, 2 * MIB // PACKET):
        assert output.count("correct at") == rounds


def test_gloo_allreduce(lab):
    def program(job, rounds):
        ends = [word for device in (lab.a, lab.b) for word in (device, fabric.gid_index(device))]
        job.start(build.path("allreduce-gloo"), *ends, str(rounds))

    # In a ring of four, each rank sends one and a half times the vector.
    for _, output in lab.run(program, 6, 6 * MIB // PACKET):
        assert output.count("all sums correct") == 4


@pytest.fixture(scope="module")
def nccl_table():
    return re.findall(r"^(\w+) \w ncclNetIb$", output_of("nm", "-p", _NCCL), re.MULTILINE)[0]


@pytest.mark.parametrize("qps", [1, 4], ids=["1qp", "4qps"])
def test_nccl_ib_transport(lab, nccl_table, qps):
    settings = {
        "SOCKET_IFNAME": "lo",
        "IB_HCA": f"{lab.family}_",
        "IB_GID_INDEX": fabric.gid_index(lab.a),
        "IB_QPS_PER_CONNECTION": qps,
        "IB_SPLIT_DATA_ON_QPS": 1,
    }

    def program(job, rounds):
        environment = [f"NCCL_{name}={value}" for name, value in settings.items()]
        arguments = [_NCCL, nccl_table, lab.a, lab.b, str(rounds)]
        job.start("env", *environment, build.path("nccl-net"), *arguments)

    for _, output in lab.run(program, 15, 2 * MIB // PACKET):
        assert "transport IB\n" in output and "all bytes correct" in output
