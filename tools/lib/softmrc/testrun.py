# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs lint, the unit tests, the tests of the tools and the selftests, and counts the cases."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import BUILD, CACHE, CHECKOUT, LIB, ToolError
from .programs import build
from .results import Tally, count_junit, count_ktap

_VM = CHECKOUT / "tools/vm"
_SELFTESTS = "tests/selftests/run"
_REPORTS = BUILD / "reports"
_BACKGROUND_STAGES = {"fuzz": CHECKOUT / "tests/fuzz/run", "lint": LIB / "lint"}
# They would take continuous integration past its half hour.
_ONLY_ON_REQUEST = ("pair", "commands", "programs", "programs-removal", "lab-full")
_PYTEST = (sys.executable, "-m", "pytest", "-q", "--capture=sys")
# The guest is root, but cannot enter the directory that the host's root has left in /tmp.
_GUEST_PYTEST = (*_PYTEST, "--basetemp=/run/pytest")

# Seconds. An emulated run on the stock kernel has to fit into continuous integration.
_UNIT_TEST_TIMEOUT = 300
_SELFTEST_TIMEOUT = 1200
_PROGRAMS_TIMEOUT = 2400
_DEBUG_SELFTEST_TIMEOUT = 5400

Command = list[str | Path]


def _with_status(tally: Tally, status: int) -> Tally:
    """A splat, for one, shows only in the status."""
    if status and not tally.failures:
        tally.failures.append(f"exit status {status}")
    return tally


def run_ktap(command: Command) -> Tally:
    lines = []
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            print(line.rstrip("\n"), flush=True)
            lines.append(line)
    return _with_status(count_ktap(lines), process.returncode)


def run_junit(command: Command, report: Path) -> Tally:
    """The command takes the report's path as its last argument."""
    report.parent.mkdir(parents=True, exist_ok=True)
    report.unlink(missing_ok=True)
    status = subprocess.run([*command, report], stdin=subprocess.DEVNULL).returncode
    return _with_status(count_junit(report), status)


@contextlib.contextmanager
def _ktap_in_background(name: str, program: Path) -> Iterator[Callable[[], Tally]]:
    """Guests spend much of their time waiting, so the program gets whatever CPU they leave."""
    report = _REPORTS / f"{name}.ktap"
    report.parent.mkdir(parents=True, exist_ok=True)
    with report.open("w") as output:
        process = subprocess.Popen(
            ["chrt", "--idle", "0", program],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )

    def collect() -> Tally:
        status = process.wait()
        text = report.read_text(errors="replace")
        print(text, end="")
        return _with_status(count_ktap(text.splitlines()), status)

    try:
        yield collect
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)


def _unit() -> Tally:
    ctest: Command = ["ctest", "--test-dir", BUILD / "userspace", "--output-on-failure"]
    ctest += ["--timeout", str(_UNIT_TEST_TIMEOUT), "-j", str(os.cpu_count()), "--output-junit"]
    return run_junit(ctest, _REPORTS / "unit.xml")


def _tools() -> Tally:
    return run_junit([*_PYTEST, "tests/tools/host", "--junitxml"], _REPORTS / "tools.xml")


def _fabric() -> Tally:
    guest: Command = [_VM, "--no-module", "--no-build", "--timeout", "600", "--"]
    guest += [*_GUEST_PYTEST, "tests/tools/guest", "--junitxml"]
    return run_junit(guest, _REPORTS / "fabric.xml")


def _lab(name: str, *selection: str) -> Tally:
    try:
        build.ensure("alltoall-openmpi")
    except ToolError as error:
        return Tally(failures=[str(error)])
    guest: Command = [_VM, "--timeout", str(_PROGRAMS_TIMEOUT), "--", *_GUEST_PYTEST]
    return run_junit([*guest, *selection, "--junitxml"], _REPORTS / f"{name}.xml")


def _libmrc() -> Tally:
    return run_junit([*_PYTEST, "tests/libmrc/host", "--junitxml"], _REPORTS / "libmrc.xml")


def _wireshark() -> Tally:
    return run_junit([*_PYTEST, "tests/wireshark", "--junitxml"], _REPORTS / "wireshark.xml")


def _sim() -> Tally:
    return run_junit([*_PYTEST, "tests/sim", "--junitxml"], _REPORTS / "sim.xml")


def _mrcctl() -> Tally:
    tally = Tally()
    host: Command = [*_PYTEST, "tests/mrcctl/host", "--junitxml"]
    tally.add(run_junit(host, _REPORTS / "mrcctl-host.xml"), "host")
    # The YNL client is in the host's cache.
    guest: Command = [_VM, "--timeout", "600", "--", "env", f"XDG_CACHE_HOME={CACHE.parent}"]
    guest += [*_GUEST_PYTEST, "tests/mrcctl/guest", "--junitxml"]
    tally.add(run_junit(guest, _REPORTS / "mrcctl-guest.xml"), "guest")
    return tally


def _manual() -> Tally:
    return run_junit([*_PYTEST, "tests/manual/test_text.py", "--junitxml"], _REPORTS / "manual.xml")


