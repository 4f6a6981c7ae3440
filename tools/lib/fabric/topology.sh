# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# up and down: namespaces, links, addresses and routes.

declare -A PORTS SWITCH_SYSCTLS=()
declare -A OTHER_SIDE=([a]=b [b]=a)

# In a shared namespace our rules must come before the local table, or traffic between the hosts
# would never reach the wire. With priorities 1 and 2, nobody else's rule overtakes that table.
RULE_PRIORITY=1
LOCAL_PRIORITY=2
declare -A FIRST_TABLE=([a]=497100 [b]=497110)

# A link of their own carries perftest's handshake, so that impairments hit only RDMA traffic.
declare -A MANAGEMENT_ADDRESS=([a]=169.254.49.1 [b]=169.254.49.2)

for_each_port() { # FUNCTION: calls it with SIDE PORT
	local side port
	for side in a b; do
		for ((port = 0; port < PORTS[$side]; port++)); do
			"$1" "$side" "$port"
		done
	done
}

add_veth() { # NAMESPACE NETDEV MAC PEER_NAMESPACE PEER_NETDEV PEER_MAC
	batch ip '' link add name "$2" ${1:+netns "$1"} address "$3" mtu "$MTU" type veth \
		peer name "$5" ${4:+netns "$4"} address "$6" mtu "$MTU"
}

# Nothing waits for duplicate address detection, and no impairment can hit address resolution.
configure_end() { # NAMESPACE NETDEV ADDRESS NEIGHBOUR NEIGHBOUR_MAC
	batch ip "$1" link set dev "$2" addrgenmode none
	batch ip "$1" link set dev "$2" up
	batch ip "$1" address replace "$3/64" dev "$2" nodad
	batch ip "$1" neighbour replace "$4" lladdr "$5" dev "$2" nud permanent
}

plan_direct_link() {
	local side
	add_veth "${HOST_NS[a]}" a0 02:00:00:00:0a:00 "${HOST_NS[b]}" b0 02:00:00:00:0b:00
	for side in a b; do
		configure_end "${HOST_NS[$side]}" "${side}0" "fd00:$side::2" \
			"fd00:${OTHER_SIDE[$side]}::2" "02:00:00:00:0${OTHER_SIDE[$side]}:00"
	done
}

describe_access_link() { # SIDE PORT: sets SWITCH, SUBNET, HOST_MAC and SWITCH_MAC
	SWITCH=leaf$1 HOST_MAC=02:00:00:00:0$1:0$2 SWITCH_MAC=02:00:00:01:0$1:0$2
	[[ $FABRIC != planes4 ]] || SWITCH=plane$(($2 + 1))
	subnet_of "$1" "$2"
}

# All of this is lost when the switch's netdev goes down.
plan_switch_port() { # SIDE PORT
	describe_access_link "$1" "$2"
	configure_end "$SWITCH" "to-$1$2" "${SUBNET}1" "${SUBNET}2" "$HOST_MAC"
	[[ $FABRIC != planes4 ]] || batch ip "$SWITCH" route replace "fd00:$1::/32" via "${SUBNET}2"
}

# The host's one address is on every netdev, so that it outlives any of them. A switch that has
# lost its way to a host tells nobody.
plan_plane() { # SIDE PORT
	describe_access_link "$1" "$2"
	[[ $2 == 0 ]] || batch ip "${HOST_NS[$1]}" address add "fd00:$1::2/128" dev "$1$2" nodad
	batch ip "$SWITCH" route add blackhole "fd00:$1::/32" metric 2048
}

plan_access_link() { # SIDE PORT
	local host=${HOST_NS[$1]}
	describe_access_link "$1" "$2"
	add_veth "$host" "$1$2" "$HOST_MAC" "$SWITCH" "to-$1$2" "$SWITCH_MAC"
	configure_end "$host" "$1$2" "${SUBNET}2" "${SUBNET}1" "$SWITCH_MAC"
	plan_switch_port "$1" "$2"
	# netem delays and drops a GSO burst as one packet.
	batch ip "$host" link set dev "$1$2" gso_max_segs 1
	case $FABRIC:$1 in
	planes4:*) plan_plane "$1" "$2" ;;
	incast:a) batch tc "$host" qdisc add dev "a$2" root netem rate 100mbit limit 1000 ;;
	esac
}

plan_leaf_links() {
	local path side other hops
	for path in "${PATHS[@]}"; do
		add_veth leafa "p$path" "02:00:00:02:0a:0$path" leafb "p$path" "02:00:00:02:0b:0$path"
	done
	for side in a b; do
		other=${OTHER_SIDE[$side]}
		hops=()
		for path in "${PATHS[@]}"; do
			configure_end "leaf$side" "p$path" "fd00:1:$path::$side" \
				"fd00:1:$path::$other" "02:00:00:02:0$other:0$path"
			hops+=(nexthop via "fd00:1:$path::$other" dev "p$path")
		done
		batch ip "leaf$side" route add "fd00:$other::/32" "${hops[@]}"
	done
}

