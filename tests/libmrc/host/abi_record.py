# SPDX-License-Identifier: BSD-2-Clause
"""Turns the records of abi.txt into assertions that compile as C and as C++."""

import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
HEADERS = CHECKOUT / "include/mrc"
BUILD = CHECKOUT / "build/userspace"
LIBRARY = BUILD / "lib/libmrc.so"
RECORD = Path(__file__).with_name("abi.txt")

COMPILERS = {"c": ["gcc", "-xc", "-std=gnu11"], "c++": ["g++", "-xc++", "-std=c++11"]}

_PROLOGUE = """
#include <assert.h>
#include <stddef.h>
#include <mrc_ctl.h>
#include <mrc_soft.h>
#ifdef __cplusplus
template <class A, class B> struct same { static const bool value = false; };
template <class A> struct same<A, A> { static const bool value = true; };
#define HAS_TYPE(expression, ...) same<__typeof__(expression), __VA_ARGS__>::value
#define IS_SIGNED(type) ((__underlying_type(type))-1 < 0)
#define LINKAGE extern "C"
#else
#define HAS_TYPE(expression, ...) __builtin_types_compatible_p(__typeof__(expression), __VA_ARGS__)
#define IS_SIGNED(type) ((long long)(type)-1 < 0)
#define LINKAGE extern
#endif
"""


def records(kind=None):
    lines = (line.split() for line in RECORD.read_text().splitlines() if line[:1] not in "#")
    return [words for words in lines if kind in (None, words[0])]


def _conditions(record):
    match record:
        case ["struct", name, size, align]:
            return [f"sizeof(struct {name}) == {size}", f"__alignof__(struct {name}) == {align}"]
        case ["field", name, path, offset, size, *words]:
            member = f"((struct {name} *)0)->{path}"
            placed = [f"offsetof(struct {name}, {path}) == {offset}", f"sizeof({member}) == {size}"]
            typed = [f"HAS_TYPE({member}, {' '.join(words)})"]
            return placed if words[0].startswith("anon-") else placed + typed
        case ["typedef", name, size, *words]:
            return [f"sizeof({name}) == {size}", f"HAS_TYPE(*({name} *)0, {' '.join(words)})"]
        case ["enum", name, size, sign]:
            signed = int(sign == "signed")
            return [f"sizeof(enum {name}) == {size}", f"IS_SIGNED(enum {name}) == {signed}"]
        case ["value", _, expression, value] | ["macro", expression, value]:
            return [f"(uint32_t)({expression}) == {value}u"]
    raise ValueError(f"unknown record: {' '.join(record)}")


def assertion(record):
    """Code that compiles only if the record holds."""
    match record:
        case ["func", name, *words]:
            result, parameters = " ".join(words).split("(")
            declared = f'static_assert(sizeof(&{name}), "");'
            return f"{declared} LINKAGE {result} {name}({parameters};"
        case ["opaque", name]:
            return f"struct {name} {{ int defined_only_here; }};"
    check = f'static_assert(({" && ".join(_conditions(record))}), "{" ".join(record)}");'
    if record[0] == "value":
        # Only C++ knows which enumeration a name belongs to.
        member = f'static_assert(sizeof({record[1]}::{record[2]}), "");'
        return f"{check}\n#ifdef __cplusplus\n{member}\n#endif"
    return check


def compile_code(language, code, *flags, prologue=_PROLOGUE):
    """Returns the compiler's complaints."""
    options = ["-fsyntax-only", "-Wall", "-Wextra", f"-I{HEADERS}", *flags, "-"]
    result = subprocess.run(
        [*COMPILERS[language], *options], input=prologue + code, capture_output=True, text=True
    )
    assert result.stderr or result.returncode == 0
    return result.stderr


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout
