# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Third-party programs between the hosts of a fabric, for the tests, the benchmark and the demo.

Documentation/programs.md has the same commands as recipes.
"""

import os

IPV4 = {"a": "198.18.10.2", "b": "198.18.11.2"}
IPV6 = {"a": "fd00:a::2", "b": "fd00:b::2"}

# Multiplies time-outs; tools/vm sets it.
TIME_SCALE = int(os.environ.get("MRC_TIME_SCALE", 1))
