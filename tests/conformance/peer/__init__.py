# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""An MRC peer that follows a script. It shares no code with the driver."""

import sys

# Scapy would load this for its TLS layers, which is most of its start-up time.
sys.modules.setdefault("cryptography", None)  # type: ignore[arg-type]
