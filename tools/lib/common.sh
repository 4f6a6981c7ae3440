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

# Sets OPTIONS[name] for each long option ("yes" for a flag) and ARGUMENTS to the other words.
# SPEC is getopt's; a leading + ends the options at the first other word.
# shellcheck disable=SC2034 # The results are for the caller.
parse_options() { # SPEC WORD...
	local spec=${1#+} mode=${1%%[!+]*} parsed
	shift
	declare -gA OPTIONS=()
	if [[ " $*" == *" -"* ]]; then
		parsed=$(getopt -n "${0##*/}" -o "$mode" -l "$spec" -- "$@") || exit 2
		eval "set -- $parsed"
		while [[ $1 != -- ]]; do
			if [[ ,$spec == *,${1#--}:* ]]; then
				OPTIONS[${1#--}]=$2
				shift
			else
				OPTIONS[${1#--}]=yes
			fi
			shift
		done
		shift
	fi
	ARGUMENTS=("$@")
}
