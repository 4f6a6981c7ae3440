# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A command's words, and checks of their values."""

import sys

from . import FabricError, UsageError

# getopt translates its messages through gettext, which imports re.
_untranslated = type(sys)("gettext")
vars(_untranslated)["gettext"] = str
if sys.modules.setdefault("gettext", _untranslated) is _untranslated:
    __import__("getopt")
    del sys.modules["gettext"]

import getopt  # noqa: E402

MANY = 1 << 20


def bad(what: str, value: str, hint: str) -> FabricError:
    return FabricError(f"bad {what} {value!r}; use {hint}")


def either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def one_of(what: str, value: str, choices: list[str]) -> str:
    if value not in choices:
        raise bad(what, value, either(choices))
    return value


def is_whole(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20


def in_range(what: str, value: str, lowest: int, highest: int) -> int:
    if not is_whole(value) or not lowest <= int(value) <= highest:
        raise bad(what, value, f"{lowest} to {highest}")
    return int(value)


def quantity(text: str, units: dict[str, float]) -> float | None:
    """A decimal number and one of the units."""
    number = text.rstrip("%abcdefghijklmnopqrstuvwxyz")
    unit = text[len(number) :]
    if unit in units and all(map(is_whole, number.split(".", 1))):
        return float(number) * units[unit]
    return None


class Options:
    """The names are getopt's long ones. With `to_first`, the first argument ends the options."""

    def __init__(self, words: list[str], names: str = "", to_first: bool = False) -> None:
        parse = getopt.getopt if to_first else getopt.gnu_getopt
        try:
            self._pairs, self._arguments = parse(words, "", names.split())
        except getopt.GetoptError as error:
            raise UsageError(str(error)) from None

    def arguments(self, fewest: int, most: int, synopsis: str) -> list[str]:
        if not fewest <= len(self._arguments) <= most:
            raise FabricError(f"usage: tools/fabric {synopsis}")
        return self._arguments

    def all(self, name: str) -> list[str]:
        return [value for option, value in self._pairs if option == f"--{name}"]

    def __contains__(self, name: str) -> bool:
        return bool(self.all(name))

    def get(self, name: str, default: str = "") -> str:
        return [default, *self.all(name)][-1]

    def choice(self, name: str, default: str, choices: list[str]) -> str:
        return one_of(f"--{name}", self.get(name, default), choices)

    def number(self, name: str, default: int, lowest: int, highest: int) -> int:
        return in_range(f"--{name}", self.get(name, str(default)), lowest, highest)