needs_rules() { # SIDE: a host with one netdev in a namespace of its own has just the main table
	[[ -z ${HOST_NS[$1]} || ${PORTS[$1]} != 1 ]]
}

# Each netdev has a table that leads to the other host; the rules below choose among the tables.
plan_host_routes() { # SIDE PORT
	local host=${HOST_NS[$1]} route=(route add "fd00:${OTHER_SIDE[$1]}::/32" dev "$1$2")
	subnet_of "$1" "$2"
	[[ $FABRIC == direct ]] || route+=(via "${SUBNET}1")

	batch ip "$host" address add "fe80::ff:fe00:${1}0$2/64" dev "$1$2" nodad
	# In a shared namespace, an unbound sender would take the destination for its own address.
	[[ $host || $2 != 0 ]] || route+=(src "${SUBNET}2")
	! needs_rules "$1" || route+=(table $((FIRST_TABLE[$1] + $2)))
	batch ip "$host" "${route[@]}"
}

# A packet leaves by the netdev it is bound to, else by the one that has its source address, else
# by the one that faces its destination. The rules for bound packets must not ask for "iif lo", as
# RDMA-CM leaves that out when it checks that a request came in on the netdev that leads back.
plan_rules() { # add|delete SIDE
	local host=${HOST_NS[$2]} other=${OTHER_SIDE[$2]} table=${FIRST_TABLE[$2]} port
	local bound=(batch ip6 "$host" rule "$1" priority "$RULE_PRIORITY")
	local rule=("${bound[@]}" iif lo)
	needs_rules "$2" || return 0

	"${rule[@]}" from "fd00:$other::/32" to "fd00:$other::/32" table local
	if ((PORTS[$2] > 1)); then
		for ((port = 0; port < PORTS[$2]; port++)); do
			"${bound[@]}" oif "$2$port" to "fd00:$other::/32" table $((table + port))
		done
		for ((port = 0; port < PORTS[$2]; port++)); do
			subnet_of "$2" "$port"
			"${rule[@]}" from "${SUBNET}2" to "fd00:$other::/32" table $((table + port))
		done
	fi
	for ((port = 0; port < PORTS[$other]; port++)); do
		subnet_of "$other" "$port"
		((PORTS[$2] > 1)) || "${bound[@]}" oif "${2}0" to "${SUBNET}2" table "$table"
		"${rule[@]}" to "${SUBNET}2" table $((table + port % PORTS[$2]))
	done
	if [[ $FABRIC == srv6 ]]; then
		"${rule[@]}" from "fd00:$2::/32" to "$USID_PREFIX" table "$table"
		"${rule[@]}" to "$USID_BLOCK:${2}00::/48" table "$table"
	fi
}

plan_local_rule_move() { # ip|ip6
	batch "$1" '' rule add priority "$LOCAL_PRIORITY" table local
	batch "$1" '' rule delete priority 0
}

plan_local_rule_return() { # ip|ip6
	batch "$1" '' rule add priority 0 table local protocol kernel
	batch "$1" '' rule delete priority "$LOCAL_PRIORITY" table local
}

plan_hosts() {
	local side
	for_each_port plan_host_routes
	plan_rules add a
	plan_rules add b
	if [[ -z $HOST_NAMESPACES ]]; then
		plan_local_rule_move ip6
		return
	fi
	add_veth hosta mgmt 02:00:00:03:0a:00 hostb mgmt 02:00:00:03:0b:00
	for side in a b; do
		batch ip "host$side" link set dev lo up
		batch ip "host$side" link set dev mgmt up
		batch ip "host$side" address add "${MANAGEMENT_ADDRESS[$side]}/30" dev mgmt
	done
}

# Switches that shared a seed would all make the same choice.
configure_switches() { # SEED POLICY
	local switch seed=$(($1 * 16)) hashing=() own
	for switch in "${SWITCHES[@]}"; do
		[[ $switch != leaf* ]] || hashing=("net.ipv6.fib_multipath_hash_policy=$2"
			net.ipv6.fib_multipath_hash_fields=0x3f
			"net.ipv4.fib_multipath_hash_seed=$((++seed))")
		read -ra own <<<"${SWITCH_SYSCTLS[$switch]:-}"
		ip netns exec "$switch" sysctl -qw "${own[@]}" net.ipv6.conf.all.forwarding=1 "${hashing[@]}"
	done
}

