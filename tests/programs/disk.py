# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""ext4 on an NVMe disk that B exports and A mounts."""

import os
import subprocess
import tempfile
from pathlib import Path

from job import PATIENCE
from lab import MIB

from softmrc import output_of
from softmrc.programs import nvme


def _unmount(directory):
    if os.path.ismount(directory):
        subprocess.run(["umount", directory], check=True, timeout=PATIENCE)


def mount(stack, mebibytes):
    """Returns the disk and where it is mounted. Leaving the ExitStack undoes it all."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
    backing, directory = scratch / "backing", scratch / "mounted"
    directory.mkdir()
    backing.touch()
    os.truncate(backing, mebibytes * MIB)
    disk = stack.enter_context(nvme.disk(backing, target="b", host="a"))
    output_of("mkfs.ext4", "-q", "-b4096", "-Jsize=4", disk)
    stack.callback(_unmount, directory)
    output_of("mount", "-t", "ext4", disk, directory)
    return disk, directory
