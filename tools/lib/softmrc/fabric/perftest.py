# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""perftest: one stock server on the last host, and its client on the first."""

import os
import time

from . import FabricError, record
from .devices import device_name, gid_index
from .options import MANY, Options, one_of
from .record import Host
from .system import SIGTERM, Job, find_program, inside, read

_TIMED_OUT = 124
_TCP_LISTEN = "0A"


def _is_listening(pid: int, port: int) -> bool:
    """In that process's namespace."""
    try:
        table = read(f"/proc/{pid}/net/tcp") + read(f"/proc/{pid}/net/tcp6")
    except OSError:
        return False
    sockets = (line.split() for line in table.splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == _TCP_LISTEN for row in sockets)


def _result_rows(output: str) -> list[str]:
    rows = []
    for line in output.partition("#bytes")[2].splitlines():
        words = line.split()
        if len(words) > 1 and words[0].isdigit() and words[1][0].isdigit():
            rows.append(line.strip())
    return rows


def command_perftest(words: list[str]) -> None:
    options = Options(words, "timeout=", to_first=True)
    synopsis = "perftest [--timeout SECONDS] mrc|rxe PROGRAM [ARGUMENT...]"
    kind, program, *arguments = options.arguments(2, MANY, synopsis)
    seconds = options.number("timeout", 60 * int(os.environ.get("MRC_TIME_SCALE", 1)), 1, 86400)
    one_of("device type", kind, ["mrc", "rxe"])
    if not find_program(program):
        raise FabricError(f"no program {program!r}; is perftest installed?")
    hosts = record.load().hosts
    # Below the ephemeral ports, and different for runs that overlap.
    port = 20000 + os.getpid() % 10000

    def command(host: Host) -> list[str]:
        device = device_name(kind, host)
        own = ["-d", device, "-x", str(gid_index(device)), "-p", str(port), "-F", *arguments]
        return inside(host.namespace, "timeout", "-k", "5", str(seconds), program, *own)

    client_command = [*command(hosts[0]), hosts[-1].management]
    server = Job(command(hosts[-1]))
    try:
        while not server.has_ended() and not _is_listening(server.pid, port):
            time.sleep(0.05)
        client = Job(client_command).wait()
        if client.status == 0:
            server.wait()
    finally:
        if not server.has_ended():
            os.kill(server.pid, SIGTERM)
    server.wait()

    rows = _result_rows(client.output)
    if rows and client.status == server.status == 0:
        print(*rows, sep="\n")
        return
    # The server starts first, and when it times out the client only loses its connection.
    timed_out = _TIMED_OUT in (client.status, server.status)
    cause = f"timed out after {seconds} s" if timed_out else "failed"
    raise FabricError(
        f"{program} {cause}\n--- server\n{server.output}{server.errors}"
        f"--- client\n{client.output}{client.errors}".strip()
    )
