# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Stock perftest as a flow.

With -D, perftest moves from warm-up to measuring to cooling down to its end on SIGALRM, and reads
its clock as it does. Sending that signal early gives windows of any length, the same for every
sender, and saves the idle margins.
"""

import os
import signal
from pathlib import Path

from . import Record, SampleError, fabric
from .flow import Flow, Order
from .model import Load
from .process import Process, ports

_SIW_PARAMETERS = Path("/sys/module/siw/parameters")
_FEWEST_ITERATIONS = 5
_ALARM_BIT = 1 << (signal.SIGALRM - 1)

# perftest times its cycle counter after a run, and gives up if it is preempted too much.
_UNCALIBRATED = "Correlation coefficient"


def result_row(output: str) -> list[float]:
    for line in output.partition("#bytes")[2].splitlines()[1:]:
        if line.strip()[:1].isdigit():
            return [float(word) for word in line.split()]
    raise SampleError("perftest printed no result")


def message_rate(outputs: list[str], window: float) -> float:
    """Takes the output of each end that sent, the client's first."""
    if not any(_UNCALIBRATED in output for output in outputs):
        return result_row(outputs[0])[4] * 1e6
    if not window:
        raise SampleError("perftest could not calibrate its clock")
    return sum(result_row(output)[1] for output in outputs) / window


def latencies(output: str) -> Record:
    if _UNCALIBRATED in output:
        raise SampleError("perftest could not calibrate its clock")
    row = result_row(output)
    return {"median_us": row[4], "p99_us": row[7]}


def program(load: Load) -> str:
    return f"ib_{load.operation}_{'lat' if load.ping_pong else 'bw'}"


def devices(order: Order, sender: int) -> tuple[str, str]:
    """The server's and the client's. Data always flows from A to B, so a reader is on B."""
    a, b = fabric.sending_device(order.peer.family, sender), f"{order.peer.family}_b"
    return (a, b) if order.load.operation == "read" else (b, a)


def _has_alarm(process: Process, mask: str) -> bool:
    return bool(int(process.field("status", mask), 16) & _ALARM_BIT)


class Perftest(Flow):
    def __init__(self, order: Order, sender: int) -> None:
        super().__init__(order, sender)
        self.timed = not order.load.counted
        self._siw = order.peer.family == "siw"
        # The other programs send as soon as they have connected.
        self._connects_ahead = program(order.load) == "ib_write_bw"

    def _options(self) -> list[str]:
        order, load = self.order, self.order.load
        words = ["-F", "-m", str(load.path_mtu)]
        words += [] if load.operation == "atomic" else ["-s", str(load.size)]
        if self.timed:
            words += ["-D", str(3 * order.limit), "-f", str(order.limit)]
        else:
            each = round(load.counted * order.seconds * order.speed / order.connections)
            words += ["-n", str(max(_FEWEST_ITERATIONS, each))]
        if not load.ping_pong:
            words += ["-N", "-q", str(order.connections)]
        words += ["-b"] if load.both_ways else []
        return words + [word for word in order.settings.split() if word != "try_gso=1"]

    def _connect(self) -> None:
        load, port = self.order.load, next(ports)
        serving, calling = devices(self.order, self.sender)

        def command(device: str) -> list[str]:
            addressing = ["-R"] if self._siw else ["-x", fabric.gid_index(device)]
            return [program(load), "-d", device, *addressing, "-p", str(port), *self._options()]

        self._server = self.spawn(*command(serving))
        self._server.wait_until_listening(port)
        self.check_provider(self._server)
        address = fabric.IPV4_OF_B if self._siw else "127.0.0.1"
        self._client = self.spawn(*command(calling), address)
        self._sending = [self._client, *([self._server] if load.both_ways else [])]
        # ib_send_bw's server has phases too, from its first receive. The client waits for its end.
        self._phased = [self._client, self._server] if load.operation == "send" else self._sending

    def prepare(self) -> None:
        """ib_write_bw sleeps for a second once connected. Stopped, it does that in others' time."""
        if not self._connects_ahead:
            return
        self._connect()
        self._client.wait_until("connect", lambda: "nanosleep" in self._client.proc("wchan"))
        self.check_provider(self._client)
        for process in self.processes:
            process.send(signal.SIGSTOP)

    def start(self) -> None:
        if self._siw:
            if not _SIW_PARAMETERS.exists():
                raise SampleError("siw is not loaded")
            # siw reads them as it connects a QP.
            gso = "try_gso=1" in self.order.settings
            (_SIW_PARAMETERS / "mpa_crc_required").write_text(str(int(self.order.peer.crc)))
            (_SIW_PARAMETERS / "try_gso").write_text(str(int(gso)))
        if not self._connects_ahead:
            self._connect()
        elif self._server_only_spins() and not self.timed:
            os.sched_setscheduler(self._server.pid, os.SCHED_IDLE, os.sched_param(0))
        for process in self.processes:
            process.send(signal.SIGCONT)

    def _server_only_spins(self) -> bool:
        """With -R it polls for the client's last word, on a CPU that siw could use."""
        return self._siw and self._server not in self._sending

    def wait_until_sending(self) -> None:
        self._client.wait_until(
            "start", lambda: all(_has_alarm(process, "SigCgt") for process in self._phased)
        )
        if not self._connects_ahead:
            self.check_provider(self._client)
        if self._server_only_spins():
            self._server.send(signal.SIGSTOP)

    def _advance(self) -> None:
        # Two pending signals would count as one.
        self._client.wait_until(
            "respond", lambda: not any(_has_alarm(process, "ShdPnd") for process in self._phased)
        )
        for process in self._phased:
            process.send(signal.SIGALRM)

    def open_window(self) -> None:
        self._advance()
        super().open_window()

    def close_window(self) -> None:
        self._advance()
        super().close_window()

    def stop(self) -> None:
        self._advance()
        self._server.send(signal.SIGCONT)

    def result(self) -> Record:
        self._client.finish(self.order.limit)
        if self.order.load.ping_pong:
            return latencies(self._client.output())
        if self._server in self._sending:
            self._server.finish(self.order.limit)
        outputs = [process.output() for process in self._sending]
        return {"messages_per_s": message_rate(outputs, self.window)}
