-- SPDX-License-Identifier: BSD-2-Clause
-- Copyright The Soft-MRC authors
--
-- A Wireshark dissector for OCP MRC 1.0, and for Soft-MRC's RC extension, which is not MRC.
-- See Documentation/wireshark.md and Documentation/extension.md.
-- Sections and tables are the specification's.

local mrc = Proto("mrc", "Multipath Reliable Connection")

local DEFAULT_PORT = 4971
mrc.prefs.port = Pref.uint("UDP port", DEFAULT_PORT,
    "The destination port. Packets on it with an opcode below 0xc0 go to its usual dissector")
mrc.prefs.trimmed_dscp = Pref.uint("Trimmed DSCP", 49, "What a trimming switch sets")
mrc.prefs.trimmed_lasthop_dscp = Pref.uint("Last-hop trimmed DSCP", 50, "What the last switch sets")
mrc.prefs.check_icrc = Pref.bool("Validate the iCRC", true, "Turn off to load large captures faster")

local UDP_SIZE, ICRC_SIZE = 8, 4
local PSN_MODULUS = 0x1000000
-- RoCE leaves the opcodes from 0xc0 to manufacturers. MRC has the first 32, the extension the rest.
local FIRST_OPCODE, FIRST_EXTENSION_OPCODE = 0xc0, 0xe0
local EXTENSION = "Soft-MRC RC extension"

---------------------------------------------------------------------------------------------------
-- Layouts

local WRITE = { "bth", "meth", "tseth", "reth", has_payload = true }
local WRITE_IMMEDIATE = { "bth", "meth", "tseth", "reth", "immdt", has_payload = true }
local SEGMENT = { "bth", "meth", "tseth", "oeth", has_payload = true }
local SEGMENT_IMMEDIATE = { "bth", "meth", "tseth", "oeth", "immdt", has_payload = true }
local SEGMENT_INVALIDATE = { "bth", "meth", "tseth", "oeth", "ieth", has_payload = true }
local DATAGRAM = { "bth", "deth", has_payload = true }
local ATOMIC = { "bth", "meth", "tseth", "reth", "rseth", "operands" }

local function response(name, headers)
    return { name = name, headers = headers, of_responses = true }
end

local PACKETS = {
    [0xc6] = { name = "Write First", headers = WRITE },
    [0xc7] = { name = "Write Middle", headers = WRITE },
    [0xc8] = { name = "Write Last", headers = WRITE },
    [0xc9] = { name = "Write Last with Immediate", headers = WRITE_IMMEDIATE },
    [0xca] = { name = "Write Only", headers = WRITE },
    [0xcb] = { name = "Write Only with Immediate", headers = WRITE_IMMEDIATE },
    [0xd1] = { name = "Acknowledge", headers = { "bth", "aeth" } },
    [0xd8] = { name = "Endpoint Request", headers = { "bth", "erth" } },
    [0xd9] = { name = "Endpoint Response", headers = { "bth", "eeth" } },
    [0xdc] = { name = "SACK", headers = { "bth", "seth", "cc_state" } },
    [0xdd] = { name = "NACK", headers = { "bth", "neth" } },
    [0xde] = { name = "Reliability Probe", headers = { "bth", "peth" } },

    [0xe0] = { name = "Send First", headers = SEGMENT },
    [0xe1] = { name = "Send Middle", headers = SEGMENT },
    [0xe2] = { name = "Send Last", headers = SEGMENT },
    [0xe3] = { name = "Send Last with Immediate", headers = SEGMENT_IMMEDIATE },
    [0xe4] = { name = "Send Only", headers = SEGMENT },
    [0xe5] = { name = "Send Only with Immediate", headers = SEGMENT_IMMEDIATE },
    [0xe6] = { name = "Send Last with Invalidate", headers = SEGMENT_INVALIDATE },
    [0xe7] = { name = "Send Only with Invalidate", headers = SEGMENT_INVALIDATE },
    [0xe8] = { name = "Datagram", headers = DATAGRAM },
    [0xe9] = { name = "Datagram with Immediate", headers = DATAGRAM },
    [0xea] = { name = "Datagram ACK", headers = { "bth", "deth" } },
    [0xec] = { name = "Read Request", headers = { "bth", "meth", "tseth", "reth", "rseth" } },
    [0xed] = response("Read Response First", SEGMENT),
    [0xee] = response("Read Response Middle", SEGMENT),
    [0xef] = response("Read Response Last", SEGMENT),
    [0xf0] = response("Read Response Only", SEGMENT),
    [0xf1] = response("Response Acknowledge", { "bth", "aeth" }),
    [0xf2] = response("Atomic Response", { "bth", "meth", "tseth", "oeth", "result" }),
    [0xf3] = { name = "Compare and Swap", headers = ATOMIC },
    [0xf4] = { name = "Fetch and Add", headers = ATOMIC },
    [0xf5] = { name = "RNR NAK", headers = { "bth", "aeth" }, is_rnr_nak = true },
    [0xf6] = response("Read Response Denied", { "bth", "meth", "tseth", "oeth" }),
    [0xf8] = { name = "Receipt Request", headers = { "bth", "erth" } },
    [0xf9] = { name = "Receipt", headers = { "bth", "erth" }, is_receipt = true },
    [0xfc] = response("Response SACK", { "bth", "seth", "cc_state" }),
    [0xfd] = response("Response NACK", { "bth", "neth" }),
    [0xfe] = response("Response Probe", { "bth", "peth" }),
}
local UNSUPPORTED = { name = "Unsupported opcode", headers = { "bth" } }

