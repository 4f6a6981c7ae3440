# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The transport headers, from the field tables of the MRC 1.0 specification."""

import enum

from scapy.fields import BitField, ByteField, IntField, LongField, ShortField, SignedShortField
from scapy.packet import Packet as Header


class Op(enum.IntEnum):
    FIRST = 0xC6
    MIDDLE = 0xC7
    LAST = 0xC8
    LAST_IMM = 0xC9
    ONLY = 0xCA
    ONLY_IMM = 0xCB
    ACK = 0xD1
    ENDPOINT_REQUEST = 0xD8
    ENDPOINT_RESPONSE = 0xD9
    SACK = 0xDC
    NACK = 0xDD
    PROBE = 0xDE


class Ext(enum.IntEnum):
    """Soft-MRC's RC extension, which is not in the specification."""

    SEND_FIRST = 0xE0
    SEND_MIDDLE = 0xE1
    SEND_LAST = 0xE2
    SEND_LAST_IMM = 0xE3
    SEND_ONLY = 0xE4
    SEND_ONLY_IMM = 0xE5
    SEND_LAST_INV = 0xE6
    SEND_ONLY_INV = 0xE7
    DATAGRAM = 0xE8
    DATAGRAM_IMM = 0xE9
    DATAGRAM_ACK = 0xEA
    READ = 0xEC
    READ_RESPONSE_FIRST = 0xED
    READ_RESPONSE_MIDDLE = 0xEE
    READ_RESPONSE_LAST = 0xEF
    READ_RESPONSE_ONLY = 0xF0
    RESPONSE_ACK = 0xF1
    ATOMIC_RESPONSE = 0xF2
    COMPARE_SWAP = 0xF3
    FETCH_ADD = 0xF4
    RNR_NAK = 0xF5
    READ_RESPONSE_DENIED = 0xF6
    RESPONSE_SACK = 0xFC
    RESPONSE_NACK = 0xFD
    RESPONSE_PROBE = 0xFE


class Reason(enum.IntEnum):
    TRIMMED = 0x01
    TRIMMED_LASTHOP = 0x02
    NO_BITMAP = 0x06
    NO_PKT_BUFFER = 0x07
    NO_RESOURCE = 0x0A
    PSN_OOR_WINDOW = 0x0B
    UNEXP_EVENT = 0x19


class Syndrome(enum.IntEnum):
    ACK = 0x1F
    INVALID_REQUEST = 0x61
    REMOTE_ACCESS = 0x62
    REMOTE_OPERATION = 0x63


WRITES = frozenset(range(Op.FIRST, Op.ONLY_IMM + 1))
SENDS = frozenset(range(Ext.SEND_FIRST, Ext.SEND_ONLY_INV + 1))
INVALIDATING = frozenset({Ext.SEND_LAST_INV, Ext.SEND_ONLY_INV})
DATAGRAMS = frozenset({Ext.DATAGRAM, Ext.DATAGRAM_IMM})
ANSWERED = frozenset({Ext.READ, Ext.COMPARE_SWAP, Ext.FETCH_ADD})
READ_RESPONSES = frozenset(range(Ext.READ_RESPONSE_FIRST, Ext.READ_RESPONSE_ONLY + 1))
RESPONSES = READ_RESPONSES | {Ext.ATOMIC_RESPONSE, Ext.READ_RESPONSE_DENIED}
DATA = WRITES | SENDS | ANSWERED | RESPONSES | DATAGRAMS
PROBES = frozenset({Op.PROBE, Ext.RESPONSE_PROBE})
WITH_IMMEDIATE = frozenset({Op.LAST_IMM, Op.ONLY_IMM, Ext.SEND_LAST_IMM, Ext.SEND_ONLY_IMM})
# It turns the opcode of an ACK, a SACK, a NACK or a probe into the response stream's.
EXTENSION_BIT = 0x20
TRIM_REASONS = (Reason.TRIMMED, Reason.TRIMMED_LASTHOP)
ENDPOINT_QPN = 2
PORT_STATUS, EV_PROBE = 0, 1
PSN_MASK = 0xFFFFFF


def _reserved(place: str, bits: int) -> BitField:
    return BitField(f"reserved_{place}", 0, bits)


def _timestamp() -> list[BitField]:
    return [
        BitField("timestamp", 0, 16),
        BitField("tsr", 0, 1),
        _reserved("tseth", 11),
        BitField("ftype", 0, 4),
    ]


def _connection_ids() -> list[ShortField]:
    return [ShortField("spdcid", 0), ShortField("dpdcid", 0)]


class BTH(Header):
    """Tables 6-4 and 7-11."""

    fields_desc = [
        ByteField("opcode", 0),
        BitField("se", 0, 1),
        BitField("migreq", 0, 1),
        BitField("pad", 0, 2),
        BitField("tver", 0, 4),
        ShortField("pkey", 0xFFFF),
        _reserved("bth4", 8),
        BitField("dqp", 0, 24),
        BitField("ar", 0, 1),
        _reserved("bth8_high", 1),
        BitField("rtx", 0, 1),
        BitField("ts", 0, 1),
        _reserved("bth8_low", 4),
        BitField("psn", 0, 24),
    ]


