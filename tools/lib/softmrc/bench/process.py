# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The programs that make the load. Waiting for one costs no CPU time once it is running."""

import itertools
import os
import select
import subprocess
import time
from collections.abc import Callable, Sequence

from . import SampleError, SampleTimeoutError

_START_TIMEOUT = 60

# Below the ephemeral ports.
ports = itertools.cycle(range(20000, 30000))


class Process:
    def __init__(self, *command: str) -> None:
        self.name = os.path.basename(command[0])
        self._output = os.memfd_create("output")
        try:
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=self._output, stderr=self._output
            )
        except FileNotFoundError:
            os.close(self._output)
            raise SampleError(f"{self.name} is not installed") from None
        self.pid = self._child.pid
        self._end = os.pidfd_open(self.pid)

    def fileno(self) -> int:
        """Becomes readable when the process ends."""
        return self._end

    def output(self) -> str:
        return os.pread(self._output, os.fstat(self._output).st_size, 0).decode(errors="replace")

    def proc(self, name: str) -> str:
        try:
            with open(f"/proc/{self.pid}/{name}", "rb") as file:
                return file.read().decode()
        except (FileNotFoundError, ProcessLookupError):
            raise self.failure() from None

    def field(self, file: str, name: str) -> str:
        return self.proc(file).partition(f"{name}:")[2].split()[0]

    def children(self) -> list[int]:
        tasks = os.listdir(f"/proc/{self.pid}/task")
        return [int(pid) for task in tasks for pid in self.proc(f"task/{task}/children").split()]

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def failure(self) -> SampleError:
        lines = [" ".join(line.split()) for line in self.output().splitlines()]
        causes = [line for line in lines if any(map(line.lower().count, _WORDS_OF_FAILURE))]
        cause = "; ".join(causes[:2] or lines[-1:]) or f"status {self._child.poll()}"
        return SampleError(f"{self.name}: {cause}")

    def wait_until(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while not condition():
            keep_running([self], 0.02)
            if time.monotonic() > deadline:
                raise SampleTimeoutError(f"{self.name} did not {what} in {_START_TIMEOUT} s")

    def wait_until_listening(self, port: int) -> None:
        entry = f":{port:04X} 0000"
        self.wait_until("listen", lambda: any(entry in _listeners(kind) for kind in ("", "6")))

    def finish(self, timeout: float) -> None:
        if not select.select([self], [], [], timeout)[0]:
            raise SampleTimeoutError(f"{self.name} timed out after {timeout:.0f} s")
        if self._child.wait():
            raise self.failure()

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._end)
        os.close(self._output)


_WORDS_OF_FAILURE = ("fail", "error", "unable", "couldn't")


def _listeners(version: str) -> str:
    with open(f"/proc/net/tcp{version}") as table:
        return table.read()


def keep_running(processes: Sequence[Process], seconds: float) -> None:
    """Sleeps, and fails as soon as one of them ends."""
    if ended := select.select(processes, [], [], seconds)[0]:
        raise ended[0].failure()
