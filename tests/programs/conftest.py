# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Third-party programs, unmodified, on our device. Run by tools/dev test programs."""

import os
import resource

import pytest
from lab import Lab

from softmrc import output_of

# On spray4, every path loses packets and one is cut midway.
_FABRICS = ("direct", "spray4")


def pytest_addoption(parser):
    parser.addoption("--transport", choices=["mrc", "rxe"], default="mrc")
    parser.addoption("--quick", action="store_true", help="only the cases for every change")


def pytest_configure(config):
    config.addinivalue_line("markers", "quick(*ids): these cases of the test run in --quick")
    config.addinivalue_line("markers", "mrc_only: the test makes no sense on rxe")


def _is_wanted(item, config):
    if config.option.transport == "rxe" and (
        item.get_closest_marker("mrc_only") or _fabric_of(item) == "spray4"
    ):
        return False
    quick = item.get_closest_marker("quick")
    return not config.option.quick or bool(quick and item.callspec.id in quick.args)


def _fabric_of(item):
    return item.callspec.params.get("lab", "")


def pytest_collection_modifyitems(config, items):
    # Building a fabric takes longer than many a case.
    items[:] = sorted((item for item in items if _is_wanted(item, config)), key=_fabric_of)


@pytest.fixture(scope="session")
def bare_lab(request):
    """With no fabric chosen."""
    assert os.uname().nodename == "mrc-guest", "use: tools/dev test programs"
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    output_of("modprobe", "rdma_ucm")
    lab = Lab(request.config.option.transport)
    yield lab
    lab.down()


@pytest.fixture(params=_FABRICS)
def lab(request, bare_lab):
    bare_lab.use(request.param)
    return bare_lab
