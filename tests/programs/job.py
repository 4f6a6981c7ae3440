# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The processes of one run of a program."""

import contextlib
import itertools
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from softmrc import output_of
from softmrc.programs import TIME_SCALE

PATIENCE = 30 * TIME_SCALE

# Below the ephemeral ports, and never reused, as a listener's port outlasts it.
ports = map(str, itertools.count(20000))


def wait_until(what, condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s until {what}"
        time.sleep(0.05)


def listens_on_tcp(port):
    tables = (Path(f"/proc/net/tcp{version}").read_text() for version in ("", "6"))
    return any(f":{int(port):04X} 0000" in table for table in tables)


def listens_on_cm(port):
    lines = output_of("rdma", "resource", "show", "cm_id").splitlines()
    return any("LISTEN" in line and f":{port}" in line for line in lines)


class Job(contextlib.ExitStack):
    """Leaving it kills what still runs, and prints each output for the report of a failure."""

    def __init__(self):
        super().__init__()
        self._processes = []

    def start(self, *command):
        log = self.enter_context(tempfile.TemporaryFile(dir="/run"))  # noqa: SIM115
        # Most of these programs poll, and must not hold up the test that watches them.
        process = subprocess.Popen(
            ["nice", *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
        self._processes.append((process, log))
        self.callback(self._end, process, log)

    def serve(self, listens, port, *command):
        self.start(*command)
        wait_until("the server listens", lambda: listens(port) or not self.is_running())

    @staticmethod
    def _read(log):
        return os.pread(log.fileno(), 1 << 24, 0).decode(errors="replace")

    def _end(self, process, log):
        if (status := process.poll()) is None:
            os.killpg(process.pid, signal.SIGKILL)
        print(f"--- status {status}:", *process.args[1:])
        print(self._read(log)[-4000:])
        process.wait(PATIENCE)

    def _statuses(self):
        return [process.poll() for process, _ in self._processes]

    def is_running(self):
        return None in self._statuses() and not any(self._statuses())

    def output(self):
        return "".join(self._read(log) for _, log in self._processes)

    def wait(self):
        """Returns whether every process has succeeded."""
        wait_until("the program ends", lambda: not self.is_running())
        return not any(self._statuses())

    def finish(self):
        assert self.wait(), "the program failed"
        return self.output()
