# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Decides between KVM and emulation."""

import dataclasses
import os
from pathlib import Path

from . import CACHE, ToolError, guest

_TRIAL_SECONDS = 60


def _kvm_is_offered() -> bool:
    return os.access("/dev/kvm", os.R_OK | os.W_OK)


def _trial_boot(machine: guest.Machine) -> bool:
    on_kvm = dataclasses.replace(machine, accel="kvm")
    try:
        return guest.run(on_kvm, guest.Job(["true"]), CACHE / "kvm-trial.log", _TRIAL_SECONDS) == 0
    except guest.GuestError:
        return False


def _kvm_works(machine: guest.Machine) -> bool:
    """A nested /dev/kvm may open and still crash its guests, so only a boot can tell."""
    host_boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    subject = f"{host_boot} {machine}\n"
    record = CACHE / "kvm-trial"
    CACHE.mkdir(parents=True, exist_ok=True)
    verdict, _, recorded = (record.read_text() if record.exists() else "").partition(" ")
    if recorded != subject:
        verdict = "works" if _trial_boot(machine) else "fails"
        record.write_text(f"{verdict} {subject}")
    return verdict == "works"


def choose(machine: guest.Machine) -> tuple[str, str]:
    """Returns "kvm" or "tcg", and the reason."""
    wish = os.environ.get("MRC_VM_ACCEL", "")
    if wish not in ("", "kvm", "tcg"):
        raise ToolError(f"MRC_VM_ACCEL is {wish!r}; use kvm or tcg, or leave it unset")
    if wish == "tcg":
        return "tcg", "MRC_VM_ACCEL=tcg"
    if not _kvm_is_offered():
        reason = "no access to /dev/kvm"
    elif not _kvm_works(machine):
        reason = f"a trial boot on KVM failed; see {CACHE / 'kvm-trial.log'}"
    else:
        return "kvm", "a trial boot on KVM worked"
    if wish == "kvm":
        raise ToolError(f"MRC_VM_ACCEL=kvm, but {reason}")
    return "tcg", reason
