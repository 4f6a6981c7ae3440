# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

import os

import pytest
from fabric_tool import fabric, host_state


@pytest.fixture(scope="session")
def untouched():
    if "MRC_TIME_SCALE" not in os.environ:
        pytest.skip("these tests rewire the network, so they need tools/vm")
    return host_state()


@pytest.fixture(autouse=True)
def down_restores_the_host(untouched):
    yield
    fabric("down")
    assert host_state() == untouched
