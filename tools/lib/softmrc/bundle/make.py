# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Makes a bundle: a guest with Soft-MRC that runs on any x86-64 Linux with QEMU."""

import argparse
import compileall
import fnmatch
import json
import py_compile
import shutil
import sys
import tempfile
from pathlib import Path

from .. import BUILD, BUSYBOX, CACHE, CHECKOUT, LIB, ToolError, kernel, output_of, run_make
from . import IN_GUEST, programs

_OURS = ("mrcctl", "mrc-write-check", "mrc-sim", "mrc-lab-load")
_SYSTEMS = (
    *("ip", "tc", "rdma", "ethtool", "nft", "ping", "sysctl", "nsenter", "setpriv", "setsid"),
    *("unshare", "mount", "modprobe", "modinfo", "insmod", "rmmod"),
    *(
        f"ib_{verb}_{figure}"
        for verb in ("write", "read", "send", "atomic")
        for figure in ("bw", "lat")
    ),
)
_RDMA_CORES = ("ibv_*", "rping", "rdma_client", "rdma_server", "ucmatose", "udaddy")
_RDMA_LIBRARIES = ("libib*", "librdmacm*", "libnl-*", "libmlx*", "libefa*", "libhns*", "libmana*")
_MODULES = (
    *("drivers/infiniband/core/*", "drivers/infiniband/sw/rxe/*", "crypto/crc32*", "net/sched/*"),
    *("net/netfilter/nf_tables*", "net/netfilter/nft_*", "net/bridge/bridge*", "net/8021q/*"),
    *("net/ipv6/ip6_tunnel*", "drivers/net/ipvlan/*", "arch/x86/crypto/crc32*"),
    *(f"drivers/net/{name}.ko*" for name in ("veth", "dummy", "macvlan", "tun", "vrf", "ifb")),
)
_SCRIPTS = ("softmrc", "fabric", "guest-boot", "guest-init")


def _add_rdma_core(bundle: Path, scratch: Path) -> None:
    """A program runs on a later libibverbs than it was built for, and so the bundle has the latest.

    That of conda-forge needs no later C library than users have.
    """
    built = Path(output_of(LIB / "build-for", "conda-forge")) / "lib"
    [record] = CACHE.glob("for-conda-forge/conda-meta/rdma-core-*.json")
    release = json.loads(record.read_text())["version"]
    prefix = scratch / "rdma-core"
    output_of(
        *("micromamba", "create", "-qy", "-p", prefix, "--relocate-prefix", IN_GUEST),
        *("--override-channels", "-c", "conda-forge", f"rdma-core={release}"),
    )
    for pattern in _RDMA_LIBRARIES:
        for library in prefix.glob(f"lib/{pattern}.so*"):
            shutil.copy(library, bundle / "lib", follow_symlinks=False)
    for library in built.glob("libmrc.so*"):
        shutil.copy(library, bundle / "lib", follow_symlinks=False)
    for provider in (*built.glob("libmrc-rdmav*.so"), *prefix.glob("lib/libibverbs/librxe-*")):
        shutil.copy(provider, bundle / "lib/libibverbs")
        name = provider.name.removeprefix("lib").partition("-")[0]
        (bundle / f"etc/libibverbs.d/{name}.driver").write_text(f"driver {name}\n")

    ours = [path for path in bundle.glob("lib/**/libmrc*") if not path.is_symlink()]
    output_of("strip", "--strip-debug", *ours)
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN:$ORIGIN/..", *ours)
    programs.add_libraries_of(ours, bundle)
    programs.add([path for name in _RDMA_CORES for path in prefix.glob(f"bin/{name}")], bundle)


