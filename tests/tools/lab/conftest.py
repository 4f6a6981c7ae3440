# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

import os

import pytest
from lab_tool import fabric


@pytest.fixture(autouse=True)
def down_leaves_nothing():
    assert os.uname().nodename == "mrc-guest", "use: tools/dev test lab"
    yield
    if os.path.exists("/run/mrc-fabric"):
        fabric("down")
    assert os.listdir("/run/netns") == os.listdir("/sys/class/infiniband") == []
