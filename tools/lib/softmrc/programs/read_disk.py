# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""DISK COPY SIZE: reads a disk round and round, past the page cache, and compares it with a copy.

Like mpi-allreduce, it prints the time at which each read has been checked.
"""

import itertools
import mmap
import os
import sys
import time
from pathlib import Path


def main(disk: str, copy: str, size: int) -> str:
    expected = Path(copy).read_bytes()
    descriptor = os.open(disk, os.O_RDONLY | os.O_DIRECT)
    # Direct I/O needs an aligned buffer.
    buffer = mmap.mmap(-1, size)
    for offset in itertools.cycle(range(0, len(expected), size)):
        if os.preadv(descriptor, [buffer], offset) != size or not expected.startswith(
            buffer, offset
        ):
            return f"error: wrong bytes at {offset}"
        print(f"correct at {time.monotonic():.6f}", flush=True)
    return f"error: {copy} is empty"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