local OPCODES = {}
for opcode, packet in pairs(PACKETS) do
    OPCODES[opcode] = packet.name
end
local SYNDROMES = {
    [0x1f] = "ACK",
    [0x61] = "NAK, invalid request",
    [0x62] = "NAK, remote access error",
    [0x63] = "NAK, remote operational error",
}
local RNR_SYNDROME, RNR_CODES = 0x20, 32
for code = 0, RNR_CODES - 1 do
    SYNDROMES[RNR_SYNDROME + code] = "Receiver not ready"
end
local NACK_REASONS = {
    [0x01] = "TRIMMED",
    [0x02] = "TRIMMED_LASTHOP",
    [0x06] = "NO_BITMAP",
    [0x07] = "NO_PKT_BUFFER",
    [0x0a] = "NO_RESOURCE",
    [0x0b] = "PSN_OOR_WINDOW",
    [0x19] = "UNEXP_EVENT",
}
local TRIM_REASONS = { [0x01] = true, [0x02] = true }
local EV_MARKS = { [0] = "None", [1] = "Skip once", [2] = "Always skip" }
local ENDPOINT_OPS = { [0] = "Port status update", [1] = "EV probe" }
local TIMESTAMP_UNITS = { [0] = "128 ns", [1] = "The sender's own" }

local function with_timestamp(offset, layout)
    table.insert(layout, { "tx_timestamp", "Timestamp", offset, 2 })
    table.insert(layout, { "tsr", "Timestamp unit", offset + 2, 1, 0x80, names = TIMESTAMP_UNITS })
    table.insert(layout, { "ftype", "Field type", offset + 3, 1, 0x0f })
    return layout
end

