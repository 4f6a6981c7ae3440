# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The kernel's NVMe host and target, with a file system on the disk."""

import random
import tempfile
from pathlib import Path

import disk
import pytest
from lab import MIB, PACKET

# Mounting again empties the page cache, so the comparison reads every byte over the fabric.
_COPY_AND_COMPARE = """
    cp -r "$1" "$3/files"
    umount "$3"
    mount -t ext4 "$2" "$3"
    diff -r "$1" "$3/files"
    umount "$3"
    e2fsck -fn "$2"
    echo "$(ls "$1" | wc -l) files are the same"
"""


@pytest.mark.quick("spray4")
def test_ext4_on_nvme_keeps_its_files(lab):
    def program(job, files):
        source = Path(job.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        for number in range(files):
            (source / str(number)).write_bytes(random.Random(number).randbytes(MIB + number))
        job.start("bash", "-ec", _COPY_AND_COMPARE, "-", source, *disk.mount(job, 32 + 2 * files))

    for files, output in lab.run(program, 12, 2 * MIB // PACKET):
        assert f"{files} files are the same" in output
