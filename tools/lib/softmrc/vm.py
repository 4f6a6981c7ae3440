# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Builds what is stale, boots a guest and runs COMMAND in it, as root in the checkout."""

import argparse
import dataclasses
import os
import re
import signal
import sys
import time
from pathlib import Path

from . import BUILD, CHECKOUT, LIB, ToolError, accel, count, guest, kernel, output_of, overlay, pair

# As timeout(1) has them.
EXIT_TIMEOUT = 124
EXIT_FAULT = 125

_EMULATION_SLOWDOWN = 4
_SANITIZER_SLOWDOWN = 3
_BASE_TIMEOUT = 300
# With carry-less multiply, so that the iCRC takes as many instructions as on a real CPU.
_COUNTING_MODEL = "qemu64,+ssse3,+sse4.1,+sse4.2,+pclmulqdq"


def _say(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*[MG]", text):
        raise ValueError
    return text


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/vm",
        usage="%(prog)s [options] [-- COMMAND...]",
        description=__doc__,
        epilog=f"Exits with COMMAND's status, {EXIT_TIMEOUT} on a time-out, or {EXIT_FAULT} on a "
        "kernel splat, a panic or a failure to build or boot. MRC_VM_ACCEL=tcg forbids KVM.",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--kernel", help="a kernel's release, an image or a built tree")
    which.add_argument("--debug-kernel", action="store_true", help="KASAN, lockdep and kmemleak")
    which.add_argument("--kcsan-kernel", action="store_true", help="find the driver's data races")
    add = parser.add_argument
    add("--heap-checks", action="store_true", help="check the slab, on any kernel")
    add("--timeout", type=count, metavar="SECONDS", help=f"default {_BASE_TIMEOUT} x time scale")
    add("--cpus", type=count, help="default 2")
    add("--memory", type=size, default="2G", metavar="SIZE", help="default %(default)s")
    add("--cpu-model", metavar="MODEL", help="QEMU's name for it; max has carry-less multiply")
    add("--count-instructions", action="store_true", help="one CPU, and 1 ns for each instruction")
    add("--pair", action="store_true", help="boot a second guest, joined by virtio-net")
    planes = range(1, pair.MOST_PLANES + 1)
    add("--planes", type=int, choices=planes, metavar="N", help="cables of a pair; default 2")
    add("--no-module", action="store_true", help="neither build nor load rdma_mrc.ko")
    add("--no-tests", action="store_true", help="build only the product and the examples")
    add("--no-build", action="store_true", help="use what is already built")
    add("command", nargs="*", metavar="COMMAND", help="default: a shell")
    # argparse would drop a "--" that belongs to the command.
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.command += arguments[split + 1 :]
    if options.planes and not options.pair:
        parser.error("--planes needs --pair")
    if options.count_instructions:
        if options.pair or options.cpus not in (None, 1):
            parser.error("--count-instructions needs one guest with one CPU")
        options.cpus, options.cpu_model = 1, options.cpu_model or _COUNTING_MODEL
    return options


def _make(*arguments: str) -> str:
    return output_of("make", "-s", "-C", CHECKOUT, *arguments)


def _find_kernel(options: argparse.Namespace) -> kernel.Kernel:
    if options.debug_kernel or options.kcsan_kernel:
        variant = "kasan" if options.debug_kernel else "kcsan"
        return kernel.find(output_of(LIB / "debug-kernel", variant))
    return kernel.find(options.kernel or _make("guest-release"))


def _build(options: argparse.Namespace, booted: kernel.Kernel) -> Path | None:
    """Returns the module to load."""
    if not options.no_build:
        goals = ["userspace", *(["USERSPACE_TARGET=without-tests"] if options.no_tests else [])]
        _make(*goals, *([] if options.no_module else ["module", f"KDIR={booted.headers}"]))
    if options.no_module:
        return None
    module = BUILD / "module" / booted.release / "rdma_mrc.ko"
    if not module.exists():
        raise ToolError(f"{module} is not built; leave out --no-build, or add --no-module")
    return module


def time_scale(machine: guest.Machine) -> int:
    emulation = _EMULATION_SLOWDOWN if machine.accel == "tcg" else 1
    sanitized = machine.kernel.has_kasan or machine.kernel.has_kcsan
    return emulation * (_SANITIZER_SLOWDOWN if sanitized else 1)


def _environment(machine: guest.Machine, module: Path | None) -> dict[str, str]:
    return {
        "PATH": f"{BUILD}/userspace/bin:{CHECKOUT}/tools:{overlay.SYSTEM_PATH}",
        "LD_LIBRARY_PATH": str(overlay.GUEST_DIR),
        "RDMAV_DRIVERS": f"{BUILD}/userspace/lib/libmrc",
        "TERM": os.environ.get("TERM", "dumb"),
        "MRC_MODULE": str(module or ""),
        "MRC_VM_ACCEL": machine.accel,
        "MRC_TIME_SCALE": str(time_scale(machine)),
    }


def _boot(options: argparse.Namespace) -> int:
    booted = _find_kernel(options)
    module = _build(options, booted)
    machine = guest.Machine(
        booted, "tcg", options.cpus or 2, options.memory, options.cpu_model, options.heap_checks
    )
    counts = options.count_instructions
    chosen, reason = ("tcg", "--count-instructions") if counts else accel.choose(machine)
    machine = dataclasses.replace(machine, accel=chosen, counts_instructions=counts)

    terminal = os.isatty(0)
    command = options.command or ([] if terminal else ["bash"])
    job = guest.Job(command, _environment(machine, module), module, stdin=None if terminal else 0)
    timeout = options.timeout or (_BASE_TIMEOUT * time_scale(machine) if command else None)
    console_log = BUILD / "vm" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    console_log.parent.mkdir(parents=True, exist_ok=True)
    manner = "on KVM" if chosen == "kvm" else f"emulated ({reason})"
    _say(f"Linux {booted.release}, {manner}; console in {os.path.relpath(console_log)}")
    if options.pair:
        return pair.run(machine, job, console_log, timeout, options.planes or 2)
    return guest.run(machine, job, console_log, timeout)


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return _boot(options)
    except ToolError as error:
        _say(str(error))
        return EXIT_TIMEOUT if isinstance(error, guest.GuestTimeoutError) else EXIT_FAULT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
