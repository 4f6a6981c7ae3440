# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# up --ipv4: addresses from the range for benchmarks (RFC 2544), routed as the IPv6 ones are.
# The switches need no address, as they forward IPv4 to the IPv6 neighbours that they have already.

declare -A IPV4_ADDRESS=([a]=198.18.10.2 [b]=198.18.11.2)
declare -A IPV4_GATEWAY=([a]=198.18.10.1 [b]=198.18.11.1)
declare -A SWITCH_SYSCTLS
declare SWITCH

check_ipv4() {
	[[ $FABRIC != incast && $FABRIC != srv6 ]] || die "$FABRIC has only IPv6; leave out --ipv4"
	[[ -z $HOST_NAMESPACES ]] || return 0
	local state
	state=$'\n'$(ip -4 -batch - <<<$'route show table all\nrule show')$'\n'
	[[ $state != *[[:space:]]198.18.* ]] ||
		die "this host already uses 198.18.0.0/16; use --host-namespaces"
	has_default_rules "$state" ||
		die "this host has its own IPv4 rules at priorities 0 to 2; use --host-namespaces"
}

has_ipv4() {
	[[ -e $STATE_DIR/ipv4 ]]
}

# See plan_rules.
plan_ipv4_rules() { # add|delete SIDE
	local host=${HOST_NS[$2]} other=${IPV4_ADDRESS[${OTHER_SIDE[$2]}]} table=${FIRST_TABLE[$2]} port
	local rule=(batch ip "$host" rule "$1" priority "$RULE_PRIORITY")
	needs_rules "$2" || return 0

	"${rule[@]}" iif lo from "$other" to "$other" table local
	for ((port = 0; port < PORTS[$2]; port++)); do
		"${rule[@]}" oif "$2$port" to "$other" table $((table + port))
	done
	"${rule[@]}" iif lo to "$other" table "$table"
}

plan_ipv4_host_port() { # SIDE PORT
	local host=${HOST_NS[$1]} own=${IPV4_ADDRESS[$1]} other=${IPV4_ADDRESS[${OTHER_SIDE[$1]}]}
	local route=(route add "$other" dev "$1$2" src "$own")
	local neighbour=$other mac=02:00:00:00:0${OTHER_SIDE[$1]}:00
	if [[ $FABRIC != direct ]]; then
		describe_access_link "$1" "$2"
		neighbour=${IPV4_GATEWAY[$1]} mac=$SWITCH_MAC
		route+=(via "$neighbour" onlink)
	fi
	! needs_rules "$1" || route+=(table $((FIRST_TABLE[$1] + $2)))

	# Each packet's source is an address of this same namespace.
	[[ $host ]] || echo 1 >"/proc/sys/net/ipv4/conf/$1$2/accept_local"
	batch ip "$host" address add "$own/32" dev "$1$2"
	batch ip "$host" neighbour add "$neighbour" lladdr "$mac" dev "$1$2" nud permanent
	batch ip "$host" "${route[@]}"
}

# This is lost when the switch's netdev goes down.
plan_ipv4_switch_port() { # SIDE PORT
	describe_access_link "$1" "$2"
	batch ip "$SWITCH" route replace "${IPV4_ADDRESS[$1]}" via inet6 "${SUBNET}2" dev "to-$1$2"
}

plan_ipv4_leaf() { # SIDE
	local other=${OTHER_SIDE[$1]} path hops=()
	for path in "${PATHS[@]}"; do
		hops+=(nexthop via inet6 "fd00:1:$path::$other" dev "p$path")
	done
	batch ip "leaf$1" route add "${IPV4_ADDRESS[$other]}" "${hops[@]}"
	# Addresses, protocol and ports. Policy 1 would reuse a hash that came along from the sender.
	SWITCH_SYSCTLS[leaf$1]+=" net.ipv4.fib_multipath_hash_policy=3"
	SWITCH_SYSCTLS[leaf$1]+=" net.ipv4.fib_multipath_hash_fields=0x37"
}

plan_ipv4_switches() {
	local switch
	for_each_port plan_ipv4_switch_port
	for switch in "${SWITCHES[@]}"; do
		SWITCH_SYSCTLS[$switch]+=" net.ipv4.conf.all.forwarding=1"
		# A switch that has lost its way to a host tells nobody.
		batch ip "$switch" route add blackhole 198.18.0.0/16
		[[ $switch != leaf* ]] || plan_ipv4_leaf "${switch#leaf}"
	done
}

add_ipv4() {
	: >"$STATE_DIR/ipv4"
	for_each_port plan_ipv4_host_port
	plan_ipv4_rules add a
	plan_ipv4_rules add b
	[[ $HOST_NAMESPACES ]] || plan_local_rule_move ip
	[[ $FABRIC == direct ]] || plan_ipv4_switches
	run_batches
}

plan_ipv4_removal() {
	has_ipv4 && [[ -z $HOST_NAMESPACES ]] || return 0
	plan_local_rule_return ip
	plan_ipv4_rules delete a
	plan_ipv4_rules delete b
}
