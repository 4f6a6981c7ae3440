# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A checkout's module and provider. Two builds cannot be loaded together, so they take turns."""

import dataclasses
import os
import re
from pathlib import Path

from .. import ToolError, output_of

_LOADED = Path("/sys/module/rdma_mrc")
# An ELF note with a name of 4 bytes, a SHA-1 of 20, and the type NT_GNU_BUILD_ID.
_BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", re.DOTALL)


def build_id(path: Path) -> str:
    """Takes an ELF file, or the note that sysfs shows of a loaded module."""
    if not (note := _BUILD_ID_NOTE.search(path.read_bytes())):
        raise ToolError(f"{path} has no build id")
    return note[1].hex()


def check_provider(maps: str, expected: Path) -> None:
    """Takes a process's /proc/PID/maps. libibverbs also loads any provider that is installed."""
    mapped = set(re.findall(r" (/.*/libmrc-rdmav\d+\.so.*)", maps))
    if mapped != {str(expected)}:
        found = " and ".join(sorted(mapped)) or "no provider"
        raise ToolError(f"the load runs with {found}, but must have only {expected}")


@dataclasses.dataclass(frozen=True)
class Build:
    checkout: Path
    module: Path
    provider: Path

    @classmethod
    def find(cls, checkout: Path, release: str) -> "Build":
        checkout = checkout.resolve()
        module = checkout / "build/module" / release / "rdma_mrc.ko"
        libraries = checkout / "build/userspace/lib"
        if not module.is_file():
            raise ToolError(f"{module} is not built; run make in {checkout}")
        providers = list(libraries.glob("libmrc-rdmav*.so"))
        if not providers:
            raise ToolError(f"{libraries} has no provider; run make in {checkout}")
        newest = max(providers, key=lambda path: path.stat().st_mtime)
        return cls(checkout, module, newest.resolve())

    def describe(self) -> dict[str, str]:
        ids = {"module": build_id(self.module), "provider": build_id(self.provider)}
        return {"checkout": str(self.checkout), **ids}

    def load(self) -> None:
        """Removes all MRC devices. Programs that start later get this build's provider."""
        if _LOADED.exists():
            output_of("rmmod", "rdma_mrc")
        needed = output_of("modinfo", "-F", "depends", self.module).replace("-", "_").split(",")
        if missing := [name for name in needed if not (_LOADED.parent / name).exists()]:
            output_of("modprobe", "-a", *missing)
        output_of("insmod", self.module)
        loaded, built = build_id(_LOADED / "notes/.note.gnu.build-id"), build_id(self.module)
        if loaded != built:
            raise ToolError(f"the loaded module is build {loaded}, but {self.module} is {built}")
        os.environ["RDMAV_DRIVERS"] = str(self.provider.with_name("libmrc"))

    def search_path(self) -> str:
        """A PATH with this build's mrcctl first."""
        return f"{self.checkout}/build/userspace/bin:{os.environ['PATH']}"
