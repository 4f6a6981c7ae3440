# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# Completion for mrcctl. Source it, or install it as bash-completion/completions/mrcctl.

_mrcctl_column() { # N COMMAND...: of a table that mrcctl prints
	local -a cells
	"${COMP_WORDS[0]}" "${@:2}" 2>/dev/null | {
		read -r && while read -ra cells; do
			echo "${cells[$1]}"
		done
	}
}

_mrcctl_options() { # NOUN VERB
	echo --help --json
	case "$1 $2" in
	'apply '*) echo --dry-run --prune ;;
	*' add' | *' set' | *' del'* | *' replace' | *' deny' | *' allow') echo --dry-run ;;
	'qp '*) echo --paths ;;
	'top '*) echo --interval --count ;;
	'monitor '*) echo --group --count ;;
	'stats '*) echo --all --prometheus --peers ;;
	'probe '*) echo --device --source --profile --spread --seed --count --tries --rate \
		--timeout --continuous --interval --reports --dscp ;;
	'doctor '*) echo --device ;;
	esac
}

_mrcctl_keys() { # NOUN
	[[ $1 == device ]] || echo state vendor-config
	case $1 in
	device)
		echo udp-port dscp-{no-trim,trimmable,resend,trimmed,trimmed-lasthop,control} trim-nacks \
			sack-threshold mpr-limit window-penalty restore-window default-{ev,cc}-profile \
			chaos-{seed,drop,duplicate,reorder,delay-us,nack,nack-reason} mrc-only
		;;
	format) echo mode widths ;;
	ev-profile) echo source policy format evs count seed field{,s} denied{,-slots} min-active events ;;
	cc-profile)
		echo algorithm {base-rtt,target-delay,adjust-period,qa-threshold}-ns max-cwnd adjust-bytes \
			qa-gate disable-qa fi eta fi-scale gamma max-md-jump
		;;
	esac
}

_mrcctl_values() { # DEVICE KEY
	case $2 in
	state) echo online offline ;;
	mode) echo udp structured srv6 ;;
	source) echo auto explicit generated ;;
	policy) echo recycle skip oblivious single ;;
	algorithm) echo measured nscc none ;;
	events) echo good assumed-bad good,assumed-bad none ;;
	fields | denied | denied-slots) echo none ;;
	trim-nacks | restore-window | mrc-only | disable-qa) echo on off ;;
	dscp-no-trim | dscp-trimmable | dscp-resend) echo unset ;;
	chaos-nack-reason) echo no-bitmap no-pkt-buffer no-resource psn-oor-window unexp-event ;;
	format | default-*) _mrcctl_column 1 "${2#default-}" show "$1" ;;
	esac
}

_mrcctl_words() { # WORD...: those before the one at hand, without options
	local first_key=4
	[[ ${1-} != device ]] || first_key=3
	case "$#:${1-}:${2-}" in
	0:*)
		echo link port device format ev-profile cc-profile prefix peer qp apply check export \
			top monitor stats probe doctor
		;;
	1:link:) echo show add delete ;;
	1:port: | 1:device:) echo show set ;;
	1:format: | 1:cc-profile: | 1:prefix:) echo show add set delete ;;
	1:ev-profile:) echo show add set delete replace deny allow ;;
	1:peer: | 1:qp:) echo show ;;
	*:apply:* | *:check:* | *:probe:* | *:doctor:* | 2:link:add | 3:*[et]:add) ;;
	*:link:add) (cd /sys/class/net && printf '%s\n' *) ;;
	2:export:* | 2:top:* | 2:monitor:* | 2:stats:*) ;;
	1:* | 2:*) _mrcctl_column 0 link show ;;
	3:port:* | 3:qp:* | 3:format:* | 3:*-profile:*) _mrcctl_column 1 "$1" show "$3" ;;
	3:prefix:add) ;;
	3:prefix:*) _mrcctl_column 1 prefix show "$3" ;;
	4:prefix:add | 4:prefix:set) echo ev-profile ;;
	5:prefix:*) _mrcctl_column 1 ev-profile show "$3" ;;
	4:port:set) echo up down ;;
	*:add | *:set)
		if ((($# - first_key) % 2)); then
			_mrcctl_values "$3" "${!#}"
		elif [[ $1 != port ]]; then
			_mrcctl_keys "$1"
		fi
		;;
	esac
}

_mrcctl() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local word glue='' offers
	local -a words=()
	# Bash cuts words at : and =, which EVs and fields have.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ ${words[*]} && ($glue || $word == [:=@]*) ]]; then
			words[-1]+=$word
		elif [[ $word != -* ]]; then
			words+=("$word")
		fi
		glue=${word##*[^:=@]}
	done

	case $previous in
	--device) offers=$(_mrcctl_column 0 link show) ;;
	--group) offers='path ev change' ;;
	--interval | --count | --source | --profile | --spread | --seed | --tries | --timeout | --dscp) ;;
	--rate | --reports | --peers) ;;
	*)
		if [[ $current == -* ]]; then
			offers=$(_mrcctl_options "${words[0]-}" "${words[1]-}")
		else
			offers=$(_mrcctl_words "${words[@]}")
		fi
		;;
	esac
	# Not with compgen, which would expand what is in a device's name.
	COMPREPLY=()
	read -rd '' -a words <<<"${offers-}" || true
	for word in "${words[@]}"; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done
}

complete -o default -F _mrcctl mrcctl
