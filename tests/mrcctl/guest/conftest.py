# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

import os
import subprocess

import pytest
from monitor import Monitor
from tool import MRCCTL, SAMPLE, mrcctl, shell


@pytest.fixture(scope="session", autouse=True)
def netdevs():
    if not os.environ.get("MRC_MODULE"):
        pytest.skip("these tests rewire the network, so they need tools/vm")
    shell("""ip -batch - <<END
        link add d0 up mtu 4400 type dummy
        link add d1 up mtu 4400 type dummy
        link add d2 up mtu 4400 type dummy
        address add fd00:d::1/64 dev d0 nodad\nEND""")


@pytest.fixture
def no_device():
    """For a test that adds mrc0."""
    yield
    subprocess.run([MRCCTL, "link", "delete", "mrc0"], capture_output=True)


@pytest.fixture
def sample(no_device):
    mrcctl(f"apply {SAMPLE}")


@pytest.fixture
def monitor():
    started = []

    def start(line=""):
        started.append(Monitor(line))
        return started[-1]

    yield start
    for one in started:
        one.stop()
