# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Regenerates the descriptions of the named fabrics from their scenario files."""

import json

from . import scenario
from .system import write

_KEPT = ("name", "frame", "fabric", "links")


def descriptions() -> str:
    """A line for each fabric."""
    lines = []
    for name in scenario.NAMED:
        description = scenario.from_file(name, []).description
        lines.append(f"{json.dumps(name)}: {json.dumps({key: description[key] for key in _KEPT})}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    write(scenario.NAMED_DESCRIPTIONS, descriptions())
