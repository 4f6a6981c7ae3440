# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""tools/fabric: networks of namespaces, from scenario files.

Tests call it hundreds of times in an emulated guest, where importing re, json, typing, argparse,
dataclasses or subprocess takes longer than most of its commands do. So a command's module is
loaded only when it runs, and those that tests lean on import none of these.
"""

import os

LIB = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
CHECKOUT = os.path.dirname(os.path.dirname(LIB))
BUILD = f"{CHECKOUT}/build/userspace"
STATE_DIR = "/run/mrc-fabric"
# What the hosts see as /etc/hosts.
HOSTS_FILE = f"{STATE_DIR}/hosts"


class FabricError(Exception):
    """A failure whose message is all that the user needs to see."""


class UsageError(FabricError):
    """A command line that cannot be understood."""
