# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The manual's commands for a guest. Runs in a lone guest, and in guest A of a pair."""

import os
import subprocess

import pytest
from manual import blocks_for

_IN_A_PAIR = os.path.exists("/dev/virtio-ports/plugs")
_BLOCKS = blocks_for("device", "netdevs") if _IN_A_PAIR else blocks_for("guest")
_TIDY = """
    fabric down
    for device in /sys/class/infiniband/*; do rdma link delete "${device##*/}"; done
    ip link delete fabric0
    nft flush ruleset
"""
_ADD_DEVICE = """
    mrcctl link add mrc0 eth0 eth1
    until fabric gid mrc0; do sleep 0.1; done
"""


@pytest.mark.parametrize("block", _BLOCKS, ids=str)
def test_in_a_guest(block, tmp_path):
    assert os.uname().nodename == "mrc-guest", "use: tools/dev test commands"
    patience = 20 * int(os.environ["MRC_TIME_SCALE"])
    subprocess.run(["bash", "-c", _TIDY], capture_output=True, timeout=patience)
    if block.place == "device":
        subprocess.run(["bash", "-ec", _ADD_DEVICE], check=True, timeout=patience)
    block.run(tmp_path, patience)
