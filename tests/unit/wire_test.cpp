// SPDX-License-Identifier: BSD-2-Clause
//
// vectors.json was computed from the specification's tables, not captured from hardware.

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "crc_fold.h"
#include "support/host.h"

namespace mrc::test {
namespace {

using Bytes = std::vector<u8>;
using Json = nlohmann::json;

const Json& vectors() {
    static const Json all = Json::parse(std::ifstream(VECTORS));
    return all;
}

Bytes from_hex(const std::string& hex) {
    Bytes bytes;
    for (size_t i = 0; i < hex.size(); i += 2) {
        bytes.push_back(std::stoul(hex.substr(i, 2), nullptr, 16));
    }
    return bytes;
}

std::string address(const u8* bytes) {
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(AF_INET6, bytes, text, sizeof(text));
}

std::string hex64(u64 value) {
    char text[19];
    snprintf(text, sizeof(text), "0x%016lx", value);
    return text;
}

struct Parsed {
    // The copy is exactly as long as the packet, so that the sanitizer sees any overread.
    Parsed(const Json& vector, size_t length) : trimmed(vector["fields"].contains("trimmed")) {
        const Bytes whole = from_hex(vector["hex"]);
        bytes.assign(whole.begin(), whole.begin() + std::min(length, whole.size()));
        framed = mrc_frame_parse(&frame, bytes.data(), bytes.size());
        if (framed) {
            result = (trimmed ? mrc_wire_parse_trimmed : mrc_wire_parse)(
                &packet, bytes.data() + frame.udp_offset + MRC_UDP_SIZE,
                frame.length - MRC_UDP_SIZE);
        }
    }

