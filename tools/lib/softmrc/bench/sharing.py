# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Measures how the default congestion control shares a link, and fails if a target is missed."""

import argparse
import contextlib
import dataclasses
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence

from .. import ToolError, output_of
from . import SampleError, fabric, launch
from .cases import PATH_CEILING
from .flow import Flow, Order
from .model import PEERS, Load
from .perftest import Perftest
from .process import keep_running
from .tcp import Iperf

_SECONDS = 6
_TIMEOUT = 900
_CEILING = 4 * PATH_CEILING
_SHAPED_MBIT = 50


@dataclasses.dataclass(frozen=True)
class Verdict:
    measured: str
    target: str = ""
    met: bool = True


def _mrc(sender: int = 0, settings: str = "-t 16", load: Load = Load()) -> Flow:  # noqa: B008
    return Perftest(Order(PEERS["mrc"], settings, load, _SECONDS, 1), sender)


def _tcp(sender: int = 0) -> Flow:
    return Iperf(Order(PEERS["tcp-1"], "-C cubic", Load(), _SECONDS, 1), sender)


@contextlib.contextmanager
def _fabric(up: str, impair: str = "") -> Iterator[None]:
    with fabric.up(up):
        fabric.run("attach mrc")
        fabric.run(impair and f"impair all {impair}")
        yield


def _rates(flows: Sequence[Flow], apart: float = 0, midway: str = "") -> list[float]:
    """In Mb/s, from two seconds after the last start or the command of tools/fabric."""
    with contextlib.ExitStack() as stack:
        for flow in flows:
            stack.callback(flow.close)
            flow.prepare()
        for flow in flows:
            flow.start()
            if apart:
                flow.wait_until_sending()
                _give_way(flow)
                keep_running(flow.processes, apart)
        for flow in flows:
            flow.wait_until_sending()
            _give_way(flow)
        fabric.run(midway)
        processes = [process for flow in flows for process in flow.processes]
        keep_running(processes, 2)
        for flow in flows:
            flow.open_window()
        keep_running(processes, _SECONDS)
        for flow in flows:
            flow.close_window()
        for flow in flows:
            flow.stop()
        results = [flow.result()["messages_per_s"] * flow.order.load.size for flow in flows]
    return [8 * each / 1e6 for each in results]


def _give_way(flow: Flow) -> None:
    """The senders may outnumber the CPUs. Their polling must not hold up the switch, or us."""
    if isinstance(flow, Perftest):
        for process in flow.processes:
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)


def _shared_evenly(rates: Sequence[float]) -> Verdict:
    share = sum(rates) / _CEILING
    jain = sum(rates) ** 2 / len(rates) / sum(rate**2 for rate in rates)
    return Verdict(
        f"{100 * share:.1f} % of the link, Jain index {jain:.3f}",
        "90 %, and 0.9",
        share >= 0.9 and jain >= 0.9,
    )


def _incast(congestion: str) -> Verdict:
    """256 QPs, where the link and its queue hold some 50 packets or fewer."""
    load = Load(size=8192, connections=32)
    with _fabric(f"incast --congestion {congestion}"):
        return _shared_evenly(_rates([_mrc(sender, "-t 2 -Q 1", load) for sender in range(8)]))


def _late_joiners() -> Verdict:
    with _fabric("incast", "--queue 1000"):
        return _shared_evenly(_rates([_mrc(sender) for sender in range(8)], apart=0.5))


def _longer_route() -> Verdict:
    with _fabric("spray4"):
        [rate] = _rates([_mrc(settings="-t 64")], apart=2, midway="impair all --delay 20ms")
    return Verdict(f"{100 * rate / _CEILING:.1f} % of the paths", "90 %", rate >= 0.9 * _CEILING)


def _long_rtt() -> Verdict:
    with _fabric("spray4", "--delay 100ms --queue 1000"):
        short, long = (_rates([_mrc(settings=f"-t 128 -u {code}")])[0] for code in (14, 18))
    measured = f"{short:.1f} Mb/s with timeout 14, {long:.1f} with 18"
    return Verdict(measured, "within 10 %", short >= 0.9 * long)


def _mixed_mtus() -> Verdict:
    with _fabric("incast"):
        small, large = _rates([_mrc(0, load=Load(path_mtu=1024)), _mrc(1)])
    measured = f"{small:.1f} Mb/s with MTU 1024, {large:.1f} with 4096"
    return Verdict(measured, "within a factor of two", max(small, large) <= 2 * min(small, large))


def _fq_codel(netdev: str, *namespace: str) -> None:
    replace = "tc", *namespace, "qdisc", "replace", "dev", netdev
    output_of(*replace, "root", "handle", "9:", "htb", "default", "1")
    output_of(
        *("tc", *namespace, "class", "add", "dev", netdev, "parent", "9:", "classid", "9:1"),
        *("htb", "rate", f"{_SHAPED_MBIT}mbit", "burst", "25kb", "quantum", "9000"),
    )
    output_of(*replace, "parent", "9:1", "fq_codel")


def _beside_tcp() -> tuple[str, float]:
    mrc, tcp = _rates([_mrc(), _tcp()])
    return f"MRC {mrc:.1f} and TCP {tcp:.1f} of {_SHAPED_MBIT} Mb/s", min(mrc, tcp) / _SHAPED_MBIT


def _tcp_at_host() -> Verdict:
    with _fabric("direct"):
        _fq_codel("a0")
        measured, least = _beside_tcp()
    return Verdict(measured, "30 % each", least >= 0.3)


def _tcp_at_switch() -> Verdict:
    with _fabric("incast"):
        # With a queue here the QP would get a flow hash, which a veth passes on and no wire does.
        output_of("tc", "qdisc", "delete", "dev", "a0", "root")
        _fq_codel("p1", "-n", "leafa")
        return Verdict(_beside_tcp()[0])


CASES: dict[str, Callable[[], Verdict]] = {
    "incast-trim": lambda: _incast("trim"),
    "incast-drop": lambda: _incast("drop"),
    "late-joiners": _late_joiners,
    "longer-route": _longer_route,
    "long-rtt": _long_rtt,
    "mixed-mtus": _mixed_mtus,
    "tcp-at-host": _tcp_at_host,
    "tcp-at-switch": _tcp_at_switch,
}


def _measure(names: Sequence[str]) -> int:
    status = 0
    for name in names:
        try:
            verdict = CASES[name]()
        except SampleError as error:
            verdict = Verdict(str(error), "a result", met=False)
        word = "" if not verdict.target else "met" if verdict.met else "MISSED"
        print(f"{word:<8}{name:<15}{verdict.measured:<48}{verdict.target}".rstrip(), flush=True)
        status |= not verdict.met
    return status


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev sharing", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    launch.add_options(parser)
    options = parser.parse_args()
    for name in options.cases:
        if name not in CASES:
            parser.error(f"no case '{name}'; there are {', '.join(CASES)}")
    try:
        if options.worker:
            return _measure(options.cases or list(CASES))
        command = launch.command(options, "softmrc.bench.sharing", _TIMEOUT, needs_mrc=True)
        return subprocess.run([*command, "--worker", *options.cases]).returncode
    except ToolError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    sys.exit(main())
