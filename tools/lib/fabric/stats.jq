# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Joins the counters of ip and tc. Each positional argument is PATH:DIRECTION:NAMESPACE:NETDEV.

def lane:
  split(":") as [$path, $direction, $namespace, $netdev]
  | ($ARGS.named["links:" + $namespace][] | select(.ifname == $netdev).stats64.tx) as $sent
  | [$ARGS.named["qdiscs:" + $namespace][] | select(.dev == $netdev and .root).drops] as $drops
  | {
      path: ($path | tonumber),
      ($direction): {packets: $sent.packets, bytes: $sent.bytes, dropped: ($drops | add)}
    };

def row: map(tostring | " " * (13 - length) + .) | add;

def table:
  (["path", "direction", "packets", "bytes", "dropped"] | row),
  (.paths[] | ("forward", "reverse") as $way | [.path, $way, (.[$way] | .packets, .bytes, .dropped)] | row);

{fabric: $fabric, paths: ($ARGS.positional | sort | map(lane) | group_by(.path) | map(add))}
| if $json == "" then table else . end
