#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
#
# Unmodified tools on an MRC device, and our own mrc-write-check. Usage: stock_tools.sh [FILTER...]
# shellcheck disable=SC2317 # The cases are called by name.

set -uo pipefail

CASES=(
	ibv_devinfo_describes_the_device
	rdma_lists_the_link_and_its_netdev
	sysfs_shows_every_documented_counter
	rdma_statistic_shows_the_counters_of_the_port
	rdma_resource_shows_the_details_of_a_qp
	ib_write_bw_sends_every_byte
	ib_write_bw_with_several_qps_lists_and_inline_data
	ib_write_bw_in_both_directions
	ib_write_lat_plays_ping_pong
	ib_send_bw_sends_every_byte
	ib_read_bw_reads_every_byte
	ib_atomic_bw_executes_each_once
	provider_exports_no_cxx_symbols
	write_check_picks_routable_addresses
	write_check_loops_back_by_default
	write_check_names_an_unusable_address
	write_check_fails_when_nothing_arrives
)

counter() { # DEVICE NAME
	[[ $(rdma statistic show link "$1/1") =~ \ $2\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

contains() { # TEXT REGEX
	[[ $1 =~ $2 ]] && return
	printf '%s\n' "no '$2' in:" "$1"
	return 1
}

# Checks that the command succeeds and that mrc_b places so many bytes meanwhile.
delivers() { # BYTES COMMAND...
	local before after
	before=$(counter mrc_b rx_data_bytes)
	"${@:2}"
	after=$(counter mrc_b rx_data_bytes)
	contains "$((after - before)) bytes placed" "^$1 "
}

# The same for any counter, even one that `rdma statistic` has no room for.
raises() { # DEVICE NAME AMOUNT COMMAND...
	local file=/sys/class/infiniband/$1/hw_counters/$2 before
	before=$(<"$file")
	"${@:4}"
	contains "$(($(<"$file") - before)) more of $2" "^$3 "
}

# Checks that the command fails, and why.
fails_with() { # REGEX COMMAND...
	local output status=0
	output=$("${@:2}" 2>&1) || status=$?
	contains "status $status: $output" "^status 1: .*$1"
}

ibv_devinfo_describes_the_device() {
	local output pattern
	output=$(ibv_devinfo -v -d mrc_a)
	for pattern in 'state:\s+PORT_ACTIVE' 'link_layer:\s+Ethernet' 'active_mtu:\s+4096' \
		'max_qp_wr:\s+32768' 'atomic_cap:\s+ATOMIC_HCA' 'vendor_id:\s+0x0*[1-9a-f]' \
		'node_guid:\s+[0:]*[1-9a-f]' 'fd00:a::2, RoCE v2'; do
		contains "$output" "$pattern"
	done
}

rdma_lists_the_link_and_its_netdev() {
	contains "$(rdma link show mrc_a/1)" 'state ACTIVE physical_state LINK_UP netdev a0'
	contains "$(</sys/class/infiniband/mrc_a/device/modalias)" '^platform:mrc$'
}

counter_files() { # FOLDER
	find "/sys/class/infiniband/mrc_a/$1" -type f ! -name lifespan -printf '%f\n' | sort
}

sysfs_shows_every_documented_counter() {
	# shellcheck disable=SC2016 # The backquotes are Markdown.
	diff <(sed -n 's/^| `\([a-z_]*\)` |.*/\1/p' "${0%/*}/../../Documentation/counters.md" | sort) \
		<(counter_files hw_counters)
	mrc-write-check -d mrc_a -D mrc_b --bytes 1000
	contains "$(</sys/class/infiniband/mrc_b/hw_counters/rx_data_bytes)" \
		"^$(counter mrc_b rx_data_bytes)\$"
}

rdma_statistic_shows_the_counters_of_the_port() {
	# The last that the manual promises there.
	counter mrc_a chaos_nacks
	diff <(counter_files ports/1/hw_counters) \
		<(rdma -j statistic show link mrc_a/1 | jq -r '.[0] | del(.ifname, .ifindex, .port) | keys[]' | sort)
}

rdma_resource_shows_the_details_of_a_qp() {
	local details pattern
	fabric cut all
	trap 'fabric repair all' EXIT
	# With no answer, its QP stays as it is until the time is up.
	mrc-write-check -d mrc_a -D mrc_b --bytes 1 --timeout $((3 * ${MRC_TIME_SCALE:-1})) &
	until details=$(rdma -dd resource show qp link mrc_a/1) && [[ $details == *'packets 1 '* ]]; do
		kill -0 $!
	done
	wait
	for pattern in 'kind rc' 'local fd00:a::2' 'remote fd00:b::2' 'ev_profile 0' 'cc measured' \
		'recovery [a-z]' 'window [1-9]' 'inflight [0-9]'; do
		contains "$details" "$pattern"
	done
}

ib_write_bw_sends_every_byte() {
	delivers $((100 * 65536)) fabric perftest mrc ib_write_bw -s 65536 -n 100
}

ib_write_bw_with_several_qps_lists_and_inline_data() {
	delivers $((3 * 400 * 64)) fabric perftest mrc ib_write_bw -s 64 -n 400 -q 3 -l 4 -I 64
}

ib_write_bw_in_both_directions() {
	delivers $((100 * 10000)) fabric perftest mrc ib_write_bw -s 10000 -n 100 -b -m 1024
}

ib_write_lat_plays_ping_pong() {
	delivers $((200 * 8)) fabric perftest mrc ib_write_lat -s 8 -n 200
}

ib_send_bw_sends_every_byte() {
	delivers $((100 * 65536)) fabric perftest mrc ib_send_bw -s 65536 -n 100
}

ib_read_bw_reads_every_byte() {
	raises mrc_a rx_data_bytes $((100 * 65536)) fabric perftest mrc ib_read_bw -s 65536 -n 100
}

ib_atomic_bw_executes_each_once() {
	raises mrc_b ext_rx_atomics 100 fabric perftest mrc ib_atomic_bw -n 100
}

provider_exports_no_cxx_symbols() {
	local symbols
	symbols=$(nm -D "$RDMAV_DRIVERS"-rdmav*.so)
	contains "$symbols" 'U verbs_register_driver_'
	[[ ! $symbols =~ [[:xdigit:]]\ .\ _Z ]]
}

write_check_picks_routable_addresses() {
	local before
	before=$(counter mrc_b rx_data_bytes)
	contains "$(mrc-write-check -d mrc_a -D mrc_b --bytes 300001)" \
		'^ok: 300001 bytes from mrc_a \(GID [0-9]+, fd00:a::2\) to mrc_b \(GID [0-9]+, fd00:b::2\)'
	(($(counter mrc_b rx_data_bytes) - before == 300001))
}

write_check_loops_back_by_default() {
	delivers 1024 mrc-write-check -d mrc_b --bytes 1K
	delivers 1 mrc-write-check -d mrc_b -x "$(fabric gid mrc_b)" --bytes 1
}

write_check_names_an_unusable_address() {
	fails_with 'mrc_a has no GID fd00:a::7; it has .*fd00:a::2' mrc-write-check -d mrc_a -x fd00:a::7
	fails_with 'no RDMA device mrc_z' mrc-write-check -d mrc_z
	ip address add 192.0.2.2/24 dev b0
	timeout $((5 * ${MRC_TIME_SCALE:-1})) sh -c 'until fabric gid mrc_b 192.0.2.2; do sleep 0.1; done'
	fails_with 'cannot connect from fd00:a::2 to 192.0.2.2' \
		mrc-write-check -d mrc_a -D mrc_b -X 192.0.2.2
}

write_check_fails_when_nothing_arrives() {
	fabric cut all
	trap 'fabric repair all' EXIT
	fails_with 'write 0 timed out' mrc-write-check -d mrc_a -D mrc_b --timeout 1
}

select_cases() { # FILTER...: sets SELECTED
	local name filter
	SELECTED=()
	for name in "${CASES[@]}"; do
		for filter in "${@:-$name}"; do
			if [[ $name == *"$filter"* ]]; then
				SELECTED+=("$name")
				break
			fi
		done
	done
}

select_cases "$@"
echo "1..${#SELECTED[@]}"
((${#SELECTED[@]})) || exit 0
trap 'fabric down' EXIT
fabric up direct && fabric attach mrc || exit

number=0 failed=0
for name in "${SELECTED[@]}"; do
	# Not within a condition, where the shell would ignore -e.
	output=$(
		set -e
		"$name" 2>&1
	)
	status=$?
	if ((status == 0)); then
		echo "ok $((++number)) $name"
	else
		echo "# ${output//$'\n'/$'\n'# }"
		echo "not ok $((++number)) $name"
		failed=1
	fi
done
exit "$failed"
