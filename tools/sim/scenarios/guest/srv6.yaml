# SPDX-License-Identifier: BSD-2-Clause
extends: spray4.yaml
fabric: {routing: source}
