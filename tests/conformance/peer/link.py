# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Sends packets to the target and captures those that it sends."""

import ipaddress
import random
import select
import socket
import time
from collections.abc import Callable
from typing import Any

from .headers import DATA, ENDPOINT_QPN, EV_PROBE, PROBES, Op
from .packets import ECT0, NOT_ECT, Packet, decode_envelope, decode_transport, encode

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# Seconds to wait for what must come. An emulated guest can stall for a long time.
PATIENCE = 10.0
_FENCE_IDS = range(0xFE00, 0xFE10)
_SO_RCVBUFFORCE = 33
_ETHERTYPES = {4: 0x0800, 6: 0x86DD}


class Link:
    """`settings` holds the target's current UDP port and code points."""

    def __init__(
        self, interface: str, target: Address, settings: dict[str, Any], settle: float | None
    ) -> None:
        self.target = target
        self.settings = settings
        self.fences = 0
        # Each is shown the packets that are sent, until the case ends.
        self.observers: list[Callable[[Packet], None]] = []
        # Unless a case sets this, a packet of the RC extension from the target fails it.
        self.allows_extension = False
        self.random = random.Random(0)
        self._settle = settle

        family = socket.AF_INET6 if target.version == 6 else socket.AF_INET
        self._out = socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_RAW)
        self._out.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        self._out.connect((str(target), 0))
        self.source = ipaddress.ip_address(self._out.getsockname()[0])
        # The stack would not pass on a trim NACK, nor an IPv6 packet without a UDP checksum.
        self._in = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        self._in.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 8 << 20)
        self._in.bind((interface, _ETHERTYPES[target.version]))
        # While the port is open, this host does not answer with ICMP errors.
        self._sink = socket.socket(family, socket.SOCK_DGRAM)
        self._sink.bind((str(self.source), settings["udp-port"]))

    def packet(self, opcode: int, **fields: Any) -> Packet:
        """With fresh entropy, in the class that its opcode belongs to."""
        is_data = opcode in DATA or opcode in PROBES or opcode == Op.ENDPOINT_REQUEST
        return Packet(
            opcode=opcode,
            src=self.source.packed,
            dst=self.target.packed,
            dscp=0 if is_data else self.settings["dscp-control"],
            ecn=ECT0 if is_data else NOT_ECT,
            label=self.random.getrandbits(16),
            sport=self.random.randrange(0xC000, 0x10000),
            dport=self.settings["udp-port"],
        ).but(**fields)

    def endpoint_request(self, op: int, request_id: int, **fields: Any) -> Packet:
        return self.packet(Op.ENDPOINT_REQUEST, dqp=ENDPOINT_QPN, psn=request_id, op=op).but(
            **fields
        )

    def send(self, *packets: Packet | bytes) -> None:
        for packet in packets:
            if isinstance(packet, bytes):
                self._out.send(packet)
                continue
            for observer in self.observers:
                observer(packet)
            self._out.send(encode(packet))

    def receive(self, deadline: float) -> Packet | None:
        while select.select([self._in], [], [], max(deadline - time.monotonic(), 0))[0]:
            parts = decode_envelope(self._in.recv(1 << 16))
            if not parts or parts[0].src != self.target.packed:
                continue
            packet = parts[0]
            if packet.dport != self.settings["udp-port"]:
                continue
            packet["seen"] = time.monotonic()
            decode_transport(*parts, self.allows_extension)
            packet.expect(dst=self.source.packed)
            if packet.opcode not in DATA and packet.opcode not in PROBES:
                packet.expect(dscp=self.settings["dscp-control"], ecn=NOT_ECT)
            return packet
        return None

    def drain(self) -> list[Packet]:
        """All that the target has to say about what was sent so far.

        Silence is proved by a fence: an EV probe, which touches no QP and whose answer follows
        all earlier ones. A target that gives no such order gets time to settle instead.
        """
        if self._settle is not None:
            deadline = time.monotonic() + self._settle
            return list(iter(lambda: self.receive(deadline), None))

        self.fences += 1
        fence = _FENCE_IDS[self.fences % len(_FENCE_IDS)]
        self.send(self.endpoint_request(EV_PROBE, fence))
        deadline = time.monotonic() + PATIENCE
        packets = []
        while packet := self.receive(deadline):
            if packet.opcode == Op.ENDPOINT_RESPONSE and packet.psn == fence:
                return packets
            packets.append(packet)
        raise AssertionError("the target does not answer an EV probe; see --settle")

    def exchange(self, *packets: Packet | bytes) -> list[Packet]:
        self.send(*packets)
        return self.drain()

    def restart(self) -> None:
        """Makes a case independent of those before it."""
        self.random.seed(0)
        self.observers.clear()
        self.allows_extension = False
        while select.select([self._in], [], [], 0)[0]:
            self._in.recv(1)
