# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What a case is given, and how it is declared."""

import collections
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .agent import Agent, Unsupported
from .link import Link
from .roles import Requester, Responder

# What the cases assume, and go back to after a change.
DEFAULT_SETTINGS = {
    "udp-port": 4971,
    "dscp-no-trim": "unset",
    "dscp-trimmable": "unset",
    "dscp-resend": "unset",
    "dscp-control": 48,
    "dscp-trimmed": 49,
    "dscp-trimmed-lasthop": 50,
    "trim-nacks": "on",
    "sack-threshold": 16384,
    "mpr-limit": 0,
    "window-penalty": 0,
    "restore-window": "off",
    "chaos-nack": 0,
    "chaos-nack-reason": "no-pkt-buffer",
}


class Peer:
    """Lasts for one case."""

    def __init__(self, link: Link, agent: Agent) -> None:
        self.link = link
        self.agent = agent
        self._changed: dict[str, Any] = {}

    def as_requester(self, **attributes: Any) -> Requester:
        return Requester(self.link, self.agent, **attributes)

    def as_responder(self, **attributes: Any) -> Responder:
        return Responder(self.link, self.agent, **attributes)

    def set(self, **settings: Any) -> None:
        settings = {key.replace("_", "-"): value for key, value in settings.items()}
        self.agent.ask("set", **settings)
        self._changed = {key: self.link.settings[key] for key in settings} | self._changed
        self.link.settings.update(settings)

    def _counters(self) -> collections.Counter[str]:
        values = collections.Counter({k: int(v) for k, v in self.agent.ask("counters").items()})
        values["rx_endpoint_requests"] -= self.link.fences
        values["tx_endpoint_responses"] -= self.link.fences
        # These follow timing, or how the host batches packets.
        for name in [name for name in values if name.startswith(("tx_burst", "rx_run"))]:
            del values[name]
        del values["tx_probes"]
        return values

    @contextlib.contextmanager
    def counting(self, only: bool = False, **wanted: int) -> Iterator[None]:
        """These counters rise by so much, and with `only` no others. A target may have none."""
        try:
            before = self._counters()
        except Unsupported:
            before = None
        yield
        if before is not None:
            risen = self._counters() - before
            found = {name: rise for name, rise in risen.items() if only or name in wanted}
            assert found == wanted, f"the counters rose by {dict(risen)}, not by {wanted}"

    def close(self) -> None:
        self.agent.ask("close")
        if self._changed:
            self.link.settings.update(self._changed)
            self.agent.ask("set", **self._changed)


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    requirements: tuple[str, ...]
    versions: tuple[int, ...]
    body: Callable[..., None]
    arguments: tuple[Any, ...]


CASES: list[Case] = []


def case(
    *requirements: str,
    each: Mapping[str, Any] | None = None,
    ipv6: bool = False,
) -> Callable[[Callable[..., None]], None]:
    """Declares a case, or with `each` one per value, which becomes its second argument.

    It runs over both IP versions, unless it needs `ipv6`.
    """

    def declare(body: Callable[..., None]) -> None:
        name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}"
        variants = {f"{name}/{key}": (value,) for key, value in (each or {}).items()}
        for full_name, arguments in (variants or {name: ()}).items():
            versions = (6,) if ipv6 else (6, 4)
            CASES.append(Case(full_name, requirements, versions, body, arguments))

    return declare
