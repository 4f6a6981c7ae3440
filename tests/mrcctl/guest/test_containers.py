# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The tools report what the kernel does for a process in another network namespace."""

import subprocess

import pytest
from tool import PATIENCE, attempt, complaints, data, inside, mrcctl, refusal, shell, until

HOST, POD, FAR = "fd00:c::1", "fd00:c::2", "fd00:c::9"
IN_POD, IN_FAR = inside("pod"), inside("far")


@pytest.fixture(scope="module", autouse=True)
def hosts():
    shell(f"""ip netns add far; ip netns add pod
        ip link add h0 up mtu 4400 type veth peer name f0 mtu 4400 netns far
        ip address add {HOST}/64 dev h0 nodad
        printf 'link set lo up\\n link set f0 up\\n address add {FAR}/64 dev f0 nodad' |
            ip -n far -batch -
        ip -n pod link set lo up
        mrcctl link add mrc0 h0; {IN_FAR} mrcctl link add mrc_far f0""")
    yield
    shell("mrcctl link delete mrc0; ip link delete h0; ip netns delete pod; ip netns delete far")


@pytest.fixture
def pod(request):
    shell(f"""ip link add eth0 netns pod link h0 type {getattr(request, "param", "macvlan")}
        printf 'link set eth0 up\\n address add {POD}/64 dev eth0 nodad' | ip -n pod -batch -""")
    until(lambda: POD in attempt("doctor", prefix=IN_POD).stdout)
    yield
    shell("ip -n pod link delete eth0; ip -n far neighbour flush dev f0")


@pytest.mark.parametrize("pod", ["macvlan", "ipvlan mode l2"], indirect=True)
def test_a_pod_is_examined_probes_and_writes_from_its_own_address(pod):
    assert complaints(FAR, IN_POD) == {}
    report = data(f"probe {FAR} --spread 2 --count 2 --timeout 5", prefix=IN_POD)
    assert (report["device"], report["local"], report["lossy"]) == ("mrc0", POD, [])
    assert f"{POD}) to mrc_far" in shell(f"{IN_POD} mrc-write-check -d mrc0 -D mrc_far --bytes 9K")


def test_a_pod_sees_its_own_limits_and_neither_changes_nor_watches_the_host(pod):
    shell("ip -n pod link set eth0 mtu 1500")
    found = complaints(prefix=f"{IN_POD} prlimit --memlock=65536 unshare --map-root-user")
    assert set(found) == {"mtu", "memlock"}
    assert "eth0 has MTU 1500" in found["mtu"]["message"]
    for line in "port set mrc0 1 down", "link delete mrc0", "format add mrc0 1 mode udp":
        assert "only from the network namespace of its netdev" in refusal(line, prefix=IN_POD)
    assert "its events go only to" in refusal("monitor", prefix=IN_POD)
    assert f"does not have the address {POD}" in refusal(
        f"probe {FAR} --device mrc0 --source {POD}"
    )

    mrcctl("device set mrc0 chaos-drop 100%")
    command = f"mrc-write-check -d mrc0 --bytes 1K --timeout {PATIENCE}".split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as transfer:
        try:
            qp = until(lambda: [qp for qp in data("qp")["qps"] if "remote" in qp])[0]
            assert data("peer")["peers"]
            assert data("qp", prefix=IN_POD)["qps"] == data("peer", prefix=IN_POD)["peers"] == []
        finally:
            mrcctl("device set mrc0 chaos-drop 0")
        assert qp["local"] == HOST and transfer.communicate()[0].startswith("ok")


def test_the_route_check_agrees_with_the_driver_both_ways():
    def verdicts():
        command = f"mrc-write-check -d mrc_far -D mrc0 --bytes 1K --timeout {PATIENCE}"
        wrote = subprocess.run(command.split(), capture_output=True).returncode == 0
        return wrote, set(complaints(HOST, IN_FAR))

    shell("ip -n far -6 rule add priority 9 ipproto udp dport 4971 prohibit")
    assert verdicts() == (False, {"route"})
    shell("""ip -n far -6 rule delete priority 9
        ip -n far -6 rule add priority 8 ipproto udp dport 1-4970 prohibit""")
    assert verdicts() == (True, set())


def test_a_bond_is_examined_without_its_sysfs():
    shell(f"""ip -n far link add bond0 mtu 4400 type bond mode balance-xor
        {IN_FAR} mrcctl link add mrc_bond bond0""")
    found = complaints("--device mrc_bond", IN_FAR)
    shell("ip -n far link delete bond0")
    assert "hashes by layer2" in found["hash"]["message"] and "mtu" not in found
