# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""tools/dev demo."""
