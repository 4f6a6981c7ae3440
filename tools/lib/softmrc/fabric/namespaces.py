# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""System calls for namespaces, which Python 3.11 lacks."""

import ctypes
import os

from .system import write

NEW_MOUNTS, NEW_HOSTNAME, _NETWORK = 0x20000, 0x4000000, 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | None) -> None:
    if getattr(_LIBC, name)(*arguments) == -1:
        error = ctypes.get_errno()
        raise OSError(error, f"{name}: {os.strerror(error)}")


def set_sysctls(settings: dict[str, dict[str, str]]) -> None:
    """By namespace, and by path below /proc/sys/net. It spares two processes for each."""
    with open("/proc/self/ns/net", "rb") as home:
        try:
            for namespace, values in settings.items():
                with open(f"/run/netns/{namespace}", "rb") as target:
                    call("setns", target.fileno(), _NETWORK)
                for path, value in values.items():
                    write(f"/proc/sys/net/{path}", value)
        finally:
            call("setns", home.fileno(), _NETWORK)
