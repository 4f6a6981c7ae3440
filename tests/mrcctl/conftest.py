# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Being here, this file puts tool.py on the path of the tests below."""

import pytest

pytest.register_assert_rewrite("tool")