-- A field is { filter name, label, offset, bytes [, mask] }. Bits that are not listed are reserved.
-- One that has is_psn is named mrc.response.NAME in the packets of the response stream.
local HEADERS = {
    bth = { title = "Base Transport Header", size = 12, -- Tables 6-4 and 7-11
        { "opcode", "Opcode", 0, 1, hex = true, names = OPCODES },
        { "se", "Solicited event", 1, 1, 0x80 },
        { "m", "Migration request", 1, 1, 0x40 },
        { "pad", "Pad count", 1, 1, 0x30 },
        { "tver", "Header version", 1, 1, 0x0f },
        { "pkey", "Partition key", 2, 2, hex = true },
        { "var_res", "Variant reserved", 4, 1, hex = true },
        { "dqp", "Destination QP", 5, 3 },
        { "a", "Acknowledge request", 8, 1, 0x80 },
        { "rtx", "Retransmission", 8, 1, 0x20 },
        { "ts", "TSETH present", 8, 1, 0x10 },
        { "psn", "PSN", 9, 3, is_psn = true },
    },
    meth = { title = "Message Header", size = 4, -- Table 6-9
        { "rqmsn", "Receive queue MSN", 0, 2 },
        { "msn", "MSN", 2, 2 },
    },
    tseth = with_timestamp(0, { title = "Timestamp Header", size = 4 }), -- Table 6-7
    reth = { title = "RDMA Header", size = 16, -- Table 6-5
        { "va", "Address of this packet", 0, 8, hex = true },
        { "rkey", "Remote key", 8, 4, hex = true },
        { "dmalen", "Length of the message", 12, 4 },
    },
    immdt = { title = "Immediate Data", size = 4,
        { "value", "Immediate", 0, 4, hex = true },
    },
    aeth = { title = "ACK Header", size = 4,
        { "syndrome", "Syndrome", 0, 1, hex = true, names = SYNDROMES },
        { "msn", "MSN", 1, 3 },
    },
    seth = { title = "SACK Header", size = 28, -- Table 7-15
        { "m", "EV mark", 1, 1, 0x60, names = EV_MARKS },
        { "pr", "Probe reply", 1, 1, 0x02 },
        { "ack_psn_offset", "Offset of the triggering PSN", 2, 2, signed = true },
        { "entropy", "Reflected EV", 4, 4, hex = true },
        { "spdcid", "Source PDC ID", 8, 2 },
        { "dpdcid", "Destination PDC ID", 10, 2 },
        { "cack_psn", "Cumulative PSN", 13, 3, is_psn = true },
        { "cc_type", "CC type", 16, 1, 0xf0 },
        { "cc_fl", "CC flags", 16, 1, 0x0f },
        { "mpr", "Maximum PSN range, in 128 packets", 17, 1 },
        { "sack_offset", "Offset of the bitmap", 18, 2, signed = true },
        { "sack_bitmap", "Bitmap", 20, 8, hex = true },
    },
    cc_state = { title = "Congestion Control State", size = 8, -- Table 7-13
        { "tx_timestamp", "Timestamp or service time", 0, 2 },
        { "ooo_count", "Packets out of order", 2, 2, 0x7fff },
        { "restore_cwnd", "Restore window", 4, 1, 0x80 },
        { "rcv_cwnd_pen", "Window penalty", 4, 1, 0x7f },
        { "rcvd_bytes", "Received, in 256 bytes", 5, 3 },
    },
    neth = { title = "NACK Header", size = 20, -- Table 7-17
        { "nack_reason", "Reason", 2, 1, hex = true, names = NACK_REASONS },
        { "vendor_info", "Vendor information", 3, 1, hex = true },
        { "entropy", "Reflected EV", 4, 4, hex = true },
        { "spdcid", "Source PDC ID", 8, 2 },
        { "dpdcid", "Destination PDC ID", 10, 2 },
        { "nack_psn", "Refused PSN", 13, 3, is_psn = true },
        { "cc_type", "CC type", 16, 1, 0xf0 },
        { "cc_fl", "CC flags", 16, 1, 0x0f },
        { "tx_timestamp", "Timestamp or service time", 18, 2 },
    },
    peth = with_timestamp(12, { title = "Probe Header", size = 16, -- Table 7-19
        { "vendor_info", "Vendor information", 3, 1, hex = true },
        { "probe_id", "Probe ID", 4, 2 },
        { "spdcid", "Source PDC ID", 8, 2 },
        { "dpdcid", "Destination PDC ID", 10, 2 },
    }),
    erth = with_timestamp(12, { title = "Endpoint Request Header", size = 16, -- Table 7-21
        { "op", "Operation", 1, 1, 0x03, names = ENDPOINT_OPS },
        { "vendor_info", "Vendor information", 3, 1, hex = true },
        { "port_status_mask", "Reachable ports", 4, 4, hex = true },
    }),
    eeth = { title = "Endpoint Response Header", size = 36, -- Table 7-23
        { "op", "Operation", 1, 1, 0x0c, names = ENDPOINT_OPS },
        { "tx_timestamp", "Timestamp or service time", 28, 2 },
    },

    -- The extension's. The last two are payloads with a fixed layout.
    oeth = { title = "Offset Header", size = 8,
        { "offset", "Offset in the message", 0, 4 },
        { "length", "Length of the message", 4, 4 },
    },
    rseth = { title = "Response Stream Header", size = 4,
        { "psn", "First response PSN awaited", 1, 3 },
    },
    ieth = { title = "Invalidate Header", size = 4,
        { "rkey", "Key to invalidate", 0, 4, hex = true },
    },
    deth = { title = "Datagram Header", size = 16,
        { "qkey", "Queue key", 0, 4, hex = true },
        { "draw", "Number of the path", 4, 1 },
        { "sqp", "Source QP", 5, 3 },
        { "session", "Session", 8, 4, hex = true },
        { "immediate", "Immediate", 12, 4, hex = true },
    },
    operands = { title = "Atomic Operands", size = 16,
        { "swap_add", "Value to swap in or add", 0, 8, hex = true },
        { "compare", "Value to compare with", 8, 8, hex = true },
    },
    result = { title = "Atomic Result", size = 8,
        { "original", "Original value", 0, 8, hex = true },
    },
}

---------------------------------------------------------------------------------------------------
-- Fields

local ICRC_BAD, ICRC_GOOD, ICRC_UNVERIFIED = 0, 1, 2
local ICRC_STATES = { [ICRC_BAD] = "Bad", [ICRC_GOOD] = "Good", [ICRC_UNVERIFIED] = "Unverified" }

