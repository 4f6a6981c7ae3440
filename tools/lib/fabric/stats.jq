# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Joins the counters of ip and tc. Each positional argument is PATH:DIRECTION:NAMESPACE:NETDEV.
# A lane that marks has the netdevs NETDEV-q and NETDEV-w too; see queues.sh.

def total(numbers): [0, numbers] | add;

def lane:
  split(":") as [$path, $direction, $namespace, $netdev]
  | def sent($name): $ARGS.named["links:" + $namespace][] | select(.ifname == $name).stats64.tx;
    def qdiscs: $ARGS.named["qdiscs:" + $namespace][] | select(.dev == ($netdev, $netdev + "-q"));
    {
      path: ($path | tonumber),
      ($direction): {
        packets: sent($netdev).packets,
        bytes: sent($netdev).bytes,
        dropped: total(qdiscs | select(.root).drops),
        marked: total(qdiscs | select(.kind == "red").marked),
        trimmed: total(sent($netdev + "-w").packets)
      }
    };

def row: map(tostring | " " * (12 - length) + .) | add;

def table:
  ["packets", "bytes", "dropped", "marked", "trimmed"] as $columns
  | (["path", "direction"] + $columns | row),
    (.paths[] | ("forward", "reverse") as $way | [.path, $way, .[$way][$columns[]]] | row);

{fabric: $fabric, paths: ($ARGS.positional | sort | map(lane) | group_by(.path) | map(add))}
| if $json == "" then table else . end
