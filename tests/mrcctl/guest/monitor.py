# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors

import json
import queue
import subprocess
import threading

from tool import MRCCTL, PATIENCE


class Monitor:
    """mrcctl monitor, from the moment at which it says that it listens."""

    def __init__(self, line):
        command = [MRCCTL, "--json", "monitor", *line.split()]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self.process.stderr.readline() == b"mrcctl: listening\n"
        self.lines = queue.SimpleQueue()
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self):
        for line in self.process.stdout:
            self.lines.put(line)

    def next(self):
        return json.loads(self.lines.get(timeout=PATIENCE))

    def up_to(self, **wanted):
        events = [self.next()]
        while not wanted.items() <= events[-1].items():
            events.append(self.next())
        return events

    def stop(self):
        self.process.kill()
        self.process.wait()
