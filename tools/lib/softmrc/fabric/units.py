# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Rates and times as people type them. The simulator's quantity.cpp takes the same ones."""

from .options import bad

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_RATES = {
    prefix + ending: factor
    for prefix, factor in _PREFIXES.items()
    for ending in ("", "bps", "b/s", "bit", "bit/s")
    if prefix or ending
}
_TIMES = {
    "ps": 1e-12,
    **dict.fromkeys(("ns", "nsec"), 1e-9),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("s", "sec"), 1.0),
}
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def _split(what: str, text: str, units: dict[str, float], hint: str) -> tuple[float, str]:
    rest = text.lstrip("0123456789.eE+-")
    unit = rest.lstrip(_SPACES)
    try:
        number = float(text.removesuffix(rest))
    except ValueError:
        raise bad(what, text, hint) from None
    # Zero needs no unit.
    if text[0] in "+-" or number >= 1e19 or (unit.lower() not in units and (unit or number)):
        raise bad(what, text, hint)
    return number, unit


def bits_per_second(what: str, text: str) -> float:
    number, unit = _split(what, text, _RATES, "a rate such as 25mbit")
    if "B" in unit and "bit" not in unit.lower():
        prefix = unit.partition("B")[0].upper().replace("K", "k")
        choice = f"{number:g}{prefix}bps if it is in bits, or {8 * number:g}{prefix}bps if in bytes"
        raise bad(what, text, choice)
    return number * _RATES.get(unit.lower(), 0)


def seconds(what: str, text: str) -> float:
    number, unit = _split(what, text, _TIMES, "a time such as 5ms")
    return number * _TIMES.get(unit.lower(), 0)
