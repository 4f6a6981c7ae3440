# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The fabric and its devices, and the proof that a program's data went through them."""

import os
from pathlib import Path

from job import Job, wait_until

from softmrc import output_of
from softmrc.bench import fabric
from softmrc.bench.meter import busiest_path, path_meter

MIB = 1 << 20
PACKET = 4096

# What each family of devices calls its counts. rxe has only one for all that it sends.
_COUNTERS = {
    "mrc": {
        "rc": ["tx_data_packets"],
        "ud": ["ext_tx_datagrams"],
        "resent": ["tx_resends", "ext_datagram_resends"],
    },
    "rxe": {"rc": ["sent_pkts"], "ud": ["sent_pkts"]},
}
_LOSS_PERCENT = 2
_LONGER = (1, 3, 9)


def count(family, kind):
    """Of both hosts together."""
    names = _COUNTERS[family][kind]
    return sum(fabric.counter(f"{family}_{side}", name) for side in "ab" for name in names)


def _read_paths():
    with path_meter() as read:
        return read()


class Lab:
    """Keeps a fabric up for as long as the tests want the same one."""

    def __init__(self, family):
        self.family = family
        self.a, self.b = f"{family}_a", f"{family}_b"
        self.cuts = False
        self._built = None

    def use(self, name, *families):
        wanted = name, families or (self.family,)
        if self._built != wanted:
            self.down()
            fabric.run(f"up {name} --ipv4")
            for family in wanted[1]:
                fabric.run(f"attach {family}")
            self._built = wanted
        self.cuts = name == "spray4"

    def down(self):
        """Also undoes a test's removals."""
        self._built = None
        fabric.run("down")
        if self.family == "mrc" and not Path("/sys/module/rdma_mrc").exists():
            output_of("insmod", os.environ["MRC_MODULE"])

    def run(self, program, rounds, packets_a_round, kind="rc"):
        """`program(job, rounds)` starts it. Yields the output of each run, for the test to check.

        A stock program cannot be told to go on until the cut has been made. So if it ends too soon,
        it runs again for longer.
        """
        for factor in _LONGER:
            output, conclusive = self._run_once(program, rounds * factor, packets_a_round, kind)
            yield rounds * factor, output
            if conclusive:
                return
        raise AssertionError("the program always ended before the cut")

    def _run_once(self, program, rounds, packets_a_round, kind):
        least = rounds * packets_a_round
        if self.cuts:
            fabric.run(f"impair all --loss {_LOSS_PERCENT}")
            carried, resent = _read_paths(), count(self.family, "resent")
        before = count(self.family, kind)

        def sent():
            return count(self.family, kind) - before

        with Job() as job:
            program(job, rounds)
            if self.cuts:
                begun = sent() + least // 20
                wait_until("data flows", lambda: sent() > begun or not job.is_running())
                fabric.run(f"cut {busiest_path(carried, _read_paths())}")
                at_cut = sent()
                print(f"cut after {at_cut} packets")
            output = job.finish()
            total = sent()
        print(f"{total} packets in all")
        assert total >= least
        if not self.cuts:
            return output, True
        assert count(self.family, "resent") > resent
        return output, total - at_cut >= least // 10
