# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Programs that ask for no device must keep running once ours is there, with or without rxe's."""

import re

import pytest
import rping
from job import Job
from lab import MIB, count

from softmrc.bench import fabric
from softmrc.programs import IPV4, mpi

pytestmark = pytest.mark.mrc_only

_ROUNDS = 3


@pytest.fixture(scope="module", params=["mrc", "rxe_then_mrc", "mrc_then_rxe"])
def families(request):
    return request.param.split("_then_")


@pytest.fixture(autouse=True)
def devices(bare_lab, families):
    bare_lab.use("direct", *families)


def output_of_job(*command):
    with Job() as job:
        job.start(*command)
        return job.finish()


def test_default_mpich(families):
    # UCX would choose IPv4, over which it hangs on rxe whether or not we are there.
    gid = [f"UCX_IB_GID_INDEX={fabric.gid_index('rxe_a')}"] if "rxe" in families else []
    ranks = ["-n", "2", *mpi.allreduce("mpich", MIB, _ROUNDS)]
    output = output_of_job("env", *gid, *mpi.MPICH, *ranks)
    assert output.count("correct at") == _ROUNDS


def test_default_open_mpi():
    ranks = ["-H", "localhost:2", "-n", "2", *mpi.allreduce("openmpi", MIB, _ROUNDS)]
    assert output_of_job(*mpi.OPEN_MPI, *ranks).count("correct at") == _ROUNDS


def test_ucx_opens_both_transports_on_every_device(families):
    output = output_of_job("ucx_info", "-d")
    opened = set(re.findall(r"Transport: (\w+_verbs)\n# +Device: (\w+):1", output))
    devices = [f"{family}_{side}" for family in families for side in "ab"]
    assert opened == {(name, device) for name in ("rc_verbs", "ud_verbs") for device in devices}
    assert "failed to open" not in output


@pytest.mark.quick("rxe_then_mrc")
def test_rdma_cm_takes_the_device_that_was_added_first(families):
    before = [count(family, "rc") for family in families]
    with Job() as job:
        rping.start(job, IPV4["b"], _ROUNDS, 64)
        assert rping.correct_rounds(job.finish()) == _ROUNDS
    first, *others = (
        count(family, "rc") - old for family, old in zip(families, before, strict=True)
    )
    assert first >= 2 * _ROUNDS and not any(others)
