# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The manual's commands for the host."""

import pytest
from manual import blocks_for


@pytest.mark.parametrize("block", blocks_for("host"), ids=str)
def test_on_the_host(block, tmp_path):
    block.run(tmp_path, timeout=400)