    Bytes bytes;
    bool trimmed;
    bool framed;
    mrc_frame frame{};
    mrc_packet packet{};
    mrc_parse_result result = MRC_PARSE_TRUNCATED;
};

Json ip_fields(const mrc_ip& ip) {
    return {{"dscp", ip.traffic_class >> 2}, {"ecn", ip.traffic_class & 3},
            {"flow_label", ip.flow_label},   {"hop_limit", ip.hop_limit},
            {"src", address(ip.source)},     {"dst", address(ip.destination)}};
}

// Every header that the packet could have, under the names that the vectors use.
Json fields_of(const mrc_frame& frame, const mrc_packet& packet) {
    const mrc_sack& sack = packet.sack;
    Json all = {
        {"outer", ip_fields(frame.outer)},
        {"ipv6", ip_fields(frame.ip)},
        {"srh", {{"segments_left", frame.segments_left}, {"segment", address(frame.segment)}}},
        {"udp",
         {{"sport", frame.source_port},
          {"dport", frame.destination_port},
          {"length", frame.udp_length},
          {"checksum", frame.checksum}}},
        {"bth",
         {{"opcode", packet.opcode},
          {"se", +packet.solicited},
          {"pad", mrc_wire_padding(packet.payload_length)},
          {"pkey", packet.pkey},
          {"dqp", packet.dest_qpn},
          {"a", +packet.ack_request},
          {"rtx", +packet.resent},
          {"psn", packet.psn}}},
        {"meth", {{"rqmsn", packet.data.rqmsn}, {"msn", packet.data.msn}}},
        {"reth",
         {{"va", hex64(packet.data.va)},
          {"rkey", packet.data.rkey},
          {"dmalen", packet.data.length}}},
        {"immdt", {{"value", packet.data.immediate}}},
        {"aeth", {{"syndrome", packet.ack.syndrome}, {"msn", packet.ack.msn}}},
        {"neth",
         {{"nack_reason", packet.nack.reason},
          {"entropy", packet.nack.entropy},
          {"nack_psn", packet.nack.psn}}},
        {"peth", {{"probe_id", packet.probe_id}}},
        {"erth", {{"op", packet.endpoint.op}, {"port_status_mask", packet.endpoint.port_mask}}},
        {"eeth", {{"op", packet.endpoint.op}}},
    };
    if (packet.opcode == MRC_OP_SACK) {
        all["seth"] = {{"m", sack.mark},
                       {"pr", +sack.probe_reply},
                       {"ack_psn_offset", sack.trigger_offset},
                       {"entropy", sack.entropy},
                       {"cack_psn", sack.cack_psn},
                       {"mpr", sack.mpr},
                       {"sack_offset", sack.bitmap_offset},
                       {"sack_bitmap", hex64(sack.bitmap)}};
        all["cc_state"] = {{"ooo_count", sack.ooo_count},
                           {"restore_cwnd", +sack.restore_window},
                           {"rcv_cwnd_pen", sack.penalty},
                           {"rcvd_bytes", sack.rcvd_bytes}};
    }
    for (const char* header : {"tseth", "cc_state", "neth", "peth", "erth", "eeth"}) {
        all[header]["tx_timestamp"] = packet.timestamp.value;
    }
    for (const char* header : {"seth", "neth", "peth"}) {
        all[header]["spdcid"] = packet.requester_id;
        all[header]["dpdcid"] = packet.responder_id;
    }
    return all;
}

Bytes rebuild(mrc_frame frame, const mrc_packet& packet, const Bytes& payload) {
    const size_t bth = mrc_frame_size(&frame);
    Bytes bytes(bth - MRC_UDP_SIZE + mrc_wire_udp_length(&packet));
    mrc_frame_build(&frame, bytes.data());
    mrc_wire_build(&packet, &bytes[bth]);
    std::copy(payload.begin(), payload.end(), &bytes[bth + mrc_wire_headers(&packet)]);

    u8 prefix[MRC_MAX_ICRC_PREFIX];
    const size_t end = bytes.size() - MRC_ICRC_SIZE;
    uLong crc = crc32(~MRC_ICRC_SEED, prefix, mrc_frame_icrc_prefix(&frame, bytes.data(), prefix));
    crc = crc32(crc, &bytes[bth + MRC_BTH_SIZE], end - bth - MRC_BTH_SIZE);
    for (size_t i = 0; i < MRC_ICRC_SIZE; i++) {
        bytes[end + i] = crc >> 8 * i;
    }
    return bytes;
}

TEST(Wire, vectors_parse_to_their_fields) {
    ASSERT_EQ(vectors().size(), 19U);
    for (const Json& vector : vectors()) {
        SCOPED_TRACE(vector["name"].get<std::string>());
        const Parsed parsed(vector, SIZE_MAX);
        ASSERT_EQ(parsed.result, MRC_PARSED);
        EXPECT_EQ(parsed.packet.payload_length * 2, vector["fields"].value("payload", "").size());

        const Json ours = fields_of(parsed.frame, parsed.packet);
        for (const auto& [header, expected] : vector["fields"].items()) {
            if (!expected.is_object()) {
                continue;
            }
            for (const auto& [name, value] : ours.at(header).items()) {
                EXPECT_EQ(value, expected.at(name)) << header << "." << name;
            }
        }
    }
}

TEST(Wire, vectors_rebuild_exactly) {
    for (const Json& vector : vectors()) {
        const Parsed parsed(vector, SIZE_MAX);
        Bytes bytes =
            rebuild(parsed.frame, parsed.packet, from_hex(vector["fields"].value("payload", "")));
        if (parsed.trimmed) {
            bytes.resize(parsed.bytes.size());
        }
        EXPECT_EQ(bytes, parsed.bytes) << vector["name"];
    }
}

TEST(Wire, no_cut_packet_passes_for_whole) {
    for (const Json& vector : vectors()) {
        const Parsed whole(vector, SIZE_MAX);
        for (size_t length = 0; length < whole.bytes.size() && !whole.trimmed; length++) {
            const Parsed cut(vector, length);
            EXPECT_TRUE(cut.result != MRC_PARSED ||
                        (cut.frame.length < cut.frame.udp_length &&
                         cut.packet.payload_length < whole.packet.payload_length))
                << vector["name"] << " cut to " << length;
        }
    }
}

TEST(Wire, headers_may_lie_at_any_address) {
    for (u32 opcode = 0; opcode <= UINT8_MAX; opcode++) {
        for (const u8 framing : {MRC_FRAME_IPV6, MRC_FRAME_IPV4, MRC_FRAME_SRV6_SRH}) {
            const mrc_packet sent{.psn = 0x123456, .opcode = static_cast<u8>(opcode)};
            mrc_frame frame{.framing = framing,
                            .length = static_cast<u16>(mrc_wire_udp_length(&sent))};
            const u32 bth = mrc_frame_size(&frame);
            const u32 length = bth - MRC_UDP_SIZE + frame.length;
            Bytes buffer(1 + length);
            u8* const odd = &buffer[1];
            mrc_frame_build(&frame, odd);
            mrc_wire_build(&sent, odd + bth);

            mrc_packet parsed;
            ASSERT_TRUE(mrc_frame_parse(&frame, odd, length));
            ASSERT_EQ(mrc_wire_parse(&parsed, odd + bth, length - bth), MRC_PARSED);
            EXPECT_EQ(parsed.psn, sent.psn);
            EXPECT_EQ(mrc_wire_peek_opcode(odd + bth), opcode);
            Bytes prefix(1 + MRC_MAX_ICRC_PREFIX);
            mrc_frame_icrc_prefix(&frame, odd, &prefix[1]);
        }
    }
}

TEST(Wire, peeked_qpn_leaves_out_the_bits_that_switches_change) {
    const u8 bth[MRC_BTH_SIZE] = {MRC_OP_ACK, 0, 0xff, 0xff, 0xc0, 0x12, 0x34, 0x56};
    EXPECT_EQ(mrc_wire_peek_qpn(bth), 0x123456U);
}

TEST(Opcodes, each_row_is_ours_and_fits_the_buffers) {
    for (u32 opcode = 0; opcode <= UINT8_MAX; opcode++) {
        const mrc_packet packet{.opcode = static_cast<u8>(opcode), .timestamp = {.present = true}};
        const u32 size = mrc_wire_headers(&packet);
        if (mrc_opcode_kind(opcode) == MRC_PACKET_UNSUPPORTED) {
            EXPECT_EQ(size, MRC_BTH_SIZE);
            continue;
        }
        SCOPED_TRACE(opcode);
        EXPECT_TRUE(mrc_opcode_is_ours(opcode));
        EXPECT_LE(size, mrc_opcode_has(opcode, MRC_OPCODE_PAYLOAD) ? MRC_MAX_DATA_HEADERS
                                                                   : MRC_MAX_HEADERS);
    }
}

TEST(Opcodes, each_row_gives_the_size_of_its_headers) {
    for (const mrc_opcode_info& row : mrc_opcodes) {
        EXPECT_EQ(row.extension_size,
                  MRC_SIZE_IN(row.headers, METH) + MRC_SIZE_IN(row.headers, RETH) +
                      MRC_SIZE_IN(row.headers, OETH) + MRC_SIZE_IN(row.headers, RSETH) +
                      MRC_SIZE_IN(row.headers, IMMDT) + MRC_SIZE_IN(row.headers, AETH) +
                      MRC_SIZE_IN(row.headers, SETH) + MRC_SIZE_IN(row.headers, NETH) +
                      MRC_SIZE_IN(row.headers, PETH) + MRC_SIZE_IN(row.headers, ERTH) +
                      MRC_SIZE_IN(row.headers, EETH) + MRC_SIZE_IN(row.headers, IETH) +
                      MRC_SIZE_IN(row.headers, DETH));
    }
}

TEST(Opcodes, an_operation_has_one_for_each_place_in_a_message) {
    for (const mrc_operation operation : {MRC_WRITE, MRC_WRITE_IMM}) {
        for (const bool first : {false, true}) {
            for (const bool last : {false, true}) {
                const u8 opcode = mrc_opcode_for(operation, first, last);
                EXPECT_EQ(mrc_opcode_kind(opcode), MRC_PACKET_DATA);
                EXPECT_EQ(mrc_opcode_has(opcode, MRC_OPCODE_FIRST), first);
                EXPECT_EQ(mrc_opcode_has(opcode, MRC_OPCODE_LAST), last);
                EXPECT_EQ(mrc_opcode_has(opcode, MRC_OPCODE_STASHED),
                          last && operation == MRC_WRITE_IMM);
            }
        }
    }
}

TEST(Wire, icrc_ignores_what_the_network_changes) {
    for (const mrc_framing framing : {MRC_FRAME_IPV6, MRC_FRAME_IPV4}) {
        Parsed parsed(vectors()[0], SIZE_MAX);
        const auto icrc = [&] {
            const Bytes bytes = rebuild(parsed.frame, parsed.packet, {});
            return Bytes(bytes.end() - MRC_ICRC_SIZE, bytes.end());
        };
        parsed.frame.framing = framing;
        const Bytes before = icrc();

        parsed.frame.ip.traffic_class ^= 0xff;
        parsed.frame.ip.flow_label ^= 0xfffff;
        parsed.frame.ip.hop_limit--;
        parsed.frame.checksum++;
        EXPECT_EQ(icrc(), before);
        parsed.frame.source_port++;
        EXPECT_NE(icrc(), before);
    }
}

TEST(Wire, reply_timestamp_adds_echoes_or_reports_service_time) {
    const mrc_timestamp stamp{0xfffe, true, false};
    const mrc_timestamp opaque{0xfffe, true, true};
    const mrc_timestamp none{};
    EXPECT_EQ(mrc_wire_reply_timestamp(&stamp, 640), 3);
    EXPECT_EQ(mrc_wire_reply_timestamp(&opaque, 640), 0xfffe);
    EXPECT_EQ(mrc_wire_reply_timestamp(&none, 640), 5);
    EXPECT_EQ(mrc_wire_reply_timestamp(&none, second), 0xffff);
}

TEST(Icrc, folding_agrees_with_zlib_at_every_length_and_alignment) {
    std::vector<u8> bytes(4300);
    u32 state = 1;
    for (u8& byte : bytes) {
        state = state * 1664525 + 1013904223;
        byte = state >> 24;
    }
    for (u32 length = MRC_MIN_FOLD; length <= 4200; length++) {
        const u8* start = bytes.data() + length % 11;
        const u32 before = length * 0x9e3779b9;
        u8 rest[MRC_MIN_FOLD];
        const u32 left = mrc_crc_fold(before, start, length, rest);
        // zlib inverts its register on the way in and on the way out.
        ASSERT_EQ(crc32(~0U, rest, left), crc32(~before, start, length)) << length;
    }
}

}  // namespace
}  // namespace mrc::test
