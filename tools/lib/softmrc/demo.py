# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Compares rxe and MRC on four equal-cost paths, clean and with loss."""

import argparse
import sys

from . import measure, output_of

_SECONDS = 8
_CHECKED_BYTES = 4 << 20
_TIMEOUT = 900

_PICTURE = """
               +-- path 1 --+
  A --- leaf --+-- path 2 --+-- leaf --- B      each path 25 Mbit/s and 1 ms;
               +-- path 3 --+                   together {ceiling:.1f} Mb/s of payload
               +-- path 4 --+"""


def _check_bytes(transport: measure.Transport) -> None:
    source, target = (f"{transport.device_type}_{side}" for side in "ab")
    output_of(
        *("mrc-write-check", "--bytes", str(_CHECKED_BYTES)),
        *("-d", source, "-x", measure.fabric(f"gid {source}")),
        *("-D", target, "-X", measure.fabric(f"gid {target}")),
    )


def _show(options: argparse.Namespace) -> bool:
    print(_PICTURE.format(ceiling=measure.CLEAN.ceiling))
    measure.print_heading(f"{_SECONDS} s", "bytes")
    for scenario in (measure.CLEAN, measure.LOSSY):
        transports = measure.chosen(options, scenario)
        with measure.running(scenario, transports):
            for transport in transports:
                result = measure.sample(scenario, transport, _SECONDS)
                _check_bytes(transport)
                measure.print_sample(scenario, transport, result, "verified")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev demo", description=__doc__)
    measure.add_shared_options(parser)
    options = parser.parse_args()
    return measure.launch("demo", options, _TIMEOUT, lambda: _show(options))


if __name__ == "__main__":
    sys.exit(main())
