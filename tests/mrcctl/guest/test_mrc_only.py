# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The setting that leaves stock programs only what an MRC NIC would give them."""

import subprocess

import pytest
from tool import PATIENCE, data, mrcctl, shell

SEND = "fabric perftest mrc ib_send_bw -s 8192 -n 10 --use_old_post_send"
WRITE = "fabric perftest mrc ib_write_bw -s 8192 -n 10"


@pytest.fixture(autouse=True)
def fabric():
    shell("fabric up direct; fabric attach mrc")
    yield
    shell("fabric down")


def counters(device):
    return data(f"stats {device}")["devices"][0]["counters"]


def test_mrc_only_refuses_a_send_and_lets_a_write_through():
    usual = mrcctl("export")
    for device in "mrc_a", "mrc_b":
        mrcctl(f"device set {device} mrc-only on")
    assert mrcctl("export").count("mrc-only: on") == 2
    assert "ATOMIC_NONE" in shell("ibv_devinfo -v -d mrc_a")

    refused = subprocess.run(SEND.split(), capture_output=True, text=True, timeout=PATIENCE)
    assert "ib_send_bw failed" in refused.stderr
    assert "Couldn't post send" in refused.stderr
    shell(WRITE)
    assert counters("mrc_b")["rx_data_bytes"] == 10 * 8192
    assert counters("mrc_a")["ext_tx_packets"] == 0

    mrcctl("apply -", usual)
    assert "ATOMIC_HCA" in shell("ibv_devinfo -v -d mrc_a")
    shell(SEND)
    assert counters("mrc_b")["ext_rx_sends"] == 10
