# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Starts programs, and feeds ip, tc and rdma in batches."""

from __future__ import annotations

import os

from . import BUILD, FabricError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Python ignores SIGPIPE and SIGXFSZ, and its children would inherit that.
IGNORED_SIGNALS = (13, 25)
SIGTERM = 15
# Much of a batch's time goes into waiting for RCU.
_AT_ONCE = 2 * (os.cpu_count() or 1)


def need_root() -> None:
    if os.geteuid() != 0:
        raise FabricError("this needs root; tools/vm gives you a guest to be root in")


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read().decode(errors="replace")


def write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())


def find_program(name: str) -> str | None:
    """Ours are also found where they are built."""
    directories = [*os.environ["PATH"].split(":"), f"{BUILD}/bin"]
    paths = [name] if "/" in name else [os.path.join(each, name) for each in directories]
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def inside(namespace: str, *words: str) -> list[str]:
    """The empty name is the caller's namespace."""
    return ["ip", "netns", "exec", namespace, *words] if namespace else list(words)


def own_program(name: str) -> str:
    if path := find_program(name):
        return path
    raise FabricError(f"this needs {name}; build it with: make userspace")


def tool_command(tool: str, namespace: str, *words: str) -> list[str]:
    """The tool is ip, ip6, tc or rdma. To ip, a rule is an IPv4 rule."""
    if tool == "rdma":
        return inside(namespace, tool, *words)
    program = ["ip", "-6"] if tool == "ip6" else [tool]
    return [*program, *(["-n", namespace] if namespace else []), *words]


def spawn(words: list[str], descriptors: dict[int, int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in descriptors.items()]
    try:
        return os.posix_spawnp(
            words[0], words, os.environ, file_actions=actions, setsigdef=IGNORED_SIGNALS
        )
    except OSError as error:
        raise FabricError(f"cannot run {words[0]}: {error.strerror}") from None


class Job:
    """A running program. Files in memory stand in for pipes, so that none can block it."""

    def __init__(self, words: list[str], feed: str = "") -> None:
        self.words = words
        self._files = [os.memfd_create("fabric") for _ in range(3)]
        os.pwrite(self._files[0], feed.encode(), 0)
        self.pid = spawn(words, dict(enumerate(self._files)))
        self.status: int | None = None
        self.output = self.errors = ""

    def has_ended(self, flags: int = os.WNOHANG) -> bool:
        if self.status is None:
            pid, status = os.waitpid(self.pid, flags)
            if pid:
                self.status = os.waitstatus_to_exitcode(status)
                self.output, self.errors = (
                    os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")
                    for file in self._files[1:]
                )
                for file in self._files:
                    os.close(file)
        return self.status is not None

    def wait(self) -> Job:
        self.has_ended(0)
        return self

    def check(self) -> str:
        if self.wait().status:
            raise FabricError(f"{' '.join(self.words)} failed\n{self.errors}".strip())
        return self.output


def run_all(commands: list[tuple[list[str], str]], at_once: int = _AT_ONCE) -> list[Job]:
    """Runs each with its input, a few at a time. All have ended when this returns or raises."""
    jobs: list[Job] = []
    try:
        for words, feed in commands:
            if len(jobs) >= at_once:
                jobs[-at_once].wait()
            jobs.append(Job(words, feed))
    finally:
        for job in jobs:
            job.wait()
    return jobs


def outputs_of(commands: list[tuple[list[str], str]]) -> list[str]:
    return [job.check() for job in run_all(commands)]


class Batches:
    """Commands for one process for each tool and namespace."""

    def __init__(self) -> None:
        self.lines: dict[str, dict[str, list[str]]] = {}

    def add(self, tool: str, namespace: str, *lines: str) -> None:
        self.lines.setdefault(namespace, {}).setdefault(tool, []).extend(lines)

    def run(self, force: bool = False) -> None:
        """Namespaces go side by side, and the tools of each in the order of their first use."""
        options = ["--force", "-b", "-"] if force else ["-b", "-"]
        turns: dict[int, list[tuple[list[str], str]]] = {}
        for namespace, tools in self.lines.items():
            for turn, (tool, lines) in enumerate(tools.items()):
                command = tool_command(tool, namespace, *options)
                turns.setdefault(turn, []).append((command, "\n".join(lines) + "\n"))
        self.lines = {}
        for commands in turns.values():
            for job in run_all(commands):
                if not force:
                    job.check()


class _JsonDefaults:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def parse_json(text: str) -> Any:
    """For what our own programs print. This is the parser behind json.loads, without re."""
    return __import__("_json").make_scanner(_JsonDefaults)(text.strip(), 0)[0]
