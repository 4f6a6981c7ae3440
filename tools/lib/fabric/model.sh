# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# What each fabric consists of, and the record of the one that is up.
# shellcheck disable=SC2034 # The other parts of tools/fabric read these variables.

STATE_DIR=/run/mrc-fabric

# A path's settings are one line of these words.
SETTING_NAMES=(rate delay jitter queue loss duplicate reorder)
declare -A SETTINGS

# Sets, from FABRIC and HOST_NAMESPACES:
#   PATHS                      path numbers
#   SWITCHES, NAMESPACES       namespaces of the switches, and all that the fabric owns
#   HOST_NS[side]              a host's namespace; empty for the caller's
#   PORTS[side]                how many netdevs a host has
#   EGRESS[path.direction]     "NAMESPACE:NETDEV" at which a path is shaped and counted
describe_fabric() {
	local path
	declare -gA HOST_NS=([a]='' [b]='') PORTS=([a]=1 [b]=1) EGRESS=()
	[[ -z $HOST_NAMESPACES ]] || HOST_NS=([a]=hosta [b]=hostb)
	PATHS=(1 2 3 4)
	SWITCHES=(leafa leafb)

	case $FABRIC in
	direct) PATHS=(1) SWITCHES=() ;;
	spray4 | shallow4 | skew4 | slow4) ;;
	planes4) SWITCHES=(plane1 plane2 plane3 plane4) PORTS=([a]=4 [b]=4) ;;
	incast) PATHS=(1) PORTS=([a]=8 [b]=1) ;;
	srv6) SWITCHES+=(spine1 spine2 spine3 spine4) ;;
	*) die "no fabric '$FABRIC'; use direct, spray4, shallow4, skew4, slow4, planes4, incast or srv6" ;;
	esac
	NAMESPACES=("${SWITCHES[@]}" ${HOST_NAMESPACES:+hosta hostb})

	for path in "${PATHS[@]}"; do
		case $FABRIC in
		direct) set -- "${HOST_NS[a]}:a0" "${HOST_NS[b]}:b0" ;;
		planes4) set -- "plane$path:to-b$((path - 1))" "plane$path:to-a$((path - 1))" ;;
		*) set -- "leafa:p$path" "leafb:p$path" ;;
		esac
		EGRESS[$path.forward]=$1
		EGRESS[$path.reverse]=$2
	done
}

default_settings() { # PATH: sets SETTINGS
	SETTINGS=([rate]=25mbit [delay]=1ms [jitter]=0ms [queue]=160
		[loss]=0 [duplicate]=0 [reorder]=0)
	case $FABRIC:$1 in
	direct:*) SETTINGS+=([rate]=0bit [delay]=0ms [queue]=10000) ;;
	shallow4:*) SETTINGS[queue]=16 ;;
	skew4:*) SETTINGS[delay]=$((1 << ($1 - 1)))ms ;;
	slow4:4) SETTINGS[rate]=5mbit ;;
	incast:*) SETTINGS+=([rate]=100mbit [queue]=48) ;;
	esac
	[[ $CONGESTION != trim ]] || SETTINGS[queue]=10
}

subnet_of() { # SIDE PORT: sets SUBNET, in which the switch is 1 and the host is 2
	SUBNET=fd00:$1:$2::
	[[ $2 != 0 ]] || SUBNET=fd00:$1::
}

need_root() {
	((EUID == 0)) || die "this needs root; tools/vm gives you a guest to be root in"
}

load_fabric() {
	need_root
	[[ -e $STATE_DIR/fabric ]] || die "no fabric is up; try: tools/fabric up spray4"
	read -r FABRIC CONGESTION MTU HOST_NAMESPACES <"$STATE_DIR/fabric"
	describe_fabric
}

need_match() { # WHAT VALUE REGEX HINT
	[[ $2 =~ ^($3)$ ]] || die "bad $1 '$2'; use $4"
}

need_range() { # WHAT VALUE LOWEST HIGHEST
	need_match "$1" "$2" '0|[1-9][0-9]{0,9}' "$3 to $4"
	(($2 >= $3 && $2 <= $4)) || die "bad $1 '$2'; use $3 to $4"
}

need_arguments() { # FEWEST MOST SYNOPSIS
	((${#ARGUMENTS[@]} >= $1 && ${#ARGUMENTS[@]} <= $2)) || die "usage: tools/fabric $3"
}

declare -A BATCHES=()
BATCH_ORDER=()

# A rule that names no address is an IPv4 rule, unless ip is told otherwise.
ip6() {
	ip -6 "$@"
}

rdma_in() { # [-n NAMESPACE] ARGUMENT...: rdma lacks that option
	if [[ $1 == -n ]]; then
		ip netns exec "$2" rdma "${@:3}"
	else
		rdma "$@"
	fi
}

batch() { # ip|ip6|tc|rdma_in NAMESPACE WORD...: holds a command for run_batches
	[[ ${BATCHES[$1:$2]:-} ]] || BATCH_ORDER+=("$1:$2")
	BATCHES[$1:$2]+="${*:3}"$'\n'
}

run_batches() { # OPTION...: one process per tool and namespace, in order of first use
	local key namespace status=0
	for key in "${BATCH_ORDER[@]}"; do
		namespace=${key#*:}
		"${key%:*}" ${namespace:+-n "$namespace"} "$@" -b - <<<"${BATCHES[$key]}" ||
			status=1
	done
	BATCHES=()
	BATCH_ORDER=()
	return "$status"
}
