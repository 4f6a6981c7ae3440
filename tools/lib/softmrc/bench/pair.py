# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Flows from guest A to guest B. No signal reaches B, so the programs keep their own windows."""

import json

from .. import ToolError, output_of
from . import Record, SampleError, fabric, perftest
from .flow import Flow
from .process import ports

# Seconds before the window that are not measured. Both programs take only whole ones.
_MARGIN = 1


def attach_rxe() -> None:
    script = "modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0"
    output_of("pair", "on-both", "sh", "-c", script)


def received_bytes_per_second(output: str) -> float:
    try:
        return float(json.loads(output)["end"]["sum_received"]["bits_per_second"]) / 8
    except (KeyError, ValueError):
        raise SampleError("iperf3 printed no result") from None


class _PairFlow(Flow):
    timed = False

    def prepare(self) -> None:
        self._port = str(next(ports))
        self._seconds = max(1, round(self.order.seconds))

    def stop(self) -> None:
        return

    def _connect(self, server: list[str], client: list[str]) -> None:
        self.spawn("pair", "on-b", "timeout", str(self.order.limit), *server)
        try:
            output_of("pair", "await-port", self._port)
        except ToolError:
            raise self.processes[0].failure() from None
        self.spawn(*client)

    def _output(self) -> str:
        """The client's. The server must end too, or it would use the next sample's CPU time."""
        server, client = self.processes
        try:
            client.finish(self.order.limit)
        finally:
            server.finish(self.order.limit)
        return client.output()


class PairPerftest(_PairFlow):
    def start(self) -> None:
        load, device = self.order.load, f"{self.order.peer.family}0"
        command = [
            *(perftest.program(load), "-d", device, "-p", self._port, "-F", "-N"),
            *("-m", str(load.path_mtu), "-s", str(load.size)),
            *("-D", str(self._seconds + 2 * _MARGIN), "-f", str(_MARGIN)),
            *self.order.settings.split(),
        ]
        try:
            gid_of_b = output_of("pair", "on-b", "fabric", "gid", device, fabric.ADDRESS_OF_B)
        except ToolError as error:
            raise SampleError(str(error)) from None
        gid_of_a = fabric.gid_index(device)
        self._connect([*command, "-x", gid_of_b], [*command, "-x", gid_of_a, "guest-b"])

    def result(self) -> Record:
        return {"messages_per_s": perftest.message_rate([self._output()], self._seconds)}


class PairIperf(_PairFlow):
    def start(self) -> None:
        command = ["iperf3", "-i", "0", "-p", self._port]
        client = [
            *(*command, "-c", fabric.ADDRESS_OF_B, "-J", "-l", str(self.order.load.size)),
            *("-O", str(_MARGIN), "-t", str(self._seconds), *self.order.settings.split()),
        ]
        self._connect([*command, "-s", "-1", "-B", fabric.ADDRESS_OF_B], client)

    def result(self) -> Record:
        return {"messages_per_s": received_bytes_per_second(self._output()) / self.order.load.size}