local fields = {
    ev = ProtoField.uint32("mrc.ev", "EV", base.HEX),
    usids = ProtoField.ipv6("mrc.usids", "SRv6 uSIDs left"),
    trimmed = ProtoField.uint8("mrc.trimmed", "Trimmed", base.DEC,
        { [1] = "On the way", [2] = "At the last hop" }),
    original_length = ProtoField.uint16("mrc.original_length", "UDP length before trimming"),
    payload = ProtoField.bytes("mrc.payload", "Payload"),
    payload_length = ProtoField.uint16("mrc.payload_length", "Payload length"),
    padding = ProtoField.bytes("mrc.padding", "Padding"),
    icrc = ProtoField.uint32("mrc.icrc", "iCRC", base.HEX),
    icrc_calculated = ProtoField.uint32("mrc.icrc.calculated", "Calculated iCRC", base.HEX),
    icrc_status = ProtoField.uint8("mrc.icrc.status", "iCRC status", base.DEC, ICRC_STATES),
    ack_psn = ProtoField.uint24("mrc.seth.ack_psn", "Triggering PSN"),
    probe_id = ProtoField.uint16("mrc.seth.probe_id", "Probe ID"),
    received_psn = ProtoField.uint24("mrc.seth.received_psn", "Received PSN"),
    missing_psn = ProtoField.uint24("mrc.seth.missing_psn", "Missing PSN"),
    extension = ProtoField.none("mrc.extension", EXTENSION .. " (not MRC)"),
    response = ProtoField.none("mrc.response", "Response stream"),
    rnr_wait = ProtoField.uint32("mrc.aeth.rnr_wait_us", "RNR wait, in microseconds"),
    acked_in = ProtoField.framenum("mrc.acked_in", "Acknowledged in", base.NONE, frametype.RESPONSE),
    nacked_in = ProtoField.framenum("mrc.nacked_in", "Refused in", base.NONE, frametype.RESPONSE),
    acks = ProtoField.framenum("mrc.acks", "Acknowledges", base.NONE, frametype.ACK),
    nacks = ProtoField.framenum("mrc.nacks", "Refuses", base.NONE, frametype.REQUEST),
    resent_in = ProtoField.framenum("mrc.resent_in", "Resent in"),
    resend_of = ProtoField.framenum("mrc.resend_of", "Resend of"),
}

-- The response stream has PSNs of its own, so a filter on a request's PSN must not match them.
local function declare_response_psn(name, label)
    fields["response." .. name] =
        ProtoField.uint24("mrc.response." .. name, label .. " of the response stream")
end
declare_response_psn("ack_psn", "Triggering PSN")
declare_response_psn("received_psn", "Received PSN")
declare_response_psn("missing_psn", "Missing PSN")

for name, header in pairs(HEADERS) do
    fields[name] = ProtoField.none("mrc." .. name, header.title .. " (" .. name:upper() .. ")")
    for _, field in ipairs(header) do
        field.name, field.label, field.offset, field.size, field.mask = table.unpack(field, 1, 5)
        field.path = name .. "." .. field.name
        local declare = ProtoField[(field.signed and "int" or "uint") .. 8 * field.size]
        fields[field.path] = declare("mrc." .. field.path, field.label,
            field.hex and base.HEX or base.DEC, field.names, field.mask)
        if field.is_psn then
            declare_response_psn(field.name, field.label)
        end
    end
end
mrc.fields = fields

local function problem(name, text, group)
    return ProtoExpert.new("mrc." .. name, text, group, expert.severity.ERROR)
end

local problems = {
    bad_icrc = problem("bad_icrc", "Bad iCRC", expert.group.CHECKSUM),
    bad_opcode = problem("bad_opcode", "Opcode not defined in MRC 1.0 or the " .. EXTENSION,
        expert.group.PROTOCOL),
    too_short = problem("too_short", "Too short for its opcode", expert.group.MALFORMED),
    bad_udp_length = problem("bad_udp_length",
        "UDP length differs from the bytes present, with no trimmed DSCP or trim NACK to explain it",
        expert.group.MALFORMED),
}
mrc.experts = problems

local function add_derived(tree, field, ...)
    return tree:add(field, ...):set_generated()
end

---------------------------------------------------------------------------------------------------
-- The IP and UDP headers

local ipv6_lengths, ipv4_lengths = Field.new("ipv6.plen"), Field.new("ip.len")
local udp_lengths = Field.new("udp.length")

