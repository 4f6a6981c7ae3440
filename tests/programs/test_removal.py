# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Taking the device away from a busy user ends in bounded time. tools/vm watches for splats."""

import subprocess
from pathlib import Path

import disk
import pytest
from job import PATIENCE, Job, wait_until
from lab import MIB, PACKET, count

from softmrc.programs import mpi

pytestmark = pytest.mark.mrc_only

# The command, and the device that it takes away. A has the NVMe host, and B the target.
_REMOVALS = {
    "device_a": ("rdma link delete mrc_a", "mrc_a"),
    "device_b": ("rdma link delete mrc_b", "mrc_b"),
    "netdev": ("ip link delete a0", "mrc_a"),
    "module": ("rmmod rdma_mrc", "mrc_a"),
}
_WRITE_AND_READ = """
    while dd if=/dev/zero of="$1/file" bs=1M count=4 conv=fsync status=none &&
        dd if="$1/file" of=/dev/null bs=1M iflag=direct status=none; do :; done
    exit 1
"""


@pytest.fixture(params=_REMOVALS)
def remove_under(request, bare_lab):
    command, name = _REMOVALS[request.param]
    device = Path("/sys/class/infiniband", name)

    def remove(job):
        busy = count("mrc", "rc") + 8 * MIB // PACKET
        wait_until("data flows", lambda: count("mrc", "rc") > busy or not job.is_running())
        assert job.is_running()
        subprocess.run(command.split(), check=True, timeout=PATIENCE)
        wait_until("the device is gone", lambda: not device.exists())

    bare_lab.use("direct")
    yield remove
    bare_lab.down()


def test_removal_under_a_mounted_nvme_disk(remove_under):
    with Job() as job:
        device, directory = disk.mount(job, 32)
        job.start("bash", "-c", _WRITE_AND_READ, "-", directory)
        remove_under(job)
        assert not job.wait()
        wait_until("the disk is gone", lambda: not device.exists())


def test_removal_under_an_mpi_job(remove_under):
    with Job() as job:
        job.start(*mpi.open_mpi_over_ucx("mrc", MIB, 100_000))
        remove_under(job)
        assert not job.wait()
        assert "a sum is wrong" not in job.output()
