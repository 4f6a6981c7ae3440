# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# perftest: one stock server on host B and its client on host A.

is_listening() { # PID PORT: in that process's namespace
	local pattern
	printf -v pattern ':%04X 0+:0000 0A' "$2"
	grep -qsE "$pattern" "/proc/$1/net/tcp" "/proc/$1/net/tcp6"
}

perftest_command() { # SIDE SECONDS PORT TYPE PROGRAM ARGUMENT...: sets COMMAND
	local host=${HOST_NS[$1]} device=$4_$1
	need_gid "$device"
	COMMAND=(${host:+ip netns exec "$host"} timeout -k 5 "$2"
		"$5" -d "$device" -x "$GID_INDEX" -p "$3" -F "${@:6}")
}

print_result_rows() { # OUTPUT: fails if there are none
	local line status=1
	[[ $1 == *'#bytes'* ]] || return 1
	while read -r line; do
		if [[ $line =~ ^[0-9]+[[:space:]]+[0-9] ]]; then
			echo "$line"
			status=0
		fi
	done <<<"${1#*'#bytes'}"
	return "$status"
}

command_perftest() {
	parse_options +timeout: "$@"
	need_arguments 2 1000 "perftest [--timeout SECONDS] mrc|rxe PROGRAM [ARGUMENT...]"
	local seconds=${OPTIONS[timeout]-$((60 * ${MRC_TIME_SCALE:-1}))} program=${ARGUMENTS[1]}
	need_range --timeout "$seconds" 1 86400
	need_match "device type" "${ARGUMENTS[0]}" 'mrc|rxe' "mrc or rxe"
	type -P -- "$program" >/dev/null || die "no program '$program'; is perftest installed?"
	load_fabric

	# Below the ephemeral ports, and different for runs that overlap.
	local port=$((20000 + $$ % 10000)) address=127.0.0.1 client server output status=0
	local server_status=0
	[[ -z $HOST_NAMESPACES ]] || address=${MANAGEMENT_ADDRESS[b]}
	perftest_command a "$seconds" "$port" "${ARGUMENTS[@]}"
	client=("${COMMAND[@]}" "$address")
	perftest_command b "$seconds" "$port" "${ARGUMENTS[@]}"

	"${COMMAND[@]}" &>"$STATE_DIR/server.$port" &
	server=$!
	while kill -0 "$server" 2>/dev/null && ! is_listening "$server" "$port"; do
		sleep 0.05
	done
	output=$("${client[@]}" 2>&1) || status=$?
	((status == 0)) || kill "$server" 2>/dev/null || true
	wait "$server" || server_status=$?
	# The server starts first, and when it times out the client only loses its connection.
	((status && server_status != 124)) || status=$server_status
	((status)) || print_result_rows "$output" || status=1
	((status)) || return 0

	printf '%s\n' "--- server" "$(<"$STATE_DIR/server.$port")" "--- client" "$output" >&2
	((status != 124)) || die "$program timed out after $seconds s"
	die "$program failed"
}