local function last_of(extractor)
    local found = { extractor() }
    return found[#found], found[#found - 1]
end

local function ipv6_header(length_field)
    local header = length_field.source(length_field.offset - 4, 40)
    return {
        offset = length_field.offset - 4,
        payload_end = length_field.offset + 36 + length_field.value,
        dscp = header:bitfield(4, 6),
        label = header(2, 2):uint(),
        destination = header(24, 16),
        -- The traffic class, the flow label and the hop limit.
        variant = { [0] = 0x0f, 0xff, 0xff, 0xff, [7] = 0xff },
    }
end

local function ipv4_header(length_field)
    return {
        offset = length_field.offset - 2,
        payload_end = length_field.offset - 2 + length_field.value,
        dscp = length_field.source(length_field.offset - 1, 1):bitfield(0, 6),
        label = 0,
        -- The TOS, the TTL and the checksum.
        variant = { [1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff },
    }
end

-- With SRv6, `ip` is the inner header. An ICMP error's own header is no outer one.
local function find_carrier(pinfo)
    local udp, ipv4 = last_of(udp_lengths), last_of(ipv4_lengths)
    local ipv6, outer = last_of(ipv6_lengths)
    local carrier = { frame = udp.source, udp_offset = udp.offset - 4, udp_length = udp.value }
    if ipv6 and not (ipv4 and ipv4.offset > ipv6.offset) then
        carrier.ip = ipv6_header(ipv6)
        carrier.outer = outer and not pinfo.in_error_pkt and ipv6_header(outer)
    else
        carrier.ip = ipv4_header(ipv4)
    end
    return carrier
end

-- Only the DSCP tells (7.5.3). A switch on an SRv6 path sets the outer one.
local function find_trim(carrier)
    local kinds = { [mrc.prefs.trimmed_lasthop_dscp] = 2, [mrc.prefs.trimmed_dscp] = 1 }
    return kinds[carrier.ip.dscp] or carrier.outer and kinds[carrier.outer.dscp]
end

---------------------------------------------------------------------------------------------------
-- iCRC (6.2.2.1)

local band, bor, bxor, rshift = bit.band, bit.bor, bit.bxor, bit.rshift

local CRC_STEPS = {}
for byte = 0, 255 do
    local crc = byte
    for _ = 1, 8 do
        crc = bxor(rshift(crc, 1), band(crc, 1) * 0xedb88320)
    end
    CRC_STEPS[byte] = crc
end

-- The state after the eight bytes of ones that stand for InfiniBand's local route header.
local CRC_START = 0xdebb20e3

local function calculate_icrc(carrier, covered_size)
    local ip = carrier.ip
    local udp = carrier.udp_offset - ip.offset
    local bytes = carrier.frame:raw(ip.offset, udp + UDP_SIZE + covered_size)
    -- The UDP checksum and the BTH's reserved byte.
    local variant = { [udp + 6] = 0xff, [udp + 7] = 0xff, [udp + UDP_SIZE + 4] = 0xff }
    local crc = CRC_START
    for offset = 0, #bytes - 1 do
        local byte = bor(bytes:byte(offset + 1), ip.variant[offset] or variant[offset] or 0)
        crc = bxor(rshift(crc, 8), CRC_STEPS[band(bxor(crc, byte), 0xff)])
    end
    return bit.bnot(crc) % 0x100000000
end

local function dissect_icrc(packet)
    local tvb, tree, offset = packet.tvb, packet.tree, packet.size - ICRC_SIZE
    local status = ICRC_UNVERIFIED
    if tvb:len() >= packet.size then
        local stored = tvb(offset, ICRC_SIZE)
        local item = tree:add_le(fields.icrc, stored)
        if mrc.prefs.check_icrc and not packet.trimmed and not packet.quoted then
            local calculated = calculate_icrc(packet.carrier, offset)
            add_derived(item, fields.icrc_calculated, stored, calculated)
            status = calculated == stored:le_uint() and ICRC_GOOD or ICRC_BAD
        end
        if status == ICRC_BAD then
            item:add_proto_expert_info(problems.bad_icrc)
            table.insert(packet.notes, "[bad iCRC]")
        end
    end
    add_derived(tree, fields.icrc_status, status)
end

---------------------------------------------------------------------------------------------------
-- Headers and payload

local function value_of(field, range)
    if field.size == 8 then
        return range:uint64()
    elseif field.mask then
        local lowest_bit = band(field.mask, -field.mask)
        return math.floor(band(range:uint(), field.mask) / lowest_bit)
    end
    return field.signed and range:int() or range:uint()
end

local function psn_field(packet, name, of_requests)
    return packet.type.of_responses and fields["response." .. name] or of_requests or fields[name]
end

-- InfiniBand's codes run 10, 20, 30, 40, 60, 80 microseconds and so on, and 0 comes last.
local function rnr_wait_us(code)
    local step = code == 0 and RNR_CODES or code
    return step == 1 and 10 or bit.lshift(step % 2 == 1 and 15 or 10, rshift(step, 1))
end

local function explain_rnr_nak(packet, range, tree)
    local code = packet.aeth.syndrome - RNR_SYNDROME
    if code >= 0 and code < RNR_CODES then
        packet.rnr_wait_us = rnr_wait_us(code)
        add_derived(tree, fields.rnr_wait, range(0, 1), packet.rnr_wait_us)
    end
end

local function explain_sack(packet, range, tree)
    local seth = packet.seth
    if seth.pr == 1 then
        add_derived(tree, fields.probe_id, range(2, 2))
    else
        add_derived(tree, psn_field(packet, "ack_psn"), range(2, 2),
            (seth.cack_psn + seth.ack_psn_offset) % PSN_MODULUS)
    end

    -- A clear bit is a hole if the cumulative PSN does not cover it and a later packet has arrived.
    local bitmap, rest = range(20, 8), seth.sack_bitmap
    seth.received = {}
    local offset = seth.sack_offset
    while rest ~= UInt64(0) do
        local psn = (seth.cack_psn + offset) % PSN_MODULUS
        if rest:lower() % 2 == 1 then
            seth.received[psn] = true
            add_derived(tree, psn_field(packet, "received_psn"), bitmap, psn)
        elseif offset > 0 then
            add_derived(tree, psn_field(packet, "missing_psn"), bitmap, psn)
        end
        rest, offset = rest:rshift(1), offset + 1
    end
end

local function dissect_header(packet, name, range)
    local tree, values = packet.tree:add(fields[name], range), {}
    for _, field in ipairs(HEADERS[name]) do
        local bytes = range(field.offset, field.size)
        local shown = fields[field.path]
        tree:add(field.is_psn and psn_field(packet, field.name, shown) or shown, bytes)
        values[field.name] = value_of(field, bytes)
    end
    packet[name] = values
    if name == "seth" then
        explain_sack(packet, range, tree)
    elseif name == "aeth" and packet.type.is_rnr_nak then
        explain_rnr_nak(packet, range, tree)
    end
end

-- Shows those that are there in full, and returns the size of all that should be.
local function dissect_headers(packet)
    local offset = 0
    for _, name in ipairs(packet.type.headers) do
        if name ~= "tseth" or packet.bth and packet.bth.ts == 1 then
            local size = HEADERS[name].size
            if offset + size <= packet.tvb:len() then
                dissect_header(packet, name, packet.tvb(offset, size))
            end
            offset = offset + size
        end
    end
    return offset
end

local function add_what_remains(packet, field, offset, size)
    size = math.min(size, packet.tvb:len() - offset)
    if size > 0 then
        packet.tree:add(field, packet.tvb(offset, size))
    end
end

local function dissect_body(packet, offset)
    local has_payload = packet.type.headers.has_payload
    local padding = has_payload and packet.bth and packet.bth.pad or 0
    local length = packet.size - offset - padding - ICRC_SIZE
    if length < 0 then
        packet.tree:add_proto_expert_info(problems.too_short)
        table.insert(packet.notes, "[too short]")
        return
    end
    if has_payload and packet.bth then
        packet.payload_length = length
        add_derived(packet.tree, fields.payload_length, length)
    end
    add_what_remains(packet, fields.payload, offset, length)
    add_what_remains(packet, fields.padding, offset + length, padding)
    dissect_icrc(packet)
end

-- A trimmed packet keeps its UDP length, and the NACK for it repeats that length (7.5.5.6).
local function dissect_udp_length(packet)
    local carrier = packet.carrier
    local present = carrier.ip.payload_end - carrier.udp_offset
    local is_trim_nack = packet.neth and TRIM_REASONS[packet.neth.nack_reason]
    local reason_unseen = packet.type.headers[2] == "neth" and not packet.neth
    if packet.trimmed or is_trim_nack and carrier.udp_length >= present then
        add_derived(packet.tree, fields.original_length, carrier.udp_length)
    elseif carrier.udp_length ~= present and not reason_unseen then
        packet.tree:add_proto_expert_info(problems.bad_udp_length)
    end
end

local function dissect_route(packet, pinfo)
    local carrier = packet.carrier
    packet.ev = carrier.ip.label * 0x10000 + pinfo.src_port
    add_derived(packet.tree, fields.ev, packet.ev)
    if carrier.outer then
        add_derived(packet.tree, fields.usids, carrier.outer.destination)
    end
    if packet.trimmed then
        add_derived(packet.tree, fields.trimmed, packet.trimmed)
        table.insert(packet.notes, "[trimmed]")
    end
end

---------------------------------------------------------------------------------------------------
-- Links between frames

-- A stream has the PSNs that it has `sent`, and those of them that are `open`: in no SACK yet.
-- A PSN has its copies, in order. Both tables are filled in the first pass over the capture.
local streams, links = {}, {}
local LINKS = { "resend_of", "resent_in", "nacked_in", "acked_in", "nacks", "acks" }

function mrc.init()
    streams, links = {}, {}
end

local function link(from, name, to)
    links[from] = links[from] or {}
    links[from][name] = links[from][name] or {}
    table.insert(links[from][name], to)
end

-- A reply has only the low 16 bits of the responder's QP number.
local function stream_of(packet, sender, receiver, qpn)
    local key = ("%s %s %d %s"):format(tostring(sender), tostring(receiver), qpn % 0x10000,
        packet.type.of_responses and "responses" or "requests")
    streams[key] = streams[key] or { sent = {}, open = {} }
    return streams[key]
end

-- Implementations disagree on the order of the PDC IDs, but one is the reply's own destination.
local function stream_of_reply(packet, pinfo, header)
    local responder = header.spdcid == packet.bth.dqp % 0x10000 and header.dpdcid or header.spdcid
    return stream_of(packet, pinfo.dst, pinfo.src, responder)
end

-- Without the retransmission bit, a known PSN has wrapped or belongs to a new connection, unless
-- the capture has the same packet at another hop.
local function link_data(packet, pinfo)
    local stream, psn = stream_of(packet, pinfo.src, pinfo.dst, packet.bth.dqp), packet.bth.psn
    local copies = packet.bth.rtx == 1 and stream.sent[psn]
    if copies then
        link(pinfo.number, "resend_of", copies[1].frame)
        link(copies[1].frame, "resent_in", pinfo.number)
    elseif stream.open[psn] and stream.open[psn][1].ev == packet.ev then
        copies = stream.open[psn]
    else
        copies = {}
        stream.sent[psn], stream.open[psn] = copies, copies
    end
    table.insert(copies, { frame = pinfo.number, ev = packet.ev })
end

-- The latest copy that took the EV which a reply reflects, or else the latest of all.
local function copy_for(copies, ev)
    for index = #copies, 1, -1 do
        if copies[index].ev == ev then
            return copies[index]
        end
    end
    return copies[#copies]
end

local function link_sack(packet, pinfo)
    local seth = packet.seth
    local stream = stream_of_reply(packet, pinfo, seth)
    local trigger = seth.pr == 0 and (seth.cack_psn + seth.ack_psn_offset) % PSN_MODULUS
    local frames = {}
    for psn, copies in pairs(stream.open) do
        if psn == trigger or seth.received[psn]
            or (seth.cack_psn - psn) % PSN_MODULUS < PSN_MODULUS / 2 then
            stream.open[psn] = nil
            table.insert(frames, copy_for(copies, psn == trigger and seth.entropy).frame)
        end
    end
    table.sort(frames)
    for _, frame in ipairs(frames) do
        link(frame, "acked_in", pinfo.number)
        link(pinfo.number, "acks", frame)
    end
end

local function link_nack(packet, pinfo)
    local neth = packet.neth
    local copies = stream_of_reply(packet, pinfo, neth).sent[neth.nack_psn]
    if copies then
        local frame = copy_for(copies, neth.entropy).frame
        link(frame, "nacked_in", pinfo.number)
        link(pinfo.number, "nacks", frame)
    end
end

local function dissect_links(packet, pinfo)
    local add = packet.meth and link_data or packet.seth and link_sack or packet.neth and link_nack
    if add and not pinfo.visited and not packet.quoted then
        add(packet, pinfo)
    end
    for _, name in ipairs(LINKS) do
        for _, frame in ipairs(links[pinfo.number] and links[pinfo.number][name] or {}) do
            add_derived(packet.tree, fields[name], frame)
        end
    end
end

---------------------------------------------------------------------------------------------------
-- The packet as a whole

local function summarize(packet)
    local words, bth = { packet.type.name }, packet.bth
    local function say(format, ...)
        table.insert(words, format:format(...))
    end
    local function say_name(names, value)
        say("(%s)", names[value] or ("0x%02x"):format(value))
    end

    local endpoint = packet.erth or packet.eeth
    local of_responses = packet.type.of_responses
    if packet.rnr_wait_us then
        say("(wait %g ms)", packet.rnr_wait_us / 1000)
    elseif packet.aeth then
        say_name(SYNDROMES, packet.aeth.syndrome)
    end
    if packet.neth then say_name(NACK_REASONS, packet.neth.nack_reason) end
    if endpoint then say_name(ENDPOINT_OPS, endpoint.op) end
    if bth then say("QP=%d", bth.dqp) end

    if endpoint then
        say("ID=%d", bth.psn % 0x10000)
    elseif packet.peth then
        say("ID=%d", packet.peth.probe_id)
    elseif packet.seth then
        say("%s=%d Bitmap=0x%s", of_responses and "RCACK" or "CACK", packet.seth.cack_psn,
            packet.seth.sack_bitmap:tohex())
    elseif bth then
        say("%s=%d", of_responses and "RPSN" or "PSN", bth.psn)
    end
    if packet.erth and packet.type.is_receipt then
        say("Arrived=0x%08x", packet.erth.port_status_mask)
    end
    if packet.deth then say("From=%d Draw=%d", packet.deth.sqp, packet.deth.draw) end
    if packet.ieth then say("Key=0x%08x", packet.ieth.rkey) end
    if packet.rseth then say("Awaits=%d", packet.rseth.psn) end
    if packet.oeth then say("Offset=%d", packet.oeth.offset) end
    if packet.payload_length then say("Len=%d", packet.payload_length) end
    if bth and bth.a == 1 then say("AR") end
    if bth and bth.rtx == 1 then say("RTX") end
    for _, note in ipairs(packet.notes) do say("%s", note) end
    return table.concat(words, " ")
end

local function dissect(tvb, pinfo, root)
    local carrier, opcode = find_carrier(pinfo), tvb(0, 1):uint()
    local is_extension = opcode >= FIRST_EXTENSION_OPCODE
    local packet = {
        tvb = tvb,
        tree = root:add(mrc, tvb()),
        type = PACKETS[opcode] or UNSUPPORTED,
        carrier = carrier,
        trimmed = find_trim(carrier),
        quoted = pinfo.in_error_pkt,
        notes = {},
    }
    -- As it was sent. A switch, an ICMP error or the capture may have kept less.
    packet.size = tvb:reported_len()
    if packet.trimmed then
        packet.size = carrier.udp_length - UDP_SIZE
    elseif packet.quoted then
        packet.size = carrier.ip.payload_end - carrier.udp_offset - UDP_SIZE
    end

    if is_extension then
        packet.tree:set_text(EXTENSION)
        add_derived(packet.tree, fields.extension, tvb(0, 1))
    end
    if packet.type.of_responses then
        add_derived(packet.tree, fields.response, tvb(0, 1))
    end
    dissect_route(packet, pinfo)
    if packet.type == UNSUPPORTED then
        packet.tree:add_proto_expert_info(problems.bad_opcode)
    end
    dissect_body(packet, dissect_headers(packet))
    dissect_udp_length(packet)
    dissect_links(packet, pinfo)

    local summary = summarize(packet)
    packet.tree:append_text(", " .. summary)
    pinfo.cols.protocol = is_extension and "Soft-MRC RC" or "MRC"
    pinfo.cols.info = summary
end

---------------------------------------------------------------------------------------------------
-- Registration

local udp_ports = DissectorTable.get("udp.port")
local claimed_port, displaced

local function has_our_opcode(tvb)
    return tvb:len() > 0 and tvb(0, 1):uint() >= FIRST_OPCODE
end

-- The source port is entropy, so a match on it means nothing.
function mrc.dissector(tvb, pinfo, root)
    if pinfo.match_uint == pinfo.dst_port and has_our_opcode(tvb) then
        dissect(tvb, pinfo, root)
        return tvb:len()
    end
    return displaced and pinfo.match_uint == claimed_port and displaced:call(tvb, pinfo, root) or 0
end

-- UDP tries the lower port first. With udp.try_heuristic_first, this comes before either.
mrc:register_heuristic("udp", function(tvb, pinfo, root)
    local is_ours = pinfo.dst_port == claimed_port and has_our_opcode(tvb)
    if is_ours then
        dissect(tvb, pinfo, root)
    end
    return is_ours
end)

local function claim(port)
    if displaced then
        udp_ports:add(claimed_port, displaced)
    elseif claimed_port then
        udp_ports:remove(claimed_port, mrc)
    end
    claimed_port, displaced = port, udp_ports:get_dissector(port)
    udp_ports:add(port, mrc)
end

function mrc.prefs_changed()
    if mrc.prefs.port < 1 or mrc.prefs.port > 65535 then
        report_failure(("mrc.port must be 1 to 65535; staying on %d"):format(claimed_port))
    else
        claim(mrc.prefs.port)
    end
end

claim(DEFAULT_PORT)
