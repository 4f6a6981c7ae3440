# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# impair, cut, repair and stats. A "lane" is one direction of a path, such as 2.forward.

declare -a PATHS
declare -A SETTINGS PLANNED=()

# netem keeps some settings that a change leaves out, so every change names them all. Changing in
# place keeps the queued packets and the counters.
plan_settings() { # LANE: applies SETTINGS
	local namespace=${EGRESS[$1]%:*} netdev=${EGRESS[$1]#*:} name values=()
	local limit=${SETTINGS[queue]} rate=${SETTINGS[rate]}
	for name in "${SETTING_NAMES[@]}"; do
		values+=("${SETTINGS[$name]}")
	done
	if [[ $FABRIC == direct ]]; then
		batch ip "$namespace" link set dev "$netdev" gso_max_segs 1
	elif [[ $CONGESTION != drop ]]; then
		plan_queue_change "$1"
		limit=100000 rate=0bit
	fi
	batch tc "$namespace" qdisc replace dev "$netdev" root handle 1: netem \
		limit "$limit" rate "$rate" \
		delay "${SETTINGS[delay]}" "${SETTINGS[jitter]}" loss "${SETTINGS[loss]%\%}%" \
		duplicate "${SETTINGS[duplicate]%\%}%" reorder "${SETTINGS[reorder]%\%}%"
	PLANNED[$1]=${values[*]}
}

apply_settings() {
	local lane
	run_batches
	for lane in "${!PLANNED[@]}"; do
		echo "${PLANNED[$lane]}" >"$STATE_DIR/$lane"
	done
}

current_settings() { # LANE: sets SETTINGS
	local index values
	default_settings "${1%.*}"
	[[ -e $STATE_DIR/$1 ]] || return 0
	read -ra values <"$STATE_DIR/$1"
	for index in "${!SETTING_NAMES[@]}"; do
		SETTINGS[${SETTING_NAMES[index]}]=${values[index]}
	done
}

select_lanes() { # COMMAND: sets SELECTED_PATHS and LANES from the parsed command line
	need_arguments 1 1 "$1 PATH|all [options]"
	local direction=${OPTIONS[direction]-both}
	SELECTED_PATHS=("${ARGUMENTS[0]}")
	need_match --direction "$direction" 'forward|reverse|both' "forward, reverse or both"
	load_fabric
	need_match path "${ARGUMENTS[0]}" "all|[1-${#PATHS[@]}]" "all, or one of: ${PATHS[*]}"
	[[ ${ARGUMENTS[0]} != all ]] || SELECTED_PATHS=("${PATHS[@]}")
	LANES=()
	[[ $direction == reverse ]] || LANES+=("${SELECTED_PATHS[@]/%/.forward}")
	[[ $direction == forward ]] || LANES+=("${SELECTED_PATHS[@]/%/.reverse}")
}

check_setting() { # NAME VALUE
	local fraction='(\.[0-9]+)?'
	case $1 in
	loss | duplicate | reorder)
		need_match "--$1" "$2" "(100|[0-9]{1,2}$fraction)%?" "a percentage, 0 to 100"
		;;
	delay | jitter) need_match "--$1" "$2" "0|[0-9]+$fraction(us|ms|s)" "a time such as 5ms" ;;
	rate) need_match --rate "$2" "[0-9]+${fraction}[kmg]?bit" "a rate such as 25mbit" ;;
	queue) need_range --queue "$2" 1 1000000 ;;
	esac
}

change_lanes() {
	local lane name
	for lane in "${LANES[@]}"; do
		current_settings "$lane"
		for name in "${SETTING_NAMES[@]}"; do
			SETTINGS[$name]=${OPTIONS[$name]-${SETTINGS[$name]}}
		done
		[[ ${SETTINGS[reorder]} != *[1-9]* || ${SETTINGS[delay]} == *[1-9]* ]] ||
			die "--reorder lets packets skip the delay, and path ${lane%.*} has none; add --delay"
		plan_settings "$lane"
	done
	apply_settings
}

command_impair() {
	local name changes=0
	parse_options loss:,duplicate:,reorder:,delay:,jitter:,rate:,queue:,direction: "$@"
	for name in "${SETTING_NAMES[@]}"; do
		if [[ -v OPTIONS[$name] ]]; then
			check_setting "$name" "${OPTIONS[$name]}"
			changes=1
		fi
	done
	((changes)) || die "impair needs at least one of: ${SETTING_NAMES[*]/#/--}"
	select_lanes impair
	change_lanes
}

# A veth has carrier while its peer is up.
take_carrier() { # SIDE
	local path
	need_match --carrier "$1" '[ab]' "a or b"
	[[ $FABRIC == planes4 ]] || die "--carrier needs planes4, where each path has its own netdevs"
	[[ ! -v OPTIONS[direction] ]] || die "--carrier cuts both directions; leave out --direction"
	for path in "${SELECTED_PATHS[@]}"; do
		describe_access_link "$1" $((path - 1))
		batch ip "$SWITCH" link set dev "to-$1$((path - 1))" down
		: >"$STATE_DIR/$path.no-carrier.$1"
	done
	run_batches
}

plan_carrier_return() { # PATH
	local side
	for side in a b; do
		[[ -e $STATE_DIR/$1.no-carrier.$side ]] || continue
		plan_switch_port "$side" $(($1 - 1))
		! has_ipv4 || plan_ipv4_switch_port "$side" $(($1 - 1))
		rm "$STATE_DIR/$1.no-carrier.$side"
	done
}

command_cut() {
	parse_options direction:,carrier: "$@"
	select_lanes cut
	if [[ -v OPTIONS[carrier] ]]; then
		take_carrier "${OPTIONS[carrier]}"
	else
		OPTIONS[loss]=100
		change_lanes
	fi
}

plan_repair() { # LANE...
	local lane
	for lane; do
		default_settings "${lane%.*}"
		plan_settings "$lane"
	done
}

command_repair() {
	local path
	parse_options direction: "$@"
	select_lanes repair
	for path in "${SELECTED_PATHS[@]}"; do
		plan_carrier_return "$path"
	done
	plan_repair "${LANES[@]}"
	apply_settings
}

command_stats() {
	local lane namespace lanes=() counters=()
	local -A seen=()
	parse_options json "$@"
	need_arguments 0 0 "stats [--json]"
	load_fabric
	for lane in "${!EGRESS[@]}"; do
		namespace=${EGRESS[$lane]%:*}
		lanes+=("${lane/./:}:${EGRESS[$lane]}")
		[[ -z ${seen[ns$namespace]:-} ]] || continue
		seen[ns$namespace]=yes
		counters+=(--argjson "links:$namespace" "$(ip ${namespace:+-n "$namespace"} -s -j link)")
		counters+=(--argjson "qdiscs:$namespace" "$(tc ${namespace:+-n "$namespace"} -s -j qdisc)")
	done
	jq -nr -f "$LIB/fabric/stats.jq" --arg fabric "$FABRIC" --arg json "${OPTIONS[json]:-}" \
		"${counters[@]}" --args "${lanes[@]}"
}
