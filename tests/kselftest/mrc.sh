#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
#
# Runs the selftests of rdma_mrc on the running kernel's module. They unload it and rewire the
# network, so use a machine that is there for testing. Usage: mrc.sh [FILTER...]

set -eu
KSFT_SKIP=4
RUNTIME=$(dirname "$(readlink -f "$0")")/runtime

skip() {
	echo "SKIP: $*"
	exit "$KSFT_SKIP"
}

((EUID == 0)) || skip "this needs root"
MRC_MODULE=$(modinfo -n rdma_mrc) || skip "rdma_mrc is not installed"
[[ -f $MRC_MODULE ]] || skip "this needs CONFIG_RDMA_MRC=m"
modprobe rdma_mrc

export MRC_MODULE
export LD_LIBRARY_PATH=$RUNTIME/build/userspace/lib
export RDMAV_DRIVERS=$RUNTIME/build/userspace/lib/libmrc
export PATH=$RUNTIME/build/userspace/bin:$RUNTIME/tools:$PATH
exec "$RUNTIME/tests/selftests/run" "$@"
