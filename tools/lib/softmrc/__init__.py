# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The host side of tools/vm and tools/dev."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = CHECKOUT / "build"
LIB = CHECKOUT / "tools/lib"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "soft-mrc"


class ToolError(Exception):
    """A failure whose message is all that the user needs to see."""