def _commands() -> Tally:
    tally = Tally()
    host: Command = [*_PYTEST, "tests/manual/test_host.py", "--junitxml"]
    tally.add(run_junit(host, _REPORTS / "commands-host.xml"), "host")
    for name, options in (("guest", ()), ("pair", ("--pair",))):
        guest: Command = [_VM, *options, "--"]
        guest += [*_GUEST_PYTEST, "tests/manual/test_guest.py", "--junitxml"]
        tally.add(run_junit(guest, _REPORTS / f"commands-{name}.xml"), name)
    return tally


def _on_module(runner: Command, kernel: list[str], *options: str) -> Tally:
    timeout = _DEBUG_SELFTEST_TIMEOUT if kernel else _SELFTEST_TIMEOUT
    return run_ktap([_VM, *kernel, *options, "--timeout", str(timeout), "--", *runner])


def _programs(options: argparse.Namespace, name: str, *selection: str) -> Tally:
    try:
        build.ensure(*(build.ALL if name == "programs" else ["allreduce-openmpi"]))
    except ToolError as error:
        return Tally(failures=[str(error)])
    timeout = _DEBUG_SELFTEST_TIMEOUT if options.kernel else _PROGRAMS_TIMEOUT
    # NCCL is in the host's cache.
    guest: Command = [_VM, *options.kernel, "--timeout", str(timeout), "--"]
    guest += ["env", f"XDG_CACHE_HOME={CACHE.parent}", *_GUEST_PYTEST, "-vv", "--tb=short"]
    guest += [*selection, f"--transport={options.transport}", "-k", options.k, "--junitxml"]
    return run_junit(guest, _REPORTS / f"{name}.xml")


def run_stages(stages: dict[str, Callable[[], Tally]]) -> int:
    total = Tally()
    for name, stage in stages.items():
        print(f"=== {name}", flush=True)
        start = time.monotonic()
        total.add(stage(), name)
        print(f"=== {name} took {time.monotonic() - start:.0f} s\n", flush=True)
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(f"{total.passed} passed, {len(total.failures)} failed")
    return 1 if total.failures else 0


def main() -> None:
    stages: dict[str, Callable[[], Tally]] = {
        "unit": _unit,
        "manual": _manual,
        "sim": _sim,
        "libmrc": _libmrc,
        "tools": _tools,
        "fabric": _fabric,
        "lab": lambda: _lab("lab", "tests/tools/lab/test_quick.py"),
        "lab-full": lambda: _lab("lab-full", "-rP", "tests/tools/lab", "-k", options.k),
        "wireshark": _wireshark,
        "mrcctl": _mrcctl,
        "selftests": lambda: _on_module([_SELFTESTS, "--behaviour"], options.kernel),
        "lifetime": lambda: _on_module(
            [_SELFTESTS, "--lifetime"],
            options.kernel,
            *([] if options.kernel else ["--heap-checks"]),
        ),
        "conformance": lambda: _on_module(["tests/conformance/run"], options.kernel),
        "programs-quick": lambda: _programs(options, "programs-quick", "tests/programs", "--quick"),
        "programs-removal": lambda: _programs(
            options, "programs-removal", "tests/programs/test_removal.py"
        ),
        "programs": lambda: _programs(options, "programs", "tests/programs"),
        "pair": lambda: _on_module(["tests/pair/run"], options.kernel, "--pair"),
        "commands": _commands,
    }
    names = [*stages, *_BACKGROUND_STAGES]
    parser = argparse.ArgumentParser(prog="tools/dev test", description=__doc__)
    kernels = parser.add_mutually_exclusive_group()
    for flag in ("--debug-kernel", "--kcsan-kernel"):
        kernels.add_argument(
            flag, dest="kernel", action="store_const", const=[flag], help="for the module's tests"
        )
    parser.set_defaults(kernel=[])
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"of: {', '.join(names)}")
    add = parser.add_argument_group("for the stages of programs, and lab-full").add_argument
    add("-k", default="", metavar="WORDS", help="only the cases so named, as for pytest")
    add("--transport", choices=["mrc", "rxe"], default="mrc", help="default: mrc")
    options = parser.parse_intermixed_args()
    if unknown := set(options.stages) - set(names):
        parser.error(f"no stage {', '.join(sorted(unknown))}; there are: {', '.join(names)}")
    os.chdir(CHECKOUT)
    wanted = options.stages or set(names) - set(_ONLY_ON_REQUEST)
    if subprocess.run(["make", "-s"], stdin=subprocess.DEVNULL).returncode:
        sys.exit(run_stages({"build": lambda: Tally(failures=["make failed"])}))
    chosen = {name: stage for name, stage in stages.items() if name in wanted}
    with contextlib.ExitStack() as background:
        for name, program in _BACKGROUND_STAGES.items():
            if name in wanted:
                chosen[name] = background.enter_context(_ktap_in_background(name, program))
        sys.exit(run_stages(chosen))


if __name__ == "__main__":
    main()
