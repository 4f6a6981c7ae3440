# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Setting up changes neither how the host boots nor what runs on it. Nothing is installed here."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from softmrc import CACHE, CHECKOUT, LIB, output_of

# They hold a kernel, shape the initramfs, or enable their services by the files that they ship.
HARMFUL = re.compile(
    r"linux-(image|headers|modules)-.*|grub.*|.*initramfs.*|dracut.*|busybox.*|dkms"
    r"|udev|systemd(-sysv)?|dbus(-daemon)?|rdma-core"
)

# As far as apt's part goes: it runs a package's script with the search path that it was given.
FAKE_APT = """#!/bin/bash
echo "$*" >>"$RECORD"
for word; do
	[[ $word != DPkg::Path=* ]] || path=${word#*=}
done
for program in deb-systemd-helper deb-systemd-invoke invoke-rc.d update-rc.d update-initramfs; do
	[[ $(PATH=$path type -P "$program") -ef /bin/true ]] || exit 1
done
"""


def in_setup(script: str) -> list[str]:
    return ["bash", "-ec", f'. "$0/common.sh"; . "$0/setup.sh"; {script}', str(LIB)]


def make(*arguments: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "KDIR"}
    command = ["make", "-s", "-C", str(CHECKOUT), *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_no_package_group_brings_a_kernel_or_a_part_of_the_boot() -> None:
    wanted = output_of(*in_setup('echo "${PACKAGES[@]}"')).split()
    on_an_empty_system = ["apt-get", "--simulate", "-o", "Dir::State::Status=/dev/null", "install"]
    plan = output_of(*on_an_empty_system, "--no-install-recommends", *wanted)
    brought = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    assert len(brought) > len(wanted)
    assert list(filter(HARMFUL.fullmatch, brought)) == []


def test_what_is_lacking_is_listed_and_not_installed(tmp_path: Path) -> None:
    script = "as_root() { exit 9; }; PACKAGES[guest]='bash no-such-package'; set_up guest guest"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "MRC_NO_INSTALL": "1"}
    done = subprocess.run(in_setup(script), env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    lacking = done.stdout.splitlines()
    assert [line for line in lacking if line.startswith("package")] == ["package no-such-package"]
    assert f"cache {tmp_path}/soft-mrc/guest-kernel" in lacking
    assert list(tmp_path.iterdir()) == []


def test_packages_can_touch_no_service_or_initramfs_and_remove_nothing(tmp_path: Path) -> None:
    (tmp_path / "apt-get").write_text(FAKE_APT)
    (tmp_path / "apt-get").chmod(0o755)
    record = tmp_path / "record"
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RECORD": str(record)}
    script = 'as_root() { "$@"; }; install_packages no-such-package'
    subprocess.run(in_setup(script), env=environment, check=True)
    last = record.read_text().splitlines()[-1].split()
    assert {"install", "--no-remove", "no-such-package"} <= set(last)


def test_a_guest_boots_the_caches_kernel_if_the_hosts_has_no_image() -> None:
    chosen = make("guest-kdir", "DEFAULT_RELEASE=6.99.0-headers-only").stdout.strip()
    assert Path(chosen).is_relative_to(CACHE / "guest-kernel")


@pytest.mark.parametrize("goal", ["product", "install", "install-module"])
def test_nothing_is_installed_for_the_guests_kernel(goal: str, tmp_path: Path) -> None:
    done = make(goal, "DEFAULT_RELEASE=", f"BUILD={tmp_path}/build", f"DESTDIR={tmp_path}")
    assert "No headers of Linux 6.12 or later; install those of the kernel" in done.stderr
    assert list(tmp_path.iterdir()) == []
