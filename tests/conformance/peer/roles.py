# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The peer's two roles. Each keeps the state that the specification gives a responder.

Packets are named by index: the distance of their PSN from the connection's first.
"""

import copy
import time
from collections.abc import Iterable
from typing import Any

from .agent import Agent, TargetQp
from .headers import PSN_MASK, WRITES, Op, Reason, Syndrome
from .link import PATIENCE, Link
from .packets import CE, ECT0, Packet

# So that nearly every case crosses the wrap of the PSN.
FIRST_PSN = PSN_MASK - 1
PEER_QPN = 0xA1B2C3
_SOURCE_PERIOD = 251
_RESENT_FIELDS = ("opcode", "psn", "msn", "rqmsn", "va", "rkey", "dmalen", "imm", "data")


def signed16(value: int) -> int:
    return (value + 0x8000 & 0xFFFF) - 0x8000


def source_bytes(length: int) -> bytes:
    """What the agent sends."""
    return (bytes(range(_SOURCE_PERIOD)) * (length // _SOURCE_PERIOD + 1))[:length]


def write_opcodes(count: int, immediate: bool) -> list[Op]:
    if count == 1:
        return [Op.ONLY_IMM if immediate else Op.ONLY]
    return [Op.FIRST, *[Op.MIDDLE] * (count - 2), Op.LAST_IMM if immediate else Op.LAST]


def expect_copy(resend: Packet, original: Packet) -> None:
    resend.expect(rtx=1, ar=1, **{name: original.get(name) for name in _RESENT_FIELDS})


class Connection:
    def __init__(self, link: Link, agent: Agent, **attributes: Any) -> None:
        self.link = link
        self.attributes = {"mtu": 256, "psn": FIRST_PSN, "size": 4096} | attributes
        self.mtu: int = self.attributes["mtu"]
        self.qp = TargetQp(
            agent, local=link.target, remote=link.source, peer_qpn=PEER_QPN, **self.attributes
        )
        self.arrived: dict[int, Packet] = {}
        self.cack = -1
        self._nominal_bytes = 0

    def other_stream(self) -> "Connection":
        """The same QP with a receive state of its own, for responses that begin at the same PSN."""
        stream = copy.copy(self)
        stream.arrived, stream.cack, stream._nominal_bytes = {}, -1, 0
        return stream

    def psn(self, index: int) -> int:
        return int(self.attributes["psn"] + index & PSN_MASK)

    def index(self, psn: int) -> int:
        return int(psn - self.attributes["psn"] + (1 << 23) & PSN_MASK) - (1 << 23)

    def arrive(self, *writes: Packet) -> None:
        for write in writes:
            if self.arrived.setdefault(self.index(write.psn), write) is write:
                self._nominal_bytes += write.nominal_size()
        while self.cack + 1 in self.arrived:
            self.cack += 1

    def _bitmap(self, base: int) -> int:
        held = (bit for bit in range(64) if base + bit <= self.cack or base + bit in self.arrived)
        return sum(1 << bit for bit in held)

    def sack_fields(self, trigger: Packet, sack_offset: int) -> dict[str, int]:
        """Sections 7.5.2.1 to 7.5.2.3."""
        probe = trigger.opcode == Op.PROBE
        offset = signed16(trigger.probe_id) if probe else self.index(trigger.psn) - self.cack
        return {
            "psn": 0 if probe else self.psn(self.cack),
            "rtx": trigger.get("rtx", 0),
            "m": int(CE in (trigger.ecn, trigger.get("outer", {}).get("ecn"))),
            "pr": int(probe),
            "ack_psn_offset": offset,
            "entropy": trigger.reflection(),
            "cack_psn": self.psn(self.cack),
            "cc_type": 0,
            "cc_fl": 0,
            "sack_offset": sack_offset,
            "bitmap": self._bitmap(self.cack + sack_offset),
            "ooo_count": len(self.arrived) - self.cack - 1,
            "rcvd_bytes": (self._nominal_bytes + 255) // 256 & PSN_MASK,
        }

    def nack_fields(self, write: Packet, reason: int) -> dict[str, int]:
        """Section 7.5.3."""
        trimmed = reason in (Reason.TRIMMED, Reason.TRIMMED_LASTHOP)
        return {
            "psn": write.psn,
            "rtx": write.get("rtx", 0),
            "reason": reason,
            "entropy": write.reflection(),
            "nack_psn": write.psn,
            "cc_type": 2,
            "cc_fl": 0,
            "udp_length": write.size() if trimmed else 44,
        }

    def ack_fields(self) -> dict[str, int]:
        opcodes = (self.arrived[index].opcode for index in range(self.cack + 1))
        messages = sum(opcode not in (Op.FIRST, Op.MIDDLE) for opcode in opcodes)
        return {"psn": self.psn(self.cack), "msn": messages, "syndrome": Syndrome.ACK}


class Replies:
    """What one packet brought."""

    def __init__(self, packets: list[Packet]) -> None:
        self.packets = packets
        self.by_opcode = {packet.opcode: packet for packet in packets}

    def __getitem__(self, opcode: Op) -> Packet:
        assert opcode in self.by_opcode, f"no {opcode.name} among {self.packets}"
        return self.by_opcode[opcode]

    def are(self, *opcodes: Op) -> "Replies":
        found = sorted(packet.opcode for packet in self.packets)
        assert found == sorted(opcodes), f"{self.packets} instead of {[op.name for op in opcodes]}"
        return self


class Requester(Connection):
    """The peer writes. Every SACK and ACK that comes back is compared with the true state."""

    def __init__(self, link: Link, agent: Agent, receives: int = 0, **attributes: Any) -> None:
        super().__init__(link, agent, **attributes)
        self.memory = bytearray(self.attributes["size"])
        self.ids = {"spdcid": PEER_QPN & 0xFFFF, "dpdcid": self.qp.qpn & 0xFFFF}
        self.next_index = self._msn = self._rqmsn = 0
        if receives:
            self.qp.ask("recv", count=receives)

    def message(self, length: int, offset: int = 0, **fields: Any) -> list[Packet]:
        """The packets of the next message. With `imm` it is a Write with Immediate."""
        data = bytes(byte | 1 for byte in self.link.random.randbytes(length))
        starts = range(0, max(length, 1), self.mtu)
        immediate = "imm" in fields
        self._msn += 1
        self._rqmsn += immediate
        shared = {"dqp": self.qp.qpn, "rkey": self.qp.rkey, "dmalen": length}
        shared |= {"msn": self._msn, "rqmsn": self._rqmsn * immediate}
        packets = []
        for opcode, start in zip(write_opcodes(len(starts), immediate), starts, strict=True):
            own = {"psn": self.psn(self.next_index), "va": self.qp.va + offset + start}
            packet = self.link.packet(opcode, data=data[start : start + self.mtu], **shared, **own)
            packets.append(packet.but(**fields))
            self.next_index += 1
        return packets

    def write(self, index: int, **fields: Any) -> Packet:
        """A message of four bytes, with a place of its own in the region."""
        self.next_index = index
        return self.message(4, index * 4 % len(self.memory), **fields)[0]

    def probe(self, probe_id: int = 1, **fields: Any) -> Packet:
        return self.link.packet(Op.PROBE, dqp=self.qp.qpn, probe_id=probe_id, **self.ids | fields)

    def _place(self, write: Packet) -> None:
        if self.index(write.psn) not in self.arrived:
            offset = write.va - self.qp.va
            self.memory[offset : offset + len(write.data)] = write.data
            self.arrive(write)

    def deliver(self, write: Packet) -> Replies:
        """Sends a write that the target has to take."""
        self._place(write)
        return self.offer(write)

    def deliver_all(self, writes: Iterable[Packet]) -> None:
        """The same in a burst, whose replies are not compared with the state."""
        for write in writes:
            self._place(write)
            self.link.send(write)
        for reply in self.link.drain():
            assert reply.opcode == Op.SACK or reply.get("syndrome") == Syndrome.ACK, f"got {reply}"

    def offer(self, packet: Packet) -> Replies:
        """Sends a packet that must leave the target's state as it is."""
        replies = self.link.exchange(packet)
        for reply in replies:
            reply.expect(dqp=PEER_QPN)
            if reply.opcode == Op.SACK:
                self._check_sack(reply, packet)
            elif reply.opcode == Op.NACK:
                reply.expect(**self.nack_fields(packet, reply.reason), **self.ids)
            elif reply.get("syndrome") == Syndrome.ACK:
                reply.expect(**self.ack_fields(), rtx=0)
        return Replies(replies)

    def _check_sack(self, sack: Packet, trigger: Packet) -> None:
        limit = self.attributes.get("mpr_dest", 8) * 128 - 64
        assert 0 <= sack.sack_offset <= limit, f"the bitmap leaves the range in {sack}"
        sack.expect(**self.sack_fields(trigger, sack.sack_offset), **self.ids)
        assert bool(sack.mpr) == bool(self.attributes.get("dynamic_mpr")), f"wrong mpr in {sack}"

    def verify(self) -> None:
        """The target's memory and receive state are what the delivered writes make them."""
        self.offer(self.probe()).are(Op.SACK)
        self.qp.expect_memory(self.memory)


