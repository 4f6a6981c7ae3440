# SPDX-License-Identifier: BSD-2-Clause
# A user's workflow, through which actionlint checks action.yml.
name: RDMA tests
on: push

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          fabric: spray4
          env: |
            SEED=7
          share: ${{ runner.temp }}
          working-directory: examples
          timeout: 600
          run: mrc-write-check -d mrc_a -D mrc_b --seed "$SEED"
