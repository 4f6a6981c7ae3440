# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Packs the files that a guest keeps in memory, on top of the host's root.

Each file that a guest opens on 9p costs round trips to the host, cached or not: about eighty to
start `ip`. With common programs and their libraries in memory, scripts run far faster.
"""

import io
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from . import BUILD, BUSYBOX, GUEST_ONLY, LIB

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Holds the guest's init, its job, and links to our libraries.
GUEST_DIR = Path("/usr/local/lib/soft-mrc")

_BUSYBOX_IN_GUEST = Path("/usr/local/bin/busybox")
# The guest has these directories of the cache's packages where dpkg would have put them.
_UNPACKED = ("usr/lib/python3/dist-packages/pyverbs", "usr/share/doc/rdma-core/tests")

_COMMON_PROGRAMS = (
    *("bash", "cat", "env", "grep", "mkdir", "rm", "sed", "setsid", "sleep"),
    *("timeout", "ip", "tc", "rdma", "sysctl", "jq", "ib_write_bw", "ib_write_lat"),
)


def _common_files() -> list[Path]:
    programs = [path for name in _COMMON_PROGRAMS if (path := shutil.which(name, path=SYSTEM_PATH))]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = re.findall(r"(/\S+) \(0x", linked)
    return [Path(name) for name in (*programs, *libraries, "/etc/ld.so.cache")]


def _steps_to(path: Path) -> Iterator[Path]:
    """Yields every directory, link and file that the kernel meets in resolving the path."""
    reached = Path("/")
    for part in path.parts[1:]:
        step = reached / part
        if part != "..":
            yield step
        if step.is_symlink():
            yield from _steps_to(reached / step.readlink())
        reached = step.resolve()


def write(job_script: bytes, path: Path) -> None:
    wanted = (*_common_files(), GUEST_DIR.parent, _BUSYBOX_IN_GUEST.parent)
    steps = {step for file in wanted for step in _steps_to(file)}

    def entry(name: str) -> tarfile.TarInfo:
        return tarfile.TarInfo(str(GUEST_DIR.relative_to("/") / name))

    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        for step in sorted(steps):
            archive.add(step, recursive=False)
        archive.add(LIB / "guest-init", GUEST_DIR / "init")
        archive.add(BUSYBOX, _BUSYBOX_IN_GUEST)
        for name in _UNPACKED:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(GUEST_ONLY / name)
            archive.addfile(link)
        job = entry("job")
        job.size = len(job_script)
        archive.addfile(job, io.BytesIO(job_script))
        for library in (BUILD / "userspace/lib").glob("*.so*"):
            link = entry(library.name)
            link.type, link.linkname = tarfile.SYMTYPE, str(library)
            archive.addfile(link)
