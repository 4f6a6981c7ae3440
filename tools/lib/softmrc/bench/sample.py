# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Takes one sample: one peer, with one choice of settings, in one case."""

import contextlib
import os
from collections.abc import Callable, Iterator

from . import Record, SampleError, fabric, machine, recovery
from .applications import AllReduce, NvmeReads
from .fairness import Fairness
from .flow import Flow, Order
from .meter import busiest_path, path_meter
from .model import Case
from .pair import PairIperf, PairPerftest
from .perftest import Perftest
from .process import Process, keep_running
from .stream import Stream
from .tcp import Iperf, Sockperf


@contextlib.contextmanager
def _counting_paths(figures: Record) -> Iterator[None]:
    before = fabric.forward_counters()
    yield
    figures["paths"] = [
        {name: new[name] - old[name] for name in new}
        for old, new in zip(before, fabric.forward_counters(), strict=True)
    ]


@contextlib.contextmanager
def _counting_mrc(figures: Record) -> Iterator[None]:
    before = fabric.mrc_counters()
    yield
    figures["counters"] = {end: now - before[end] for end, now in fabric.mrc_counters().items()}


class Sample:
    def __init__(self, case: Case, order: Order) -> None:
        self.case, self.order = case, order
        kind: Callable[[Order, int], Flow] = Perftest
        if case.guest == "counting":
            kind = Stream
        elif case.guest == "pair":
            kind = PairIperf if order.peer.family == "tcp" else PairPerftest
        elif order.peer.family == "tcp":
            kind = Sockperf if order.load.ping_pong else Iperf
        elif order.load.neighbour:
            kind = Fairness
        elif order.load.application:
            kind = AllReduce if order.load.application == "allreduce" else NvmeReads
        self._flows = [kind(order, sender) for sender in range(order.load.senders)]
        self._unprepared: SampleError | None = None

    def prepare(self) -> None:
        try:
            for flow in self._flows:
                flow.prepare()
        except SampleError as error:
            self._unprepared = error
            self.close()

    def close(self) -> None:
        for flow in self._flows:
            flow.close()

    def take(self, count_paths: bool = False) -> Record:
        if self._unprepared:
            raise self._unprepared
        case, peer = self.case, self.order.peer
        figures: Record = {}
        if case.load.application == "nvme":
            fabric.offer_to_rdma_cm(peer.family)
        with contextlib.ExitStack() as stack:
            if count_paths or (peer.family == "mrc" and case.ceiling):
                stack.enter_context(_counting_paths(figures))
            if peer.family == "mrc" and case.guest != "pair":
                stack.enter_context(_counting_mrc(figures))
            if case.segmented:
                stack.enter_context(fabric.segmenting())
            if not peer.gso:
                stack.enter_context(fabric.without_gso(case.load.both_ways))
            stack.callback(fabric.run, case.after)
            stack.callback(self.close)
            fabric.run(case.before)
            figures |= self._run()
        return figures

    def _run(self) -> Record:
        for flow in self._flows:
            flow.start()
        figures = self._run_window() if self._flows[0].timed else {}
        results = [flow.result() for flow in self._flows]
        if self.case.load.ping_pong or self.case.guest == "counting":
            return results[0]
        rates = [result["messages_per_s"] for result in results]
        mbit = [rate * self.case.load.size * 8 / 1e6 for rate in rates]
        figures |= {"sender_mbit": mbit} if len(mbit) > 1 else {}
        if self.case.load.neighbour:
            # The CPU time is that of both processes, and the rate that of one.
            return {"mbit": mbit[0], **results[0]}
        return {"mbit": sum(mbit), "messages_per_s": sum(rates), **figures}

    def _run_window(self) -> Record:
        processes = [process for flow in self._flows for process in flow.processes]
        for flow in self._flows:
            flow.wait_until_sending()
        if len(self._flows) > 1:
            # The senders outnumber the CPUs. Their polling must not hold up the switch, or us.
            for process in processes:
                os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        fabric.run(self.case.midway)
        if self.case.dead_path:
            figures = self._measure_outage(processes)
        elif self.case.cut_busiest:
            figures = self._measure_without_busiest(processes)
        else:
            figures = self._measure(processes)
        for flow in self._flows:
            flow.stop()
        return figures

    def _measure(self, processes: list[Process]) -> Record:
        keep_running(processes, self.case.warm_up)
        for flow in self._flows:
            flow.open_window()
        ticks = machine.cpu_ticks()
        keep_running(processes, self.order.seconds)
        used = machine.cpus_used(ticks, machine.cpu_ticks(), os.cpu_count() or 1)
        for flow in self._flows:
            flow.close_window()
        return used

    def _measure_without_busiest(self, processes: list[Process]) -> Record:
        with path_meter() as read:
            before = read()
            keep_running(processes, self.case.warm_up)
            path = busiest_path(before, read())
        fabric.run(f"cut {path}")
        try:
            return self._measure(processes)
        finally:
            fabric.run(f"repair {path}")

    def _measure_outage(self, processes: list[Process]) -> Record:
        path = self.case.dead_path
        fabric.run(f"cut {path}")
        try:
            figures = self._measure(processes)
        except SampleError:
            fabric.run(f"repair {path}")
            raise
        return {**figures, "recovery_s": recovery.time_recovery(path, processes)}
