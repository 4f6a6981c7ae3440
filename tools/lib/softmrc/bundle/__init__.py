# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A guest in one directory, which runs on any Linux with QEMU. See Documentation/your-ci.md.

A bundle's guest, too, has the host's root, so that a program finds its own libraries. The bundle
has the layout of a checkout where the tools need that, and besides:

  bin, lib, include   what users run and link with
  runtime             the C library, Python and kernel modules that those need
  boot                the kernel, its initramfs and our module
"""

from ..overlay import GUEST_DIR

# Where the guest finds it. Its programs and its libibverbs are fixed to this path.
IN_GUEST = GUEST_DIR / "bundle"
LOADER = "runtime/lib/ld-linux-x86-64.so.2"
