# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Builds what is stale, boots a guest and runs COMMAND in it, as root in the checkout."""

import argparse
import functools
from pathlib import Path

from . import (
    BUILD,
    BUSYBOX,
    CHECKOUT,
    GUEST_ONLY,
    LIB,
    ToolError,
    guest,
    kernel,
    launch,
    output_of,
    overlay,
    pair,
    run_make,
)

# The guest has these directories of the cache's packages where dpkg would have put them.
_UNPACKED = ("usr/lib/python3/dist-packages/pyverbs", "usr/share/doc/rdma-core/tests")
# With carry-less multiply, so that the iCRC takes as many instructions as on a real CPU.
_COUNTING_MODEL = "qemu64,+ssse3,+sse4.1,+sse4.2,+pclmulqdq"


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = launch.make_parser("tools/vm", __doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--kernel", help="a kernel's release, an image or a built tree")
    which.add_argument("--debug-kernel", action="store_true", help="KASAN, lockdep and kmemleak")
    which.add_argument("--kcsan-kernel", action="store_true", help="find the driver's data races")
    add = parser.add_argument
    add("--count-instructions", action="store_true", help="one CPU, and 1 ns for each instruction")
    add("--pair", action="store_true", help="boot a second guest, joined by virtio-net")
    planes = range(1, pair.MOST_PLANES + 1)
    add("--planes", type=int, choices=planes, metavar="N", help="cables of a pair; default 2")
    add("--no-module", action="store_true", help="neither build nor load rdma_mrc.ko")
    add("--no-tests", action="store_true", help="build only the product and the examples")
    add("--no-build", action="store_true", help="use what is already built")
    options = launch.parse(parser, arguments)
    if options.planes and not options.pair:
        parser.error("--planes needs --pair")
    if options.count_instructions:
        if options.pair or options.cpus not in (None, 1):
            parser.error("--count-instructions needs one guest with one CPU")
        options.cpus, options.cpu_model = 1, options.cpu_model or _COUNTING_MODEL
    return options


def _find_kernel(options: argparse.Namespace) -> kernel.Kernel:
    if options.debug_kernel or options.kcsan_kernel:
        variant = "kasan" if options.debug_kernel else "kcsan"
        return kernel.find(output_of(LIB / "debug-kernel", variant))
    return kernel.find(options.kernel or run_make("guest-release"))


def _build(options: argparse.Namespace, booted: kernel.Kernel) -> Path | None:
    """Returns the module to load."""
    if not options.no_build:
        goals = ["userspace", *(["USERSPACE_TARGET=without-tests"] if options.no_tests else [])]
        run_make(*goals, *([] if options.no_module else ["module", f"KDIR={booted.headers}"]))
    if options.no_module:
        return None
    module = BUILD / "module" / booted.release / "rdma_mrc.ko"
    if not module.exists():
        raise ToolError(f"{module} is not built; leave out --no-build, or add --no-module")
    return module


def _additions() -> overlay.Additions:
    libraries = sorted((BUILD / "userspace/lib").glob("*.so*"))
    links = {Path("/", name): GUEST_ONLY / name for name in _UNPACKED}
    links |= {overlay.GUEST_DIR / library.name: library for library in libraries}
    return overlay.Additions(BUSYBOX, overlay.SYSTEM_PATH, links)


def _boot(options: argparse.Namespace) -> int:
    booted = _find_kernel(options)
    module = _build(options, booted)
    machine = guest.Machine(booted, _additions(), counts_instructions=options.count_instructions)
    environment = {
        "PATH": f"{BUILD}/userspace/bin:{CHECKOUT}/tools:{overlay.SYSTEM_PATH}",
        "LD_LIBRARY_PATH": str(overlay.GUEST_DIR),
        "RDMAV_DRIVERS": f"{BUILD}/userspace/lib/libmrc",
    }
    job = guest.Job([], environment, module, directory=CHECKOUT, shares=(CHECKOUT,))
    if options.pair:
        run = functools.partial(pair.run, planes=options.planes or 2)
        return launch.start(options, machine, job, BUILD / "vm", run)
    return launch.start(options, machine, job, BUILD / "vm")


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    return launch.exit_status(lambda: _boot(options))
