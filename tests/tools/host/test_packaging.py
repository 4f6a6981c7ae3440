# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The parts of installation that compile nothing. tests/install has the rest."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from softmrc import BUILD, CHECKOUT, output_of


def make(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["make", "-s", "-C", CHECKOUT, *arguments], capture_output=True, text=True
    )


def refusal(directory: Path, *settings: str) -> str:
    done = make("module", f"BUILD={directory}/build", *settings)
    assert done.returncode
    assert not list(directory.rglob("*.o"))
    return done.stderr


def test_missing_kernel_options_are_named(tmp_path: Path) -> None:
    message = refusal(tmp_path, "CONFIG_NETFILTER=", "CONFIG_INFINIBAND_USER_ACCESS=")
    assert "without CONFIG_NETFILTER CONFIG_INFINIBAND_USER_ACCESS, which" in message


def test_an_old_kernel_is_refused(tmp_path: Path) -> None:
    assert "needs Linux 6.12 or later" in refusal(tmp_path, "VERSION=6", "PATCHLEVEL=8")


def test_a_space_in_the_path_is_named(tmp_path: Path) -> None:
    assert "path with a space" in refusal(tmp_path / "my projects")


def test_a_foreign_ib_core_is_named(tmp_path: Path) -> None:
    modules = tmp_path / "lib/modules" / make("kernel-release").stdout.strip()
    modules.mkdir(parents=True)
    (modules / "modules.dep").write_text("updates/dkms/ib_core.ko: updates/dkms/mlx_compat.ko\n")
    message = refusal(tmp_path, f"INSTALL_MOD_PATH={tmp_path}")
    assert f"{modules}/updates/dkms/ib_core.ko replaces the kernel's own" in message


def dkms_builds(release: str, modules: Path) -> bool:
    script = "kernelver=$0 install_tree=$1; . ./dkms.conf && [[ $0 =~ $BUILD_EXCLUSIVE_KERNEL ]]"
    return subprocess.run(["bash", "-c", script, release, modules], cwd=CHECKOUT).returncode == 0


@pytest.mark.parametrize(
    ("release", "built"),
    [("5.15.0", False), ("6.1.0-28", False), ("6.11.9", False)]
    + [("6.12.0", True), ("6.20.1", True), ("7.0.0", True), ("10.1.0", True)],
)
def test_dkms_passes_over_old_kernels(release: str, built: bool, tmp_path: Path) -> None:
    assert dkms_builds(release, tmp_path) == built


@pytest.mark.parametrize(("place", "built"), [("kernel/drivers", True), ("updates/dkms", False)])
def test_dkms_passes_over_a_foreign_ib_core(place: str, built: bool, tmp_path: Path) -> None:
    (tmp_path / "6.12.0").mkdir()
    lines = f"{place}/ib_core.ko.xz:\nupdates/dkms/rdma_mrc.ko: {place}/ib_core.ko.xz\n"
    (tmp_path / "6.12.0/modules.dep").write_text(lines)
    assert dkms_builds("6.12.0", tmp_path) == built


def test_dkms_asks_for_the_options_that_kconfig_does() -> None:
    kconfig = (CHECKOUT / "drivers/infiniband/sw/mrc/Kconfig").read_text()
    needs = " ".join(re.findall(r"^\t(?:depends on|select) (.*)", kconfig, re.MULTILINE))
    asked = re.findall(r"\bCONFIG_(\w+)", (CHECKOUT / "dkms.conf").read_text())
    assert asked == re.findall(r"\w+", needs)


def test_the_provider_follows_an_upgrade_of_rdma_core(tmp_path: Path, monkeypatch) -> None:
    system = Path(output_of("pkg-config", "--path", "libibverbs").strip()).read_text()
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    for release, name in ((44, "rdmav34"), (59, "rdmav59")):
        upgraded = re.sub(r"Version: .*", f"Version: 1.14.{release}.0", system)
        (tmp_path / "libibverbs.pc").write_text(upgraded)
        make("product-userspace", f"BUILD={tmp_path}", "USERSPACE_TARGET=help").check_returncode()
        assert name in (tmp_path / "product/userspace/provider/cmake_install.cmake").read_text()


def install_user_space(destination: Path) -> None:
    output_of("env", f"DESTDIR={destination}", "cmake", "--install", BUILD / "userspace")
    subprocess.run(
        [CHECKOUT / "packaging/manifest", "add"],
        input=(BUILD / "userspace/install_manifest.txt").read_bytes(),
        env={**os.environ, "DESTDIR": str(destination), "PREFIX": "/usr/local"},
        check=True,
    )


