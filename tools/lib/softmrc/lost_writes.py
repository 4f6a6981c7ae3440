# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Tells the results that a guest would take with it from its scratch files."""

from collections.abc import Iterable
from pathlib import Path

# A guest is set up by writing there. Container images keep users' sources in /usr/src.
_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/var")
_SOURCES = ("/usr/src", "/usr/local/src", "/var/lib/jenkins", "/var/www")
_TEMPORARY = ("/tmp", "/var/tmp", "/mnt")
_MOST_NAMED = 5


def _within(path: Path, directories: Iterable[str]) -> bool:
    return any(path.is_relative_to(directory) for directory in directories)


def is_scratch(path: Path) -> bool:
    """In a temporary directory, only what the host had there before can be a user's project."""
    if "__pycache__" in path.parts or str(path).startswith("/root/."):
        return True
    for directory in filter(path.is_relative_to, _TEMPORARY):
        top = path.relative_to(directory).parts[0]
        return top.startswith((".", "pytest-of-")) or not Path(directory, top).is_dir()
    return _within(path, _SYSTEM) and not _within(path, _SOURCES)


def complaint(changed: Iterable[Path]) -> str:
    """Is empty if nothing of value was lost."""
    lost = sorted(path for path in changed if not is_scratch(path))
    if not lost:
        return ""
    lines = [f"  {str(path)!r}" for path in lost[:_MOST_NAMED]]
    lines += [f"  and {len(lost) - _MOST_NAMED} more"] if len(lost) > _MOST_NAMED else []
    advice = "give their directory to --share, or keep scratch files in /tmp"
    return "\n".join([f"these changes did not reach the host; {advice}:", *lines])