refuse_netdev_clash() { # SIDE PORT
	[[ $HOST_STATE != *$'\n'"$1$2"[@\ ]* ]] ||
		die "a netdev named $1$2 exists; rename it, or use --host-namespaces"
}

has_default_rules() { # LISTING: at the priorities that we need
	local others=${1/$'\n0:\tfrom all lookup local\n'/$'\n'}
	[[ $others != "$1" && $others != *$'\n'[012]:* ]]
}

refuse_clashes() {
	local namespace
	for namespace in "${NAMESPACES[@]}"; do
		[[ ! -e /run/netns/$namespace ]] || die "a namespace named $namespace exists already"
	done
	[[ -z $HOST_NAMESPACES ]] || return 0

	HOST_STATE=$'\n'$(ip -6 -brief -batch - <<<$'link show\nroute show table all\nrule show')$'\n'
	for_each_port refuse_netdev_clash
	[[ $HOST_STATE != *[[:space:]]fd00:[ab]:* ]] ||
		die "this host already uses fd00:a::/32 or fd00:b::/32; use --host-namespaces"
	[[ $FABRIC != srv6 || ! $HOST_STATE =~ [[:space:]]fc00:(0:|:) ]] ||
		die "this host already uses $USID_PREFIX; use --host-namespaces"
	[[ ! $HOST_STATE =~ (table|lookup)\ 4971[01][0-9][[:space:]] ]] ||
		die "this host already uses a routing table of 497100 to 497119; use --host-namespaces"
	has_default_rules "$HOST_STATE" ||
		die "this host has its own IPv6 rules at priorities 0 to 2; use --host-namespaces"
}

plan_fabric() {
	local namespace lane
	for namespace in "${NAMESPACES[@]}"; do
		batch ip '' netns add "$namespace"
	done
	[[ $FABRIC == direct ]] || for_each_port plan_access_link
	case $FABRIC in
	direct) plan_direct_link ;;
	planes4) ;;
	srv6) plan_srv6_switches ;;
	*) plan_leaf_links ;;
	esac
	plan_hosts
	for lane in "${!EGRESS[@]}"; do
		[[ $CONGESTION == drop ]] || plan_queue "$lane"
	done
	[[ $FABRIC == direct ]] || plan_repair "${!EGRESS[@]}"
}

command_up() {
	parse_options seed:,hash-policy:,mtu:,host-namespaces,ipv4,congestion:,trimmed-as: "$@"
	need_arguments 1 1 "up FABRIC [options]"
	local seed=${OPTIONS[seed]-1} policy=${OPTIONS[hash-policy]-3}
	FABRIC=${ARGUMENTS[0]} HOST_NAMESPACES=${OPTIONS[host-namespaces]:-} MTU=${OPTIONS[mtu]-4400}
	CONGESTION=${OPTIONS[congestion]-drop} TRIMMED_AS=plain
	[[ $FABRIC != incast && $FABRIC != planes4 ]] || TRIMMED_AS=last-hop
	TRIMMED_AS=${OPTIONS[trimmed-as]-$TRIMMED_AS}
	describe_fabric
	check_congestion
	need_range --seed "$seed" 0 100000000
	need_match --hash-policy "$policy" '[013]' "0, 1 or 3"
	need_range --mtu "$MTU" 1280 65535
	need_root
	[[ ! -e $STATE_DIR ]] || die "a fabric is up already; run tools/fabric down first"
	refuse_clashes
	[[ ! -v OPTIONS[ipv4] ]] || check_ipv4

	mkdir "$STATE_DIR"
	echo "$FABRIC $CONGESTION $MTU $HOST_NAMESPACES" >"$STATE_DIR/fabric"
	trap 'say "could not build $FABRIC; undoing it"; remove_fabric' EXIT
	plan_fabric
	run_batches
	[[ ! -v OPTIONS[ipv4] ]] || add_ipv4
	configure_switches "$seed" "$policy"
	trap - EXIT
}

plan_port_removal() { # SIDE PORT
	batch ip '' link delete dev "$1$2"
}

# Tests delete parts of a fabric and up can stop halfway, so anything may be gone already.
remove_fabric() {
	local namespace
	plan_device_removal
	plan_ipv4_removal
	if [[ -z $HOST_NAMESPACES ]]; then
		plan_local_rule_return ip6
		plan_rules delete a
		plan_rules delete b
		for_each_port plan_port_removal
	fi
	for namespace in "${NAMESPACES[@]}"; do
		batch ip '' netns delete "$namespace"
	done
	run_batches --force 2>/dev/null || true
	rm -r "$STATE_DIR"
}

command_down() {
	parse_options '' "$@"
	need_arguments 0 0 down
	[[ -e $STATE_DIR ]] || return 0
	load_fabric
	remove_fabric
}
