# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""IPv4 on the fabrics, and the routes that RDMA-CM needs. Run inside tools/vm."""

import select
import socket
import subprocess
import time

import pytest
from fabric_tool import PATIENCE, B, fabric, run, stats

A4, B4 = "198.18.10.2", "198.18.11.2"
FLOWS = 100


def test_the_leaves_spread_ipv4_by_its_ports():
    fabric("up spray4 --ipv4 --congestion mark")
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((B4, 9000))
        receiver.settimeout(PATIENCE)
        for flow in range(FLOWS):
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.bind((A4, 10000 + flow))
                sender.sendto(bytes(1000), (B4, 9000))
            assert receiver.recvfrom(1000) == (bytes(1000), (A4, 10000 + flow))
    assert min(stats()["bytes"]) > FLOWS // 10 * 1000


@pytest.mark.parametrize("name", ["direct", "skew4", "planes4"])
def test_ipv4_joins_host_namespaces(name):
    fabric(f"up {name} --ipv4 --host-namespaces")
    run("ip", "netns", "exec", "hosta", "ping", "-c1", "-s3000", f"-w{PATIENCE}", B4)
    assert sum(stats()["bytes"]) > 3000


def test_the_netdev_chooses_the_plane_of_ipv4_and_a_repair_restores_it():
    fabric("up planes4 --ipv4")
    fabric("cut 3 --carrier b")
    fabric("repair 3")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as receiver,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        receiver.bind((B4, 9000))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"a2")
        deadline = time.monotonic() + PATIENCE
        # The kernel takes up to a second to notice the carrier.
        while not select.select([receiver], [], [], 0.1)[0]:
            assert time.monotonic() < deadline
            sender.sendto(bytes(3000), (B4, 9000))
    assert [carried > 3000 for carried in stats()["bytes"]] == [False, False, True, False]


@pytest.mark.parametrize("name", ["direct", "spray4"])
def test_rdma_cm_connects_over_both_ip_versions_with_no_further_route(name):
    fabric(f"up {name} --ipv4")
    fabric("attach rxe")
    run("modprobe", "rdma_ucm")
    for address in (B4, B):
        rping = ["timeout", str(3 * PATIENCE), "stdbuf", "-oL", "rping", "-a", address]
        rping += ["-C3", "-S4096", "-V"]
        with subprocess.Popen([*rping, "-s"]) as server:
            while "LISTEN" not in run("rdma", "resource", "show", "cm_id"):
                assert server.poll() is None
                time.sleep(0.05)
            client = subprocess.run([*rping, "-c", "-v"], stdout=subprocess.PIPE, text=True)
        # Its status is of no use: it ends by closing a channel that another thread still reads.
        assert client.stdout.count("ping data: rdma-ping-") == 3
    # Each round has a Read and a Write.
    assert sum(stats()["bytes"]) > 6 * 4096 and sum(stats("reverse")["bytes"]) > 6 * 4096
