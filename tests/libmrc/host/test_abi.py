# SPDX-License-Identifier: BSD-2-Clause
"""The headers and the library keep to abi.txt."""

import re

import pytest
from abi_record import COMPILERS, HEADERS, LIBRARY, assertion, compile_code, output, records

both_languages = pytest.mark.parametrize("language", COMPILERS)
SERIES = ("MRC_API", "MRC_VENDOR_API", "MRC_CTL_API", "MRC_CTL_VENDOR_API")


@both_languages
def test_every_record_holds(language):
    code = "\n".join(assertion(each) for each in records() if each[0] not in ("when", "export"))
    assert compile_code(language, code) == ""


@both_languages
def test_a_false_record_is_noticed(language):
    false_records = [
        "struct mrc_qp_attr 184 8",
        "field mrc_qp_attr timeout 7 1 uint8_t",
        "field mrc_qp_attr cap 40 4 int",
        "enum mrc_qp_cap 4 signed",
        "value mrc_qp_cap MRC_QP_CAP_DYNAMIC_MPR 0x4",
        "func mrc_get_qpn int (struct mrc_qp *, uint64_t *)",
        "opaque mrc_qp_attr",
    ]
    complaints = compile_code(language, "\n".join(assertion(r.split()) for r in false_records))
    assert complaints.count("error:") == len(false_records), complaints


@both_languages
@pytest.mark.parametrize("record", records("when"), ids=" ".join)
def test_older_versions(language, record):
    _, define, *held = record
    if held[0] != "absent":
        assert compile_code(language, assertion(held), f"-D{define}") == ""
        return
    tag, _, member = held[1].rpartition(".")
    use = f"int use = sizeof(&{f'((struct {tag} *)0)->' if tag else ''}{member});"
    assert compile_code(language, use) == ""
    assert "error:" in compile_code(language, use, f"-D{define}")


@pytest.mark.parametrize("series", SERIES)
def test_version_limits(series):
    def complaints(version, code=""):
        return compile_code("c", code, f"-D{series}_VER_USED={version}")

    is_current = f'static_assert({series}_VER_USED == {series}_CURRENT_VERSION, "");'
    assert complaints("0xffffffff", is_current) == ""
    assert "error: #error" in complaints("0x01000002")
    assert "warning: #warning" in complaints(0)


@both_languages
def test_each_header_stands_alone(language):
    for header in HEADERS.glob("*.h"):
        guard = "_" + re.sub(r"(_api)?(_ver)?\.h", r"_api\2_h_", header.name).upper()
        code = f"#include <{header.name}>\n#ifndef {guard}\n#error no guard\n#endif\n"
        assert compile_code(language, code * 2, prologue="") == ""


def test_the_record_names_all_that_the_headers_declare():
    code = re.sub(r"/\*.*?\*/", "", "".join(map(type(HEADERS).read_text, HEADERS.glob("*.h"))))
    recorded = {word for record in records() for word in record}
    declared = re.findall(
        r"(?:struct|enum) (mrc_\w+) \{|^\w.*\b(mrc_\w+)\(|(MRC_\w+) =", code, re.M
    )
    assert len(declared) > 100
    assert {"".join(names) for names in declared} - recorded - {"MRC_API_VER_USED"} == set()


def test_exports():
    table = [line.split() for line in output("nm", "-D", "--defined-only", LIBRARY).splitlines()]
    exported = {name for _, kind, name in table if kind != "A"}
    assert exported == {record[1] for record in records("export")}
    assert {name.split("@")[0] for name in exported} == {record[1] for record in records("func")}


def test_the_library_has_its_soname_and_needs_no_verb():
    dynamic = output("readelf", "-d", LIBRARY)
    assert "Library soname: [libmrc.so.1]" in dynamic
    assert "libibverbs" not in dynamic
    assert "ibv_" not in output("nm", "-D", "--undefined-only", LIBRARY)
