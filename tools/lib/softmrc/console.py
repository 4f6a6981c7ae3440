# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Recognises the kernel's complaints in a guest's console."""

import re

# Anchored at the time stamp: "RETBleed: WARNING: ..." and the like are advice, not faults.
_SPLAT = re.compile(
    r"""^(\[[^]]*\])+\ *(
        WARNING: | BUG[:\ ] | kernel\ BUG | Oops | Kernel\ panic | general\ protection | UBSAN:
        | ODEBUG: | Call\ Trace: | watchdog:\ BUG | INFO:\ task\ .*\ blocked
        | INFO:\ trying\ to\ register | rcu:\ INFO:\ .*\ stall | unregister_netdevice:\ waiting
        | kmemleak:\ \d+\ new\ suspected
    )""",
    re.VERBOSE,
)

# Bits of /proc/sys/kernel/tainted. They outlast a lowered console log level.
_FAULT_TAINTS = {5: "a bad page", 7: "an oops", 9: "a warning", 14: "a soft lockup"}

_LINES_BEFORE = 5
_EXCERPT_LINES = 60


def first_splat(console: str) -> str | None:
    """Returns a screenful of the console around the kernel's first complaint."""
    lines = console.splitlines()
    for number, line in enumerate(lines):
        if _SPLAT.match(line):
            return "\n".join(lines[max(number - _LINES_BEFORE, 0) : number + _EXCERPT_LINES])
    return None


def fault_taints(tainted: int) -> list[str]:
    return [fault for bit, fault in _FAULT_TAINTS.items() if tainted >> bit & 1]


def tail(console: str) -> str:
    return "\n".join(console.splitlines()[-_EXCERPT_LINES:])
