// SPDX-License-Identifier: BSD-2-Clause
//
// Any bytes into the parsers of the IP, UDP and transport headers.

#include <algorithm>
#include <span>

#include "support.h"

namespace mrc::test {
namespace {

// No more than a parser may read, so that the sanitizer sees it overreach.
std::vector<u8> first(std::span<const u8> bytes, size_t most) {
    return {bytes.data(), bytes.data() + std::min(bytes.size(), most)};
}

// The control packets of the response stream differ from MRC's only in their opcode.
void compare_with_twin(const mrc_packet& packet, std::vector<u8> headers, size_t length) {
    headers[0] &= ~MRC_OP_EXTENSION_BIT;
    mrc_packet twin;
    require(mrc_wire_parse(&twin, headers.data(), length) == MRC_PARSED, "its twin is parsed too");
    twin.opcode = packet.opcode;
    require(built(twin) == built(packet), "its twin has the same fields");
}

void check_data(const mrc_packet& packet) {
    require(mrc_wire_headers(&packet) <= MRC_MAX_DATA_HEADERS, "data headers fit their room");
    const mrc_data again = through_the_wire(packet).data;
    require(!mrc_opcode_carries(packet.opcode, MRC_HEADER_OETH) ||
                (again.offset == packet.data.offset && again.length == packet.data.length),
            "an OETH is built as it was parsed");
    require(
        !mrc_opcode_carries(packet.opcode, MRC_HEADER_RSETH) ||
            (again.response_psn == packet.data.response_psn && again.response_psn <= MRC_PSN_MASK),
        "an RSETH is built as it was parsed");
    require(!mrc_opcode_carries(packet.opcode, MRC_HEADER_IETH) || again.rkey == packet.data.rkey,
            "an IETH is built as it was parsed");
}

void parse_transport(std::span<const u8> bytes) {
    const std::vector<u8> headers = first(bytes, MRC_MAX_HEADERS);
    mrc_packet packet;
    mrc_wire_parse_trimmed(&packet, headers.data(), bytes.size());
    if (mrc_wire_parse(&packet, headers.data(), bytes.size()) != MRC_PARSED) {
        return;
    }
    require(mrc_wire_udp_length(&packet) - MRC_UDP_SIZE <= bytes.size(),
            "the payload lies within the packet");
    require(built(through_the_wire(packet)) == built(packet), "parsing undoes building");
    if (mrc_opcode_kind(packet.opcode) == MRC_PACKET_DATA) {
        check_data(packet);
    } else if (mrc_opcode_kind(packet.opcode) == MRC_PACKET_DATAGRAM) {
        require(std::equal(&headers[MRC_BTH_SIZE], &headers[MRC_BTH_SIZE] + MRC_DETH_SIZE,
                           built(packet).data() + MRC_BTH_SIZE),
                "a DETH is built as it came");
    } else if (mrc_opcode_has(packet.opcode, MRC_OPCODE_RESPONSE_STREAM)) {
        compare_with_twin(packet, headers, bytes.size());
    }
}

void parse_frame(std::span<const u8> bytes) {
    mrc_frame frame;
    if (!mrc_frame_parse(&frame, first(bytes, MRC_MAX_FRAME).data(), bytes.size())) {
        return;
    }
    require(frame.length >= MRC_UDP_SIZE && size_t{frame.udp_offset} + frame.length <= bytes.size(),
            "the datagram lies within the packet");
    if (frame.length >= MRC_UDP_SIZE + MRC_BTH_SIZE) {
        std::vector<u8> prefix(MRC_MAX_ICRC_PREFIX);
        mrc_frame_icrc_prefix(&frame, bytes.data(), prefix.data());
    }
    parse_transport(bytes.subspan(frame.udp_offset + MRC_UDP_SIZE, frame.length - MRC_UDP_SIZE));
}

}  // namespace
}  // namespace mrc::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::test::parse_frame({data, size});
    mrc::test::parse_transport({data, size});
    return 0;
}