class Responder(Connection):
    """The target writes. Nothing is answered unless the case says so.

    Two kinds of packet come on the target's own timers, and are checked and kept apart. A probe
    may come at any time. A reminder, which asks again for a transport ACK, is a copy of the oldest
    packet without one, and may come only while SACKs have covered all that was sent.
    """

    VA = 0x1122334455667700
    RKEY = 0x8899AABB

    def __init__(self, link: Link, agent: Agent, **attributes: Any) -> None:
        super().__init__(link, agent, **attributes)
        self.ids = {"spdcid": self.qp.qpn & 0xFFFF, "dpdcid": PEER_QPN & 0xFFFF}
        self.probes: list[Packet] = []
        self.reminders: list[Packet] = []
        self._originals: dict[int, Packet] = {}
        self._told = {Op.SACK: -1, Op.ACK: -1}
        # Reminders that were due at some time since the last drain, and so may be on their way.
        self._excused: set[int] = set()
        self._deadline = time.monotonic() + 6 * PATIENCE
        link.observers.append(self._note_reply)

    def _note_reply(self, reply: Packet) -> None:
        if reply.get("dqp") != self.qp.qpn or reply.opcode not in self._told:
            return
        if reply.get("syndrome", Syndrome.ACK) != Syndrome.ACK:
            return
        index = self.index(reply.get("cack_psn", reply.psn))
        if index in self._originals:
            self._told[reply.opcode] = max(self._told[reply.opcode], index)
            self._excused |= self._due_reminder()

    def _due_reminder(self) -> set[int]:
        sacked, acked = self._told[Op.SACK], self._told[Op.ACK]
        return {acked + 1} if acked < sacked == len(self._originals) - 1 else set()

    def post(self, length: int = 4, **arguments: int) -> None:
        self.qp.ask("write", length=length, va=self.VA, rkey=self.RKEY, **arguments)

    def _sort(self, packet: Packet) -> list[Packet]:
        packet.expect(dqp=PEER_QPN, ecn=ECT0)
        if packet.opcode == Op.PROBE:
            packet.expect(**self.ids, psn=0, rtx=0)
            self.probes.append(packet)
            return []
        assert packet.opcode in WRITES, f"a requester sent {packet}"
        index = self.index(packet.psn)
        if packet.rtx and index in self._excused:
            expect_copy(packet, self._originals[index])
            self.reminders.append(packet)
            return []
        self._originals.setdefault(index, packet)
        return [packet]

    def _receive(self) -> list[Packet]:
        """Waits for one packet, and returns it if it is a write."""
        assert time.monotonic() < self._deadline, "the target sends, but not what is awaited"
        packet = self.link.receive(time.monotonic() + PATIENCE)
        assert packet, "the target sends nothing"
        return self._sort(packet)

    def await_writes(self, count: int) -> list[Packet]:
        writes: list[Packet] = []
        while len(writes) < count:
            writes += self._receive()
        return writes

    def _await_next(self, kept: list[Packet], what: str) -> Packet:
        earlier = len(kept)
        while len(kept) == earlier:
            writes = self._receive()
            assert not writes, f"{writes} instead of {what}"
        return kept[-1]

    def await_probe(self) -> Packet:
        return self._await_next(self.probes, "a probe")

    def await_reminder(self) -> Packet:
        return self._await_next(self.reminders, "a reminder")

    def drain(self) -> list[Packet]:
        writes = [write for packet in self.link.drain() for write in self._sort(packet)]
        self._excused = self._due_reminder()
        return writes

    def take(self, indices: Iterable[int], rtx: int = 0) -> list[Packet]:
        """The target sends exactly these, and then pauses."""
        wanted = [(index, rtx) for index in indices]
        writes = self.await_writes(len(wanted)) + self.drain()
        # Two CPUs may share the sending of more than a round, and MRC promises no order.
        if len(wanted) > 16:
            writes.sort(key=lambda write: self.index(write.psn))
        found = [(self.index(write.psn), write.rtx) for write in writes]
        assert found == wanted, f"(index, rtx) of the writes: {found} instead of {wanted}"
        return writes

    def expect_silence(self) -> None:
        self.take([])

    def _reply(self, opcode: Op, fields: dict[str, Any]) -> Packet:
        return self.link.packet(opcode, dqp=self.qp.qpn, **self.ids | fields)

    def sack(self, trigger: Packet, sack_offset: int = 0, **fields: Any) -> Packet:
        """Of what has been passed to arrive()."""
        return self._reply(Op.SACK, self.sack_fields(trigger, sack_offset) | fields)

    def nack(self, write: Packet, reason: int = Reason.PSN_OOR_WINDOW, **fields: Any) -> Packet:
        return self._reply(Op.NACK, self.nack_fields(write, reason) | fields)

    def ack(self, **fields: Any) -> Packet:
        return self._reply(Op.ACK, self.ack_fields() | fields)

    def acknowledge(self, *writes: Packet) -> None:
        self.arrive(*writes)
        self.link.send(self.sack(writes[-1]), self.ack())
