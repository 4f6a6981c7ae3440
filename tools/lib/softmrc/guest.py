# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Boots one guest, runs one job in it and judges how that went."""

import contextlib
import dataclasses
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from . import BUSYBOX, CACHE, CHECKOUT, LIB, ToolError, console, overlay
from .kernel import NINEP_CACHED, Kernel, write_initramfs

_NEWER_QEMU = CACHE / "qemu/usr"


class GuestError(ToolError):
    """The guest did not run its job to the end with a healthy kernel."""


class GuestTimeoutError(GuestError):
    pass


@dataclasses.dataclass(frozen=True)
class Machine:
    kernel: Kernel
    accel: str
    cpus: int
    memory: str
    cpu_model: str | None
    heap_checks: bool = False
    # Its clock then advances by a nanosecond for each instruction.
    counts_instructions: bool = False


@dataclasses.dataclass(frozen=True)
class Job:
    # Empty for a shell on the terminal.
    command: list[str]
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    module: Path | None = None
    # The descriptor that feeds the command.
    stdin: int | None = None
    # A command that must succeed first.
    prepare: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Devices:
    """Further options for QEMU, and the descriptors that they name."""

    options: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()


_NO_DEVICES = Devices()


def _job_script(kernel: Kernel, job: Job) -> str:
    # Someone at a shell rebuilds on the host and expects the guest to see it.
    caching = NINEP_CACHED if job.command else "cache=mmap"
    words = {
        "checkout": CHECKOUT,
        "checkout_options": f"version=9p2000.L,trans=virtio,access=any,{caching}",
        "module": job.module or "",
        "module_tree": kernel.module_tree or "",
        "terminal": "" if job.command else "yes",
    }
    lists = {
        "command": job.command,
        "prepare": job.prepare,
        "environment": [f"{name}={value}" for name, value in job.environment.items()],
    }
    lines = [f"{name}={shlex.quote(str(word))}" for name, word in words.items()]
    lines += [f"{name}=({shlex.join(items)})" for name, items in lists.items()]
    return "\n".join(lines) + "\n"


def _write_first_program(scratch: Path) -> None:
    """Its interpreter goes beside it, as the cache's path may be too odd for a #! line."""
    busybox = shutil.copy(BUSYBOX, scratch)
    script = (LIB / "guest-boot").read_text().replace("#!/bin/busybox", f"#!{busybox}", 1)
    (scratch / "init").write_text(script)
    (scratch / "init").chmod(0o755)


def _option_value(path: Path) -> str:
    return str(path).replace(",", ",,")