def _add_kernel(bundle: Path, booted: kernel.Kernel, scratch: Path) -> None:
    module = BUILD / "module" / booted.release / "rdma_mrc.ko"
    output_of("objcopy", "--strip-debug", module, bundle / "boot/rdma_mrc.ko")
    shutil.copy(booted.image, bundle / "boot/vmlinuz")
    kernel.write_initramfs(booted, scratch / "initramfs")
    shutil.copy(scratch / "initramfs", bundle / "boot")

    tree = booted.module_tree or Path("/lib/modules", booted.release)
    ours = output_of(programs.find("modinfo"), "-F", "depends", module).split(",")
    patterns = [*_MODULES, *(f"*/{name}.ko*" for name in ours)]
    wanted = {path.name for path in tree.glob("modules.*") if path.is_file()}
    for line in (tree / "modules.dep").read_text().splitlines():
        files = line.replace(":", "").split()
        if any(fnmatch.fnmatch(files[0], f"kernel/{pattern}") for pattern in patterns):
            wanted.update(files)
    for name in wanted:
        copy = bundle / "runtime/lib/modules" / booted.release / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tree / name, copy)
    output_of(programs.find("depmod"), "-b", bundle / "runtime", booted.release)


def _add_tools(bundle: Path) -> None:
    programs.add(
        [*map(programs.find, _SYSTEMS), *(BUILD / "userspace/bin" / n for n in _OURS)], bundle
    )
    programs.add_python(bundle)
    shutil.copy(BUSYBOX, bundle / "runtime/bin")
    shutil.copy(BUILD / "userspace/lib/trim.bpf.o", bundle / "lib")
    (bundle / "build/userspace").symlink_to("..")

    for name in _SCRIPTS:
        if (LIB / name).is_dir():
            stale = shutil.ignore_patterns("__pycache__")
            shutil.copytree(LIB / name, bundle / "tools/lib" / name, ignore=stale)
        else:
            shutil.copy(LIB / name, bundle / "tools/lib")
    # An archive or a cache may change the files' times, and a guest compiles slowly.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    for sources in (bundle / "tools/lib", bundle / "runtime/lib"):
        compileall.compile_dir(
            sources, quiet=1, force=True, stripdir=str(bundle), invalidation_mode=unchecked
        )

    fabric = Path(shutil.copy(CHECKOUT / "tools/fabric", bundle / "tools"))
    fabric.write_text(fabric.read_text().replace("/usr/bin/", f"{IN_GUEST}/runtime/bin/", 1))
    shutil.copy(LIB / "bundle-run", bundle / "run")
    shutil.copytree(CHECKOUT / "tools/sim/scenarios", bundle / "tools/sim/scenarios")
    for header in CHECKOUT.glob("include/mrc/*.h"):
        shutil.copy(header, bundle / "include")
    shutil.copy(CHECKOUT / "LICENSE", bundle)


def make(archive: Path) -> None:
    booted = kernel.find(run_make("guest-release"))
    targets = "USERSPACE_TARGET=without-tests " + " ".join(_OURS)
    run_make("module", f"KDIR={booted.headers}", "userspace", targets)
    with tempfile.TemporaryDirectory(prefix="mrc-bundle-") as directory:
        scratch = Path(directory)
        bundle = scratch / "soft-mrc-bundle"
        for name in (
            *("bin", "boot", "build", "etc/libibverbs.d", "include", "lib/libibverbs"),
            *("runtime/bin", "runtime/lib", "tools/lib"),
        ):
            (bundle / name).mkdir(parents=True)
        _add_rdma_core(bundle, scratch)
        _add_kernel(bundle, booted, scratch)
        _add_tools(bundle)
        archive.parent.mkdir(parents=True, exist_ok=True)
        output_of("tar", "-czf", archive, "--owner=0", "--group=0", "-C", scratch, bundle.name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bundle", description=__doc__)
    default = BUILD / "soft-mrc-bundle.tar.gz"
    parser.add_argument(
        "archive", type=Path, nargs="?", default=default, help="default %(default)s"
    )
    archive = parser.parse_args().archive.absolute()
    try:
        make(archive)
    except ToolError as error:
        sys.exit(f"bundle: {error}")
    print(archive)


if __name__ == "__main__":
    main()
