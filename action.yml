# SPDX-License-Identifier: BSD-2-Clause
name: Soft-MRC
description: Runs a command in a Linux guest that has Soft-MRC's RDMA devices

inputs:
  run:
    description: The commands, for bash. They run as root in the working directory.
    required: true
  fabric:
    description: The fabric to bring up first, with a device at each host. Empty for none.
    default: direct
  working-directory:
    description: Where they run. What they write there reaches the runner.
    default: .
  env:
    description: Variables for them, one NAME=VALUE or NAME on each line
    default: ""
  share:
    description: Further directories that they may write to, one on each line
    default: ""
  timeout:
    description: Seconds for the boot and the commands together
    default: "1200"
  bundle:
    description: An archive from `tools/dev bundle`. By default one is made, and then cached.
    default: ""

runs:
  using: composite
  steps:
    - id: sources
      if: inputs.bundle == ''
      shell: bash
      run: echo "digest=$("$GITHUB_ACTION_PATH/tools/action" digest)" >>"$GITHUB_OUTPUT"

    - id: cache
      if: inputs.bundle == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/soft-mrc-bundle.tar.gz
        key: soft-mrc-bundle-${{ steps.sources.outputs.digest }}

    - if: inputs.bundle == '' && steps.cache.outputs.cache-hit != 'true'
      uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: ${{ runner.temp }}/soft-mrc-tools/micromamba
        init-shell: none

    - if: inputs.bundle == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/tools/action" make

    # Now and not after the job, so that a failing test does not cost the next run a build.
    - if: inputs.bundle == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/soft-mrc-bundle.tar.gz
        key: soft-mrc-bundle-${{ steps.sources.outputs.digest }}

    # The inputs go by the environment, so that no shell reads them on the runner.
    - shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_FABRIC: ${{ inputs.fabric }}
        INPUT_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_SHARE: ${{ inputs.share }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_BUNDLE: ${{ inputs.bundle }}
      run: |
        "$GITHUB_ACTION_PATH/tools/action" run
