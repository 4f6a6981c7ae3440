# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The manual's pages, and the blocks of commands in them."""

import dataclasses
import re
import subprocess
from pathlib import Path

from softmrc import CHECKOUT

PAGES = [
    CHECKOUT / "README.md",
    *sorted((CHECKOUT / "Documentation").glob("*.md")),
    CHECKOUT / "tests/selftests/README.md",
]


@dataclasses.dataclass(frozen=True)
class Block:
    name: str
    place: str
    script: str

    def __str__(self):
        return self.name

    def run(self, directory: Path, timeout: int):
        """In a directory that looks like the checkout, so that no output lands in the real one."""
        for entry in CHECKOUT.iterdir():
            (directory / entry.name).symlink_to(entry)
        (directory / "soft-mrc").symlink_to(CHECKOUT)
        script = self.script + 'for job in $(jobs -p); do wait "$job"; done'
        command = ["timeout", str(timeout), "bash", "-exo", "pipefail", "-c", script]
        assert subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL).returncode == 0


def _blocks_of(page):
    text = page.read_text()
    for found in re.finditer(r"^```sh ?(.*)\n((?s:.*?))^```", text, re.MULTILINE):
        line = 1 + text.count("\n", 0, found.start())
        yield Block(f"{page.name}:{line}", found[1], found[2])


BLOCKS = [block for page in PAGES for block in _blocks_of(page)]


def blocks_for(*places):
    return [block for block in BLOCKS if block.place in places]
