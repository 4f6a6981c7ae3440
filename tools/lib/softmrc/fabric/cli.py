# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The table of commands."""

import gc
import os
import sys

from . import FabricError, UsageError

_USAGE = """usage: tools/fabric COMMAND

  up FILE [--set KEY=VALUE]...        build a scenario's fabric
  up direct|spray4|shallow4|skew4|slow4|planes4|incast|srv6 [--host-namespaces] [--ipv4]
       [--congestion drop|mark|trim] [--trimmed-as plain|last-hop]
     Both take [--seed N] [--hash-policy 0|1|3] [--mtu N] [--attach TYPE] [--replace].
  attach mrc|rxe|siw                  add a device TYPE_HOST to each host
  exec [--shell] HOST COMMAND...      run a program on a host
  down                                undo up and attach
  run FILE [--set KEY=VALUE]... [--seed N] [--json]
                                      up, the workload and its faults on the driver, and down

  impair LINK|all [--loss PCT] [--duplicate PCT] [--reorder PCT] [--delay TIME] [--jitter TIME]
       [--rate RATE] [--queue PACKETS] [--direction up|down|forward|reverse|both]
  cut LINK|all [--direction ...]      lose everything; the route stays
  cut LINK|all --carrier host|a|b     take the carrier from that host's netdev
  repair LINK|all [--direction ...]   return to the state after up
  stats [LINK] [--json]               packets, bytes, drops, marks and trims of each link

  config FILE DIRECTORY [--deny LINK]... [--netdevs NAME,...] [--device NAME]
       [--addresses FILE] [--block PREFIX]
                                      write each host's configuration for mrcctl
  locate [FILE [PROBES...]] [--count N] [--addresses FILE] [--json]
                                      name the links that are dead or lossy
  deny LINK...  |  allow LINK...      keep all hosts' source routes off these links, or no longer

  gid DEVICE [ADDRESS]                print a GID index; by default a routable IPv6 one
  perftest [--timeout SECONDS] mrc|rxe PROGRAM [ARGUMENT...]
                                      run a server on the last host and a client on the first

A LINK is a name that stats shows, or a pattern such as 'plane0-*-spine1'."""

# Each has a function command_NAME in its module.
_MODULES = {
    "up": "lifecycle",
    "down": "lifecycle",
    "attach": "devices",
    "gid": "devices",
    "exec": "execute",
    "run": "run",
    "impair": "faults",
    "cut": "faults",
    "repair": "faults",
    "stats": "stats",
    "config": "config",
    "deny": "config",
    "allow": "config",
    "locate": "locate",
    "perftest": "perftest",
}
_INTERRUPTED = 130


def _dispatch(words: list[str]) -> None:
    if words[:1] == ["help"] or {"-h", "--help"} & set(words[:2]):
        print(_USAGE)
    elif not words or words[0] not in _MODULES:
        cause = f"unknown command {words[0]!r}" if words else "no command"
        raise UsageError(f"{cause}\n{_USAGE}")
    else:
        function = f"command_{words[0]}"
        module = __import__(_MODULES[words[0]], globals(), fromlist=[function], level=1)
        getattr(module, function)(words[1:])
    sys.stdout.flush()


def main(words: list[str]) -> None:
    gc.freeze()
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    status = 0
    try:
        _dispatch(words)
    except BrokenPipeError:
        status = 1
    except (FabricError, OSError) as error:
        print(f"fabric: {error}", file=sys.stderr, flush=True)
        status = 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        status = _INTERRUPTED
    # The interpreter's own tidying takes a tenth of a short command.
    os._exit(status)
