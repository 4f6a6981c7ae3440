# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# Output queues that mark and trim. netem cannot tell waiting packets from those in transit, so a
# lane's packets first make a detour over a veth pair, and wait there:
#
#   netdev --> netdev-q (rate, priority, marks) --> netdev-w --> netdev (netem)
#                 ^                      |
#                 +------ netdev-w <-- trim
#
# The trim runs under the queue's lock. Going back over the pair lets that lock go first.

declare -A SWITCH_SYSCTLS

TRIM_PROGRAM=$LIB/../../build/userspace/lib/trim.bpf.o

# In full frames. The chance of a mark rises from the first to the second.
MARK_FROM=2
MARK_ALL_FROM=10

# One tick at Debian's HZ of 250, the least that tc-tbf(8) advises.
BUCKET_MS=4

# After the path's number, this makes a lane's filter block unique in its switch.
declare -A TRIM_BLOCK_SUFFIX=([forward]=1 [reverse]=2)

check_congestion() {
	need_match --congestion "$CONGESTION" 'drop|mark|trim' "drop, mark or trim"
	need_match --trimmed-as "$TRIMMED_AS" 'plain|last-hop' "plain or last-hop"
	[[ $FABRIC != direct || $CONGESTION == drop ]] ||
		die "direct has no switch to $CONGESTION packets; use another fabric"
	[[ ! -v OPTIONS[trimmed-as] || $CONGESTION == trim ]] ||
		die "--trimmed-as needs --congestion trim"
	[[ $CONGESTION != trim || -e $TRIM_PROGRAM ]] ||
		die "the trimming switch is not built; run tools/dev setup, then make clean userspace"
}

plan_queue_links() { # LANE
	local namespace=${EGRESS[$1]%:*} netdev=${EGRESS[$1]#*:} end
	add_veth "$namespace" "$netdev-q" 02:00:00:04:00:01 "$namespace" "$netdev-w" 02:00:00:04:00:02
	for end in "$netdev-q" "$netdev-w"; do
		batch ip "$namespace" link set dev "$end" addrgenmode none
		batch ip "$namespace" link set dev "$end" up
		# Trims are counted on this pair, so it must send nothing of its own.
		SWITCH_SYSCTLS[$namespace]+=" net.ipv6.conf.$end.disable_ipv6=1"
	done
}

# The switch shares its CPUs with the hosts, so its timer runs late. netem makes up for that by
# itself. tbf does so only as far as its bucket goes, and otherwise idles with a full queue.
plan_queue_rate() { # LANE
	local rate=${SETTINGS[rate]%bit} least=$((2 * (MTU + 14))) bucket
	bucket=$(($(numfmt --from=si --format=%.0f "${rate^^}") * BUCKET_MS / 8000))
	batch tc "${EGRESS[$1]%:*}" qdisc replace dev "${EGRESS[$1]#*:}-q" root handle 1: tbf \
		rate "${SETTINGS[rate]}" burst $((bucket > least ? bucket : least)) limit 1
}

# RED decides on a moving average. The smallest burst that tc accepts weighs the present depth by
# a half. With nodrop, a packet without ECN is lost only to a full queue.
plan_queue_depth() { # LANE
	local frame=$((MTU < 4200 ? MTU : 4200)) depth=${SETTINGS[queue]} overflow
	if [[ $CONGESTION == trim ]]; then
		overflow=(max $((depth * frame)) limit $(((depth + 16) * (MTU + 14))) harddrop
			qevent early_drop block "${1%.*}${TRIM_BLOCK_SUFFIX[${1#*.}]}")
	else
		overflow=(max $(((depth < MARK_ALL_FROM ? depth : MARK_ALL_FROM) * frame))
			limit $((depth * frame)))
	fi
	batch tc "${EGRESS[$1]%:*}" qdisc replace dev "${EGRESS[$1]#*:}-q" parent 2:2 handle 3: red \
		min $((MARK_FROM * frame)) avpkt "$frame" burst "$MARK_FROM" probability 0.99 \
		bandwidth "${SETTINGS[rate]}" ecn nodrop "${overflow[@]}"
}

plan_queue() { # LANE
	local netdev=${EGRESS[$1]#*:} tc=(batch tc "${EGRESS[$1]%:*}") end
	local queue=$netdev-q wire=$netdev-w redirect=(action mirred egress redirect dev)
	plan_queue_links "$1"
	default_settings "${1%.*}"

	plan_queue_rate "$1"
	"${tc[@]}" qdisc add dev "$queue" parent 1:1 handle 2: prio bands 2 \
		priomap 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1
	# DSCP 48 to 51: control and trimmed packets.
	"${tc[@]}" filter add dev "$queue" parent 2: protocol ipv6 u32 \
		match ip6 priority 0xc0 0xf0 flowid 2:1
	[[ ! -v OPTIONS[ipv4] ]] || "${tc[@]}" filter add dev "$queue" parent 2: protocol ip u32 \
		match ip dsfield 0xc0 0xf0 flowid 2:1
	plan_queue_depth "$1"

	for end in "$netdev" "$queue" "$wire"; do
		"${tc[@]}" qdisc add dev "$end" clsact
	done
	"${tc[@]}" filter add dev "$netdev" egress priority 1 u32 match u32 0 0 indev "$wire" action pass
	"${tc[@]}" filter add dev "$netdev" egress priority 2 matchall "${redirect[@]}" "$queue"
	"${tc[@]}" filter add dev "$wire" ingress matchall "${redirect[@]}" "$netdev"
	[[ $CONGESTION == trim ]] || return 0
	"${tc[@]}" filter add block "${1%.*}${TRIM_BLOCK_SUFFIX[${1#*.}]}" matchall \
		action bpf object-file "\"$TRIM_PROGRAM\"" section "action/$TRIMMED_AS" \
		"${redirect[@]}" "$wire"
	"${tc[@]}" filter add dev "$queue" ingress matchall "${redirect[@]}" "$queue"
}

recorded_depth() { # LANE: sets DEPTH, and leaves SETTINGS alone
	local -A SETTINGS
	current_settings "$1"
	DEPTH=${SETTINGS[queue]}
}

# Changing RED empties it, so that is done only for a new depth.
plan_queue_change() { # LANE: applies the rate and the queue of SETTINGS
	[[ ${SETTINGS[rate]} == *[1-9]* ]] || die "a path that marks needs a --rate above 0"
	need_range --queue "${SETTINGS[queue]}" $((MARK_FROM + 1)) 10000
	plan_queue_rate "$1"
	recorded_depth "$1"
	[[ $DEPTH == "${SETTINGS[queue]}" ]] || plan_queue_depth "$1"
}
