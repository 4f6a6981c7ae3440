# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Compiles our callers of third-party libraries. The product builds without those libraries."""

from pathlib import Path

from .. import BUILD, CHECKOUT, output_of

_ALLREDUCE = "tools/bench/mpi-allreduce.c"
# The compiler, the source and the libraries.
_RECIPES = {
    "allreduce-openmpi": ("mpicc.openmpi", _ALLREDUCE),
    "alltoall-openmpi": ("mpicc.openmpi", "tools/bench/mpi-alltoall.c"),
    "allreduce-mpich": ("mpicc.mpich", _ALLREDUCE),
    "allreduce-gloo": ("c++", "tests/programs/gloo-allreduce.cc", "-pthread", "-lgloo"),
    "nccl-net": ("cc", "tests/programs/nccl-net.c"),
}
ALL = tuple(_RECIPES)


def path(name: str) -> Path:
    return BUILD / "programs" / name


def ensure(*names: str) -> None:
    for name in names:
        compiler, source, *libraries = _RECIPES[name]
        program = path(name)
        if not program.exists() or program.stat().st_mtime < (CHECKOUT / source).stat().st_mtime:
            program.parent.mkdir(parents=True, exist_ok=True)
            output_of(compiler, "-O2", "-Wall", "-o", program, CHECKOUT / source, *libraries)
