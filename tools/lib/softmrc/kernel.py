# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Finds a kernel and packs its initramfs, both by means of virtme-ng."""

import argparse
import dataclasses
import lzma
import os
import sys
from pathlib import Path

from . import BUSYBOX, CACHE, ToolError

_VIRTME = CACHE / "virtme-ng"
_GUEST_KERNEL = CACHE / "guest-kernel"

# Caching makes program starts several times quicker; the host's files rarely change in a run.
NINEP_CACHED = "cache=loose,msize=512000"

# In place of virtme-ng's list, whose keyboard and virtiofs modules only lengthen the boot. Those
# that a kernel lacks are left out, and crc32-pclmul refuses a CPU without carry-less multiply.
_BOOT_MODULES = [
    *("virtio_pci", "virtio_console", "9pnet_virtio", "fs-9p", "overlay"),
    *("ib_uverbs", "crc32-pclmul"),
]


@dataclasses.dataclass(frozen=True)
class Kernel:
    release: str
    image: Path
    headers: Path
    # Where the guest finds the kernel's modules, unless they are installed on the host.
    module_tree: Path | None
    boot_modules: list[Path]
    has_kasan: bool
    has_kcsan: bool
    # One that is already packed, as a bundle's is.
    initramfs: Path | None = None


def _import_virtme() -> None:
    packages = _VIRTME / "usr/lib/python3/dist-packages"
    if not packages.is_dir() or not BUSYBOX.exists():
        raise ToolError("the cache lacks virtme-ng or busybox; run tools/dev setup")
    if str(packages) not in sys.path:
        sys.path.insert(0, str(packages))
        os.environ["PATH"] += f":{_VIRTME}/usr/bin"


def find(name: str) -> Kernel:
    """Takes the release of an installed kernel or of the cache's, an image or a built tree."""
    _import_virtme()
    from virtme import architectures, virtmods
    from virtme.commands import run

    if Path(name).exists():
        name = str(Path(name).resolve())
    elif not os.access(f"/boot/vmlinuz-{name}", os.R_OK):
        cached = _GUEST_KERNEL / f"boot/vmlinuz-{name}"
        if not cached.exists():
            raise ToolError(f"{name} is not an image, a built tree or a readable kernel's release")
        name = str(cached)

    virtmods.MODALIASES = _BOOT_MODULES
    request = argparse.Namespace(installed_kernel=None, kimg=name, kdir=None, mods="auto", root="/")
    found = run.find_kernel_and_mods(architectures.get("x86_64"), request)
    if not found.version:
        raise ToolError(f"{name} is not a kernel image")

    headers = Path(request.kdir or f"{found.moddir or '/lib/modules/' + found.version}/build")
    config = headers / ".config"
    options = config.read_text().splitlines() if config.exists() else []
    return Kernel(
        release=found.version,
        image=Path(found.kimg),
        headers=headers,
        module_tree=Path(found.moddir) if found.moddir and not found.use_root_mods else None,
        boot_modules=[Path(module) for module in found.modfiles],
        has_kasan="CONFIG_KASAN=y" in options,
        has_kcsan="CONFIG_KCSAN=y" in options,
    )


def _unpacked(module: Path, directory: Path) -> Path:
    """The host decompresses far faster than an emulated guest."""
    if module.suffix != ".xz":
        return module
    plain = directory / module.stem
    plain.write_bytes(lzma.decompress(module.read_bytes()))
    return plain


def write_initramfs(kernel: Kernel, path: Path) -> None:
    """The initramfs mounts the host's root and starts the program named by init=."""
    if kernel.initramfs:
        path.symlink_to(kernel.initramfs)
        return
    _import_virtme()
    from virtme import mkinitramfs

    config = mkinitramfs.Config()
    config.modfiles = [str(_unpacked(module, path.parent)) for module in kernel.boot_modules]
    config.access = f"ro,{NINEP_CACHED}"
    config.busybox = str(BUSYBOX)
    with path.open("wb") as output:
        mkinitramfs.mkinitramfs(output, config)
