# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The options and the start of a guest that tools/vm and a bundle have in common."""

import argparse
import dataclasses
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from . import ToolError, accel, count, guest, overlay

# As timeout(1) has them.
EXIT_TIMEOUT = 124
EXIT_FAULT = 125

_EMULATION_SLOWDOWN = 4
_SANITIZER_SLOWDOWN = 3
_BASE_TIMEOUT = 300
# Each takes one of the guest's PCI slots.
_MOST_SHARES = 12
_GUESTS_OWN = ("/dev", "/proc", "/sys", str(overlay.GUEST_DIR))


def _say(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*[MG]", text):
        raise ValueError
    return text


def shared_directory(text: str) -> Path:
    path = Path(text).resolve()
    if not text or not path.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory")
    if any(Path(own).is_relative_to(path) for own in _GUESTS_OWN):
        raise argparse.ArgumentTypeError(f"the guest needs a {path} of its own")
    return path


def _variable(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise argparse.ArgumentTypeError(f"{name!r} is not the name of a variable")
    if not has_value and name not in os.environ:
        raise argparse.ArgumentTypeError(f"{name} is not set; give it as {name}=VALUE")
    return name, value if has_value else os.environ[name]


def make_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s [options] [-- COMMAND...]",
        description=description,
        epilog=f"Exits with COMMAND's status, {EXIT_TIMEOUT} on a time-out, or {EXIT_FAULT} on a "
        "kernel splat, a panic, a lost write or a failure to start. MRC_VM_ACCEL=tcg forbids KVM.",
    )
    add = parser.add_argument
    add("--env", type=_variable, action="append", metavar="NAME[=VALUE]", help="for COMMAND")
    add("--cwd", type=shared_directory, metavar="DIR", help="run COMMAND there, and share it")
    add("--share", type=shared_directory, action="append", metavar="DIR", help="keep its writes")
    add("--heap-checks", action="store_true", help="check the slab, on any kernel")
    add("--timeout", type=count, metavar="SECONDS", help=f"default {_BASE_TIMEOUT} x time scale")
    add("--cpus", type=count, help="default 2")
    add("--memory", type=size, default="2G", metavar="SIZE", help="default %(default)s")
    add("--cpu-model", metavar="MODEL", help="QEMU's name for it; max has carry-less multiply")
    add("command", nargs="*", metavar="COMMAND", help="default: a shell")
    parser.set_defaults(env=[], share=[])
    return parser


def parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    # argparse would drop a "--" that belongs to the command.
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.command += arguments[split + 1 :]
    if len(options.share) > _MOST_SHARES:
        parser.error(f"at most {_MOST_SHARES} directories can be shared")
    return options


def time_scale(machine: guest.Machine) -> int:
    emulation = _EMULATION_SLOWDOWN if machine.accel == "tcg" else 1
    sanitized = machine.kernel.has_kasan or machine.kernel.has_kcsan
    return emulation * (_SANITIZER_SLOWDOWN if sanitized else 1)


def _outermost(directories: list[Path]) -> tuple[Path, ...]:
    """Two mounts of one file would each cache it."""
    return tuple(sorted({path for path in directories if not {*path.parents} & {*directories}}))


def _complete(job: guest.Job, options: argparse.Namespace, machine: guest.Machine) -> guest.Job:
    terminal = os.isatty(0)
    directory = options.cwd or job.directory
    environment = {
        "TERM": os.environ.get("TERM", "dumb"),
        "MRC_MODULE": str(job.module or ""),
        "MRC_VM_ACCEL": machine.accel,
        "MRC_TIME_SCALE": str(time_scale(machine)),
    }
    environment |= job.environment
    for name, value in options.env:
        # Ours stay on a search path, or the command would find neither our tools nor our device.
        is_path = name in ("PATH", "LD_LIBRARY_PATH")
        environment[name] = f"{value}:{job.environment[name]}".lstrip(":") if is_path else value
    return dataclasses.replace(
        job,
        command=options.command or ([] if terminal else ["bash"]),
        environment=environment,
        stdin=None if terminal else 0,
        directory=directory,
        shares=_outermost([*job.shares, directory, *options.share]),
    )


def start(
    options: argparse.Namespace,
    machine: guest.Machine,
    job: guest.Job,
    consoles: Path,
    run: Callable[[guest.Machine, guest.Job, Path, float | None], int] = guest.run,
) -> int:
    """Adds what the options say to the machine and the job, and returns the job's status."""
    machine = dataclasses.replace(
        machine,
        cpus=options.cpus or machine.cpus,
        memory=options.memory,
        cpu_model=options.cpu_model,
        heap_checks=options.heap_checks,
    )
    counts = machine.counts_instructions
    chosen, reason = ("tcg", "--count-instructions") if counts else accel.choose(machine)
    machine = dataclasses.replace(machine, accel=chosen)
    job = _complete(job, options, machine)

    timeout = options.timeout or (_BASE_TIMEOUT * time_scale(machine) if job.command else None)
    console_log = consoles / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    consoles.mkdir(parents=True, exist_ok=True)
    manner = "on KVM" if chosen == "kvm" else f"emulated ({reason})"
    shown = str(console_log).removeprefix(f"{Path.cwd()}/")
    _say(f"Linux {machine.kernel.release}, {manner}; console in {shown}")
    return run(machine, job, console_log, timeout)


def exit_status(boot: Callable[[], int]) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return boot()
    except ToolError as error:
        _say(str(error))
        return EXIT_TIMEOUT if isinstance(error, guest.GuestTimeoutError) else EXIT_FAULT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
