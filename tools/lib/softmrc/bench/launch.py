# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Where a measuring program runs: in a guest, or on this machine."""

import argparse
import os
import sys

from .. import BUILD, CHECKOUT, LIB, ToolError, run_make
from .model import Guest

_PASSED_ON = ("cpu_model", "cpus", "memory")
_GUEST_OPTIONS: dict[Guest, list[str]] = {
    "plain": [],
    "counting": ["--count-instructions"],
    "pair": ["--pair", "--planes=1"],
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where to measure").add_argument
    add("--here", action="store_true", help="as root on this machine, not in a guest")
    for name in _PASSED_ON:
        add(f"--{name.replace('_', '-')}", help="as for tools/vm")
    add("--no-build", action="store_true", help="as for tools/vm")


def kernel_release(options: argparse.Namespace) -> str:
    if options.here:
        return os.uname().release
    return run_make("guest-release")


def build_program(options: argparse.Namespace, target: str) -> None:
    """For one that tools/vm --no-tests leaves out."""
    if not options.here and not options.no_build:
        run_make("userspace", f"USERSPACE_TARGET={target}")


def command(
    options: argparse.Namespace, module: str, timeout: int, needs_mrc: bool, guest: Guest = "plain"
) -> list[str]:
    python = [f"PYTHONPATH={LIB}", sys.executable, "-m", module]
    machine = [
        f"--{name.replace('_', '-')}={value}"
        for name in _PASSED_ON
        if (value := getattr(options, name)) and (name, guest) != ("cpus", "counting")
    ]
    if not options.here:
        machine += _GUEST_OPTIONS[guest]
        machine += ["--no-build" if options.no_build else "--no-tests"]
        machine += [] if needs_mrc else ["--no-module"]
        vm = str(CHECKOUT / "tools/vm")
        return [vm, f"--timeout={timeout}", *machine, "--", "env", *python]
    if guest != "plain":
        raise ToolError("the groups instructions and pair need guests; leave out --here")
    if machine:
        raise ToolError(f"{machine[0]} describes a guest; leave it out, or --here")
    if os.geteuid():
        raise ToolError("--here needs root")
    if needs_mrc and not os.path.isdir("/sys/module/rdma_mrc"):
        raise ToolError("rdma_mrc is not loaded; run make and load it, or leave out --here")
    path = f"PATH={BUILD}/userspace/bin:{os.environ['PATH']}:/usr/sbin:/sbin"
    return ["env", path, f"RDMAV_DRIVERS={BUILD}/userspace/lib/libmrc", *python]