class METH(Header):
    """Table 6-9."""

    fields_desc = [ShortField("rqmsn", 0), ShortField("msn", 0)]


class TSETH(Header):
    """Table 6-7."""

    fields_desc = _timestamp()


class RETH(Header):
    """Table 6-5."""

    fields_desc = [LongField("va", 0), IntField("rkey", 0), IntField("dmalen", 0)]


class OETH(Header):
    """The extension's."""

    fields_desc = [IntField("offset", 0), IntField("dmalen", 0)]


class RSETH(Header):
    """The extension's."""

    fields_desc = [_reserved("rseth", 8), BitField("response_psn", 0, 24)]


class IETH(Header):
    """The extension's."""

    fields_desc = [IntField("rkey", 0)]


class DETH(Header):
    """The extension's."""

    fields_desc = [
        IntField("qkey", 0),
        ByteField("draw", 0),
        BitField("sqp", 0, 24),
        IntField("session", 0),
        IntField("imm", 0),
    ]


class ImmDt(Header):
    fields_desc = [IntField("imm", 0)]


class AETH(Header):
    fields_desc = [ByteField("syndrome", Syndrome.ACK), BitField("msn", 0, 24)]


class SETH(Header):
    """Table 7-15, with the CC_STATE of table 7-13."""

    fields_desc = [
        _reserved("0", 9),
        BitField("m", 0, 2),
        _reserved("1_high", 3),
        BitField("pr", 0, 1),
        _reserved("1_low", 1),
        SignedShortField("ack_psn_offset", 0),
        IntField("entropy", 0),
        *_connection_ids(),
        _reserved("12", 8),
        BitField("cack_psn", 0, 24),
        BitField("cc_type", 0, 4),
        BitField("cc_fl", 0, 4),
        ByteField("mpr", 0),
        SignedShortField("sack_offset", 0),
        LongField("bitmap", 0),
        ShortField("timestamp", 0),
        _reserved("30", 1),
        BitField("ooo_count", 0, 15),
        BitField("restore_cwnd", 0, 1),
        BitField("rcv_cwnd_pen", 0, 7),
        BitField("rcvd_bytes", 0, 24),
    ]


class NETH(Header):
    """Table 7-17."""

    fields_desc = [
        _reserved("0", 16),
        ByteField("reason", 0),
        ByteField("vendor_info", 0),
        IntField("entropy", 0),
        *_connection_ids(),
        _reserved("12", 8),
        BitField("nack_psn", 0, 24),
        BitField("cc_type", 2, 4),
        BitField("cc_fl", 0, 4),
        _reserved("17", 8),
        ShortField("timestamp", 0),
    ]


class PETH(Header):
    """Table 7-19."""

    fields_desc = [
        _reserved("0", 24),
        ByteField("vendor_info", 0),
        ShortField("probe_id", 0),
        _reserved("6", 16),
        *_connection_ids(),
        *_timestamp(),
    ]


class ERTH(Header):
    """Table 7-21."""

    fields_desc = [
        _reserved("0", 14),
        BitField("op", 0, 2),
        _reserved("2", 8),
        ByteField("vendor_info", 0),
        IntField("port_status_mask", 0),
        _reserved("8", 32),
        *_timestamp(),
    ]


class EETH(Header):
    """Table 7-23."""

    fields_desc = [
        _reserved("0", 12),
        BitField("op", 0, 2),
        _reserved("1", 210),
        ShortField("timestamp", 0),
        _reserved("30", 48),
    ]


_ONLY_HEADER: dict[int, type[Header]] = {
    Op.ACK: AETH,
    Op.SACK: SETH,
    Op.NACK: NETH,
    Op.PROBE: PETH,
    Op.ENDPOINT_REQUEST: ERTH,
    Op.ENDPOINT_RESPONSE: EETH,
    Ext.RNR_NAK: AETH,
    Ext.RESPONSE_ACK: AETH,
    Ext.RESPONSE_SACK: SETH,
    Ext.RESPONSE_NACK: NETH,
    Ext.RESPONSE_PROBE: PETH,
    Ext.DATAGRAM: DETH,
    Ext.DATAGRAM_IMM: DETH,
    Ext.DATAGRAM_ACK: DETH,
}
SIZES = {
    header: len(header())
    for header in (BTH, METH, TSETH, RETH, OETH, RSETH, IETH, ImmDt, *_ONLY_HEADER.values())
}


def headers_after_bth(opcode: int, ts: int) -> list[type[Header]]:
    if opcode in _ONLY_HEADER:
        return [_ONLY_HEADER[opcode]]
    place = OETH if opcode in SENDS or opcode in RESPONSES else RETH
    rest = [*[RSETH] * (opcode in ANSWERED), *[ImmDt] * (opcode in WITH_IMMEDIATE)]
    return [METH, *[TSETH] * ts, place, *rest, *[IETH] * (opcode in INVALIDATING)]
