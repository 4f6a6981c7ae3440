# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The host side of tools/vm and tools/dev."""

import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = CHECKOUT / "build"
LIB = CHECKOUT / "tools/lib"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "soft-mrc"
# Packages that are unpacked for guests, and not installed on the host.
GUEST_ONLY = CACHE / "guest-only"
BUSYBOX = GUEST_ONLY / "bin/busybox"


class ToolError(Exception):
    """A failure whose message is all that the user needs to see."""


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise ToolError(f"{' '.join(map(str, command))} failed\n{done.stdout}".strip())
    return done.stdout.strip()


def run_make(*arguments: str) -> str:
    return output_of("make", "-s", "-C", CHECKOUT, *arguments)


def count(text: str) -> int:
    """A positive number, as an argparse type."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