def test_uninstall_leaves_a_later_installation_registered(tmp_path: Path) -> None:
    install_user_space(tmp_path)
    registration = tmp_path / "etc/libibverbs.d/mrc.driver"
    registration.write_text("driver /opt/later/lib/libibverbs/libmrc\n")
    assert make("uninstall", f"DESTDIR={tmp_path}").returncode == 0
    assert list(tmp_path.rglob("*mrc*")) == [registration]


def test_uninstall_removes_all_of_ours_and_nothing_else(tmp_path: Path) -> None:
    others = [tmp_path / "usr/local/bin/other", tmp_path / "usr/local/include/mrc/other.h"]
    for path in others:
        path.parent.mkdir(parents=True)
        path.touch()
    install_user_space(tmp_path)
    _, provider = (tmp_path / "etc/libibverbs.d/mrc.driver").read_text().split()
    assert list(tmp_path.glob(f"{provider[1:]}-rdmav*.so"))

    assert make("uninstall", f"DESTDIR={tmp_path}").returncode == 0
    assert sorted(path for path in tmp_path.rglob("*") if not path.is_dir()) == others
    assert list(tmp_path.rglob("*mrc*")) == [others[1].parent]
    assert "installed-files is missing" in make("uninstall", f"DESTDIR={tmp_path}").stderr


def test_add_to_kernel_changes_nothing_in_another_kind_of_tree(tmp_path: Path) -> None:
    done = subprocess.run([CHECKOUT / "tools/add-to-kernel", tmp_path], capture_output=True)
    assert done.returncode == 1
    assert b"drivers/infiniband/Kconfig" in done.stderr
    assert not list(tmp_path.iterdir())


DRIVER = "drivers/infiniband/sw/mrc"
# For each header, what the newest kernel has there and what Linux 6.12 has.
HEADERS = {
    "include/linux/hrtimer.h": ("hrtimer_setup", "hrtimer_init"),
    "include/net/flow.h": ("flowi4_dscp", "flowi4_tos"),
    "include/rdma/ib_umem.h": ("ib_umem_get_va", "ib_umem_get"),
    "include/rdma/ib_verbs.h": ("ib_dmah", "reg_user_mr"),
}


def kernel_tree(tree: Path, old: bool) -> Path:
    files = {
        "drivers/infiniband/Kconfig": 'source "drivers/infiniband/sw/siw/Kconfig"',
        "drivers/infiniband/sw/Makefile": "obj-$(CONFIG_RDMA_SIW) += siw/",
        "tools/testing/selftests/Makefile": "TARGETS += drivers/dma-buf",
        **{header: names[old] for header, names in HEADERS.items()},
    }
    for name, line in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(line + "\n")
    return tree


def contents(directory: Path) -> dict[Path, bytes]:
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in files}


def test_the_newest_tree_gets_the_driver_as_it_is_and_nothing_of_compat(tmp_path: Path) -> None:
    output_of(CHECKOUT / "tools/add-to-kernel", kernel_tree(tmp_path, old=False))
    assert contents(tmp_path / DRIVER) == contents(CHECKOUT / DRIVER)
    assert not [path for path in tmp_path.rglob("*") if path.name in ("compat", "crc_fold.h")]
    sources = b"".join(contents(tmp_path / DRIVER).values())
    assert not re.search(rb"MRC_HAVE_|LINUX_VERSION_CODE|compat\.h", sources)


def test_an_old_tree_gets_no_name_that_it_lacks(tmp_path: Path) -> None:
    output_of(CHECKOUT / "tools/add-to-kernel", kernel_tree(tmp_path, old=True))
    sources = b"".join(contents(tmp_path / DRIVER).values()).decode()
    for newest, older in HEADERS.values():
        assert newest not in sources and older in sources


def test_a_tree_that_the_driver_cannot_fit_is_left_unchanged(tmp_path: Path) -> None:
    (kernel_tree(tmp_path, old=True) / "include/net/flow.h").write_text("/* flowi4_dscp */\n")
    before = contents(tmp_path)
    done = subprocess.run([CHECKOUT / "tools/add-to-kernel", tmp_path], capture_output=True)
    assert done.returncode == 1
    assert b"flow.h has neither flowi4_dscp nor flowi4_tos" in done.stderr
    assert contents(tmp_path) == before


def test_a_use_that_cannot_be_adapted_is_named(tmp_path: Path) -> None:
    driver = Path(shutil.copytree(CHECKOUT / DRIVER, tmp_path / "driver"))
    (driver / "new.c").write_text("\treturn fl4.flowi4_dscp == wanted;\n")
    command = [CHECKOUT / "tools/lib/adapt-driver", kernel_tree(tmp_path, old=True), driver]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 1
    assert b"lacks flowi4_dscp, and no rule fits its use in new.c" in done.stderr
