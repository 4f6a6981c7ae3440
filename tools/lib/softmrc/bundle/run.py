# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Boots a guest that has Soft-MRC loaded, and runs COMMAND in it, as root in this directory."""

from .. import CACHE, CHECKOUT, guest, kernel, launch, overlay
from . import IN_GUEST, LOADER

_BUNDLE = CHECKOUT


def _machine() -> guest.Machine:
    [modules] = (_BUNDLE / "runtime/lib/modules").iterdir()
    booted = kernel.Kernel(
        release=modules.name,
        image=_BUNDLE / "boot/vmlinuz",
        headers=modules / "build",
        module_tree=modules,
        boot_modules=[],
        has_kasan=False,
        has_kcsan=False,
        initramfs=_BUNDLE / "boot/initramfs",
    )
    loader = (str(_BUNDLE / LOADER), "--library-path", "$ORIGIN/../runtime/lib")
    additions = overlay.Additions(
        busybox=_BUNDLE / "runtime/bin/busybox",
        search_path=f"{IN_GUEST}/bin:{IN_GUEST}/tools:{overlay.SYSTEM_PATH}",
        links={IN_GUEST: _BUNDLE},
        setpriv=(*loader, str(_BUNDLE / "bin/setpriv")),
    )
    return guest.Machine(booted, additions)


def main(arguments: list[str]) -> int:
    parser = launch.make_parser("run", __doc__)
    parser.set_defaults(cwd=".")
    options = launch.parse(parser, arguments)
    machine = _machine()
    environment = {"PATH": machine.additions.search_path, "LD_LIBRARY_PATH": f"{IN_GUEST}/lib"}
    job = guest.Job([], environment, _BUNDLE / "boot/rdma_mrc.ko")
    return launch.exit_status(lambda: launch.start(options, machine, job, CACHE / "consoles"))
