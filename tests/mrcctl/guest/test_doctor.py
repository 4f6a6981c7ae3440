# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

from tool import attempt, complaints, mrcctl, shell


def test_a_sound_host_and_a_careless_user(no_device):
    mrcctl("link add mrc0 d0")
    assert complaints("fd00:d::2") == {}
    user = "env -u RDMAV_DRIVERS prlimit --memlock=65536 setpriv --bounding-set -ipc_lock"
    found = complaints("fd00:e::2", user)
    assert set(found) == {"provider", "memlock", "route"}
    assert "RDMAV_DRIVERS" in found["provider"]["remedy"]
    assert "only 64 KiB" in found["memlock"]["message"]
    assert "none from fd00:d::1 to fd00:e::2 through d0" in found["route"]["message"]


def test_each_remedy_cures_its_fault(no_device):
    shell("""ip -batch - <<END
        link add d3 mtu 1500 type dummy
        address add 10.9.0.1/24 dev d2
        route add 10.8.0.0/16 nexthop via 10.9.0.2 nexthop via 10.9.0.3\nEND
        mrcctl link add mrc0 d3
        mrcctl device set mrc0 chaos-drop 1%""")
    found = complaints()
    assert set(found) == {"gid", "port", "mtu", "hash", "chaos"}
    assert "limits the path MTU to 1024" in found["mtu"]["message"]
    remedies = "\n".join(finding["remedy"].split(", and")[0] for finding in found.values())
    shell(remedies.replace("ADDRESS/LENGTH", "10.7.0.1/24"))
    assert complaints("10.7.0.2") == {}
    assert set(complaints("10.6.0.2")) == {"route"}


def test_a_hash_without_the_source_port_does_not_spread_udp_formats(no_device):
    shell("ip route add fd00:f::/64 nexthop via fd00:d::2 nexthop via fd00:d::3")
    try:
        assert "EVs of a udp format" in complaints()["hash"]["message"]
        mrcctl("link add mrc0 d0")
        mrcctl("format add mrc0 1 mode udp")
        assert complaints() == {}
        mrcctl("ev-profile add mrc0 1 source auto format 1")
        found = complaints()
        assert set(found) == {"hash"}
        assert "EVs of a udp format" in found["hash"]["message"]
    finally:
        shell("ip route delete fd00:f::/64")


def test_missing_modules():
    shell("rmmod rdma_mrc ib_uverbs")
    try:
        assert set(complaints()) == {"module", "ib_uverbs"}
        shell("mount -t tmpfs none /sys/module; mkdir /sys/module/ib_core")
        shell("echo OE >/sys/module/ib_core/taint")
        found = complaints()
        shell("umount /sys/module")
        assert "not the kernel's own" in found["ib_core"]["message"]
    finally:
        shell('modprobe ib_uverbs; insmod "$MRC_MODULE"')
    assert "fix: mrcctl link add" in attempt("doctor").stdout


def test_a_module_of_another_abi_is_named_with_both_versions(no_device):
    mrcctl("link add mrc0 d0")
    version = "/sys/class/infiniband/mrc0/device/infiniband_verbs/*/abi_version"
    ours = int(shell(f"cat {version}"))
    shell(f"echo 7 >/run/abi; mount --bind /run/abi {version}")
    try:
        found = complaints()["provider"]
    finally:
        shell(f"umount {version}")
    assert found["message"] == f"the module has ABI version 7 and mrcctl has {ours}"
    assert "from one release" in found["remedy"]