def _machine_options(machine: Machine, scratch: Path, console_log: Path) -> list[str]:
    arguments = "console=ttyS0 loglevel=5 printk.time=1 oops=panic panic=-1 cryptomgr.notests"
    if machine.accel == "tcg":
        # An emulator does not speculate, and a busy host can starve the boot-time timer check.
        arguments += " mitigations=off no_timer_check"
        # After a stall the kernel would give up the TSC for the HPET, which is slow to emulate.
        arguments += " tsc=reliable"
        # Programs at fixed addresses reuse the code that QEMU translated for their last run.
        arguments += " norandmaps"
    if machine.kernel.has_kasan:
        arguments += " kmemleak=on"
    if machine.heap_checks:
        arguments += " slub_debug=FZP kfence.sample_interval=100"
    model = machine.cpu_model or ("host" if machine.accel == "kvm" else "qemu64")
    share = "local,security_model=none,multidevs=remap"
    return [
        *("-nodefaults", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-machine", "q35,sata=off,smbus=off", "-accel", machine.accel, "-cpu", model),
        *(("-icount", "shift=0") if machine.counts_instructions else ()),
        *("-smp", str(machine.cpus), "-m", machine.memory),
        *("-kernel", str(machine.kernel.image), "-initrd", str(scratch / "initramfs")),
        *("-append", f"{arguments} init={scratch}/init"),
        *("-virtfs", f"{share},id=root,mount_tag=/dev/root,path=/,readonly=on"),
        *("-virtfs", f"{share},id=checkout,mount_tag=checkout,path={_option_value(CHECKOUT)}"),
        *("-chardev", f"file,id=console,path={_option_value(console_log)}"),
        *("-serial", "chardev:console", "-device", "virtio-serial-pci,max_ports=8"),
    ]


def port_options(name: str, backend: str) -> list[str]:
    device = f"virtserialport,name={name},chardev={name}"
    return ["-chardev", f"{backend},id={name}", "-device", device]


def _relay_output(port: socket.socket, descriptor: int) -> None:
    with open(descriptor, "wb", closefd=False) as output:
        while data := port.recv(65536):
            output.write(data)
            output.flush()


def _relay_output_or_discard(port: socket.socket, descriptor: int) -> None:
    """The guest must not block when our own reader goes away, as `head` does."""
    with contextlib.suppress(BrokenPipeError):
        _relay_output(port, descriptor)
    while port.recv(65536):
        pass


def _relay_input(port: socket.socket, descriptor: int | None) -> None:
    with contextlib.suppress(OSError):
        while descriptor is not None and (data := os.read(descriptor, 65536)):
            port.sendall(data)
    with contextlib.suppress(OSError):
        port.shutdown(socket.SHUT_WR)


def _qemu_command() -> list[str]:
    if chosen := os.environ.get("MRC_QEMU"):
        return [chosen]
    if _NEWER_QEMU.is_dir():
        return [f"{_NEWER_QEMU}/bin/qemu-system-x86_64", "-L", f"{_NEWER_QEMU}/share/qemu"]
    return ["qemu-system-x86_64"]


def _run_qemu(options: list[str], job: Job, timeout: float | None, devices: Devices) -> bool:
    """Returns whether QEMU ended in time."""
    ports = {name: socket.socketpair() for name in ("stdin", "stdout", "stderr")}
    for name, (_, theirs) in ports.items():
        options = options + port_options(name, f"socket,fd={theirs.fileno()}")
    if not job.command:
        options += ["-chardev", "stdio,id=tty,signal=off", "-device", "virtconsole,chardev=tty"]

    # The death signal leaves no guest behind, even when this process is killed outright.
    qemu = subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", *_qemu_command(), *options, *devices.options],
        stdin=subprocess.DEVNULL if job.command else None,
        pass_fds=[*devices.descriptors, *(theirs.fileno() for _, theirs in ports.values())],
    )
    for _, theirs in ports.values():
        theirs.close()
    relays = [
        threading.Thread(target=_relay_output_or_discard, args=(ports[name][0], descriptor))
        for name, descriptor in (("stdout", 1), ("stderr", 2))
    ]
    feeder = threading.Thread(target=_relay_input, args=(ports["stdin"][0], job.stdin), daemon=True)
    for thread in (*relays, feeder):
        thread.start()
    try:
        qemu.wait(timeout)
    except subprocess.TimeoutExpired:
        return False
    finally:
        qemu.kill()
        qemu.wait()
        for relay in relays:
            relay.join()
    return True


def _judge(result: str, log: str, in_time: bool) -> int:
    if splat := console.first_splat(log):
        raise GuestError(f"the kernel reported a fault:\n{splat}")
    if not in_time:
        raise GuestTimeoutError("the guest timed out")
    if not result:
        raise GuestError(f"the guest stopped without a result\n{console.tail(log)}".strip())
    status, tainted = map(int, result.split())
    if faults := console.fault_taints(tainted):
        raise GuestError(f"the kernel is tainted by {' and '.join(faults)}")
    return status


def run(
    machine: Machine,
    job: Job,
    console_log: Path,
    timeout: float | None,
    devices: Devices = _NO_DEVICES,
) -> int:
    """Returns the job's exit status, or raises GuestError."""
    if not shutil.which(qemu := _qemu_command()[0]):
        raise ToolError(f"{qemu} is not installed; run tools/dev setup")
    # Not TMPDIR: the path goes on the kernel's command line, and the guest hides /run and /dev.
    with tempfile.TemporaryDirectory(prefix="mrc-vm-", dir="/tmp") as directory:
        scratch = Path(directory)
        result = scratch / "result"
        result.touch()
        console_log.touch()
        _write_first_program(scratch)
        overlay.write(os.fsencode(_job_script(machine.kernel, job)), scratch / "overlay.tar")
        write_initramfs(machine.kernel, scratch / "initramfs")
        options = _machine_options(machine, scratch, console_log)
        options += port_options("result", f"file,path={result}")
        in_time = _run_qemu(options, job, timeout, devices)
        return _judge(result.read_text(), console_log.read_text(errors="replace"), in_time)
