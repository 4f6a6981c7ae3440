# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# Messages and locations that every shell tool shares. Sourcing it starts no process.

CACHE_DIR=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/soft-mrc
export CACHE_DIR

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

need_guest() {
	[[ ${MRC_VM_ACCEL:-} && $HOSTNAME == mrc-guest ]] || die "this runs only in a guest of tools/vm"
}

# Runs "SCRIPT --alone NAME" for each name that is chosen, or for all, and reports as KTAP. Each gets
# a shell of its own, as this one would ignore -e within the condition that calls it.
report_each_alone() { # SCRIPT ALL_NAMES CHOSEN...
	local ALONE=$1 name all
	read -ra all <<<"$2"
	shift 2
	for name; do
		[[ " ${all[*]} " == *" $name "* ]] || die "no case '$name'; there are: ${all[*]}"
	done
	(($#)) || set -- "${all[@]}"
	report_ktap run_alone "$@"
}

run_alone() { # NAME
	"$ALONE" --alone "$1" </dev/null
}

# Reports "FUNCTION NAME" for each name as a KTAP case, and fails if one did. Needs pipefail.
report_ktap() { # FUNCTION NAME...
	local run=$1 name number=0 status=0
	shift
	echo "KTAP version 1"
	echo "1..$#"
	for name; do
		if "$run" "$name" 2>&1 | sed 's/^/# /'; then
			echo "ok $((++number)) $name"
		else
			echo "not ok $((++number)) $name"
			status=1
		fi
	done
	return "$status"
}
