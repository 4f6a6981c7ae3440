# SPDX-License-Identifier: BSD-2-Clause
"""Programs build against an installed libmrc in each way that the manual gives."""

import os
import subprocess

import pytest
from abi_record import BUILD, output, records

PROGRAM = """
#include <mrc_ctl.h>
#include <stdio.h>
#include <string.h>
int main(void) {
    static const char zeros[sizeof(struct mrc_ctl_ev)] = {0};
    struct mrc_ctl_ev empty = MRC_CTL_EV_UNPOPULATED;
    uint32_t version = 0;
    mrc_query_version(&version, NULL, NULL, NULL);
    printf("%#x %s", version, ibv_wc_status_str(IBV_WC_SUCCESS));
    return memcmp(&empty, zeros, sizeof(empty));
}
"""
EXPECTED = "0x1000001 success"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", path, "--component", "libmrc")
    return path


@pytest.fixture
def pkg_config(prefix):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    return lambda *options: output("pkg-config", *options, "libmrc", env=environment).split()


def build_and_run(directory, source, libraries, *flags):
    program = directory / "program"
    output("gcc", "-xc", "-", "-xnone", "-o", program, *flags, input=source)
    return output(program, env={"LD_LIBRARY_PATH": libraries})


def test_pkg_config(pkg_config, tmp_path):
    assert pkg_config("--modversion") == ["1.0.1"]
    [libraries] = pkg_config("--variable=libdir")
    assert (
        build_and_run(tmp_path, PROGRAM, libraries, *pkg_config("--cflags", "--libs")) == EXPECTED
    )


def test_cmake_package(prefix, tmp_path):
    (tmp_path / "program.cpp").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\nfind_package(mrc 1.0 REQUIRED)\n"
        "add_executable(program program.cpp)\ntarget_link_libraries(program mrc::mrc)\n"
    )
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path / "build")
    assert output(tmp_path / "build/program") == EXPECTED


@pytest.mark.parametrize("name", ["lib_mrc.so", "libnv_mrc.so", "libmrc.so"])
def test_compatibility_names(pkg_config, prefix, tmp_path, name):
    [compat] = pkg_config("--variable=compatdir")
    source = (
        PROGRAM + "int (*old)(struct ibv_context *, struct mrc_attr *, int *) = mrc_query_device;"
    )
    flags = ["-Werror", f"-I{compat}/include", f"{compat}/lib/{name}", "-libverbs"]
    assert build_and_run(tmp_path, source, f"{compat}/lib", *flags) == EXPECTED


def test_no_vendors_name_is_on_the_search_path(prefix):
    beside_the_library = next(prefix.rglob("libmrc.so.1.*")).parent.glob("*.so")
    assert [path.name for path in beside_the_library] == ["libmrc.so"]


def test_every_function_has_a_clean_manual_page(prefix):
    manual = prefix / "share/man"
    for _, name, *_ in records("func"):
        assert f"{name}(" in (manual / f"man3/{name}.3").read_text()
    for page in {page.resolve() for page in manual.glob("man?/*")}:
        result = subprocess.run(["groff", "-man", "-t", "-ww", "-z", page], capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")
