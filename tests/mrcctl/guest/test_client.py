# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

import errno

from tool import mrcctl, shell


def test_the_client_at_its_limits(no_device):
    mrcctl("link add mrc0 d0")
    assert shell("mrc-client-report").splitlines() == [
        f"errno {errno.ENOENT}",
        "entry 1500",
        "filled 1500",
        "slot 1499",
        "answers 1024",
        "present 0",
        "present 1",
    ]
