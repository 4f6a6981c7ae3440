# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A load that sleeps on its CQ as a flow, in a guest whose nanoseconds are instructions."""

import json

from .. import BUILD
from . import Record, SampleError, fabric
from .flow import Flow

PROGRAM = "mrc-bench-stream"


def instructions(output: str) -> Record:
    try:
        return {"instructions_per_packet": json.loads(output.splitlines()[-1])["ns_per_packet"]}
    except (LookupError, ValueError):
        raise SampleError(f"{PROGRAM} printed no result") from None


class Stream(Flow):
    timed = False

    def prepare(self) -> None:
        return

    def start(self) -> None:
        order, load = self.order, self.order.load
        self._stream = self.spawn(
            str(BUILD / "userspace/bin" / PROGRAM),
            *(fabric.sending_device(order.peer.family, self.sender), f"{order.peer.family}_b"),
            *("--operation", load.operation, "--mtu", str(load.path_mtu)),
            *("--bytes", str(load.size), "--messages", str(round(load.counted * order.seconds))),
        )
        if order.provider:
            self._stream.wait_until("start", lambda: "uverbs" in self._stream.proc("maps"))
            self.check_provider(self._stream)

    def stop(self) -> None:
        return

    def result(self) -> Record:
        self._stream.finish(self.order.limit)
        return instructions(self._stream.output())
