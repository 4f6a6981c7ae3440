# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# The fabric srv6: two leaves and four spines that forward by uSID, in the format F3216.
# Every uSID of a side begins with that side's letter, so one route of 40 bits leads to them all.

USID_BLOCK=fc00:0
USID_PREFIX=$USID_BLOCK::/32

# seg6local drops what it would route to the loopback netdev, so each uSID names a real one.
plan_switch_usid() { # SWITCH USID NETDEV
	batch ip "$1" route add "$USID_BLOCK:$2::/48" encap seg6local \
		action End flavors next-csid lblen 32 nflen 16 dev "$3"
}

plan_routes_to_side() { # SWITCH SIDE NEXT_HOP_WORD...
	batch ip "$1" route add "fd00:$2::/32" "${@:3}"
	batch ip "$1" route add "$USID_BLOCK:${2}00::/40" "${@:3}"
}

plan_spine_link() { # SIDE PATH
	local leaf=leaf$1 spine=spine$2 subnet=fd00:1:$2:$1::
	local leaf_mac=02:00:00:02:0$1:0$2 spine_mac=02:00:00:05:0$1:0$2
	add_veth "$leaf" "p$2" "$leaf_mac" "$spine" "to-$1" "$spine_mac"
	configure_end "$leaf" "p$2" "${subnet}2" "${subnet}1" "$spine_mac"
	configure_end "$spine" "to-$1" "${subnet}1" "${subnet}2" "$leaf_mac"
	batch ip "$leaf" route add "$USID_BLOCK:10$2::/48" via "${subnet}1"
	plan_routes_to_side "$spine" "$1" via "${subnet}2"
}

# A host takes its uSID by a local route, as an address would become a GID.
plan_last_hop() { # SIDE
	local host=${HOST_NS[$1]} host_usid=$USID_BLOCK:${1}01::/48 table=()
	[[ $host ]] || table=(table "${FIRST_TABLE[$1]}")
	batch ip "leaf$1" route add "$USID_BLOCK:${1}d6::/48" encap seg6local \
		action End.DX6 nh6 "fd00:$1::2" dev "to-${1}0"
	batch ip "leaf$1" route add "$host_usid" via "fd00:$1::2"
	batch ip "$host" route add local "$host_usid" dev "${1}0"
	batch ip "$host" route add "$USID_PREFIX" via "fd00:$1::1" dev "${1}0" "${table[@]}"
}

plan_srv6_switches() {
	local side path hops
	for side in a b; do
		hops=()
		for path in "${PATHS[@]}"; do
			plan_spine_link "$side" "$path"
			hops+=(nexthop via "fd00:1:$path:$side::1" dev "p$path")
		done
		plan_routes_to_side "leaf$side" "${OTHER_SIDE[$side]}" "${hops[@]}"
		plan_switch_usid "leaf$side" "${side}00" "to-${side}0"
		plan_last_hop "$side"
	done
	for path in "${PATHS[@]}"; do
		plan_switch_usid "spine$path" "10$path" to-a
	done
}
