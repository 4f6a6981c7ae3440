# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A probe that waits for its answer does not hold generic netlink's lock."""

import subprocess

import pytest
from tool import MRCCTL, data, mrcctl, shell, until


@pytest.mark.usefixtures("no_device")
def test_another_family_comes_and_goes_while_a_probe_waits():
    mrcctl("link add mrc0 d0")
    shell("modprobe drop_monitor")
    command = [MRCCTL, "probe", "fd00:d::2", "--spread=1", "--tries=1", "--timeout=5"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as probe:
        until(lambda: data("stats")["devices"][0]["counters"]["tx_endpoint_requests"])
        shell("rmmod drop_monitor")
        mrcctl("link delete mrc0")
        assert b"the device has been deleted" in probe.communicate()[1]
