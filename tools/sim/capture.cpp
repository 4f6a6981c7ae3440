// SPDX-License-Identifier: BSD-2-Clause

#include "capture.h"

#include <zlib.h>

#include <ostream>

#include "flow.h"

namespace mrc::sim {
namespace {

constexpr uint32_t pcap_magic_for_ns = 0xa1b23c4d;
constexpr uint32_t pcap_raw_ip = 101;
constexpr uint32_t mrc_udp_port = 4971;
// The models have no wire format, so their packets end after a UDP header.
constexpr uint32_t discard_udp_port = 9;
constexpr uint32_t udp_end = ip_header + MRC_UDP_SIZE;

using WireBytes = std::array<uint8_t, udp_end + sizeof(Packet::headers) + MRC_ICRC_SIZE>;

void put_big_endian(WireBytes& bytes, size_t offset, size_t size, uint32_t value) {
    for (size_t i = size; i-- > 0; value >>= 8) {
        bytes[offset + i] = value;
    }
}

// The driver's defaults, which the dissector expects.
uint32_t dscp_of(const Packet& packet) {
    if (packet.trim != Trim::whole) {
        return packet.trim == Trim::on_last_hop ? 50 : 49;
    }
    return packet.reply ? 48 : 0;
}

// fd00:PLANE::HOST, with a last group of 1.
void put_address(WireBytes& bytes, size_t offset, uint32_t plane, uint32_t host) {
    put_big_endian(bytes, offset, 4, 0xfd000000 | plane);
    put_big_endian(bytes, offset + 10, 4, host);
    put_big_endian(bytes, offset + 14, 2, 1);
}

// Spec 6.2.2.1: it starts with eight bytes of ones, and takes what may change on the way as ones.
uint32_t invariant_crc(WireBytes bytes, size_t length) {
    constexpr std::array<uint8_t, 8> route_header{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    put_big_endian(bytes, 0, 4, 0x6fffffff);
    bytes[7] = bytes[udp_end - 2] = bytes[udp_end - 1] = bytes[udp_end + 4] = 0xff;
    return crc32(crc32(0, route_header.data(), route_header.size()), bytes.data(), length);
}

template <typename Number>
void write_native(std::ostream& out, std::initializer_list<Number> numbers) {
    out.write(reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(Number));
}

}  // namespace

Capture::Capture(std::ostream& out, uint32_t framing) : out_(out), framing_(framing) {
    write_native(out, {pcap_magic_for_ns});
    write_native<uint16_t>(out, {2, 4});
    write_native<uint32_t>(out, {0, 0, sizeof(WireBytes), pcap_raw_ip});
}

void Capture::record(const Packet& packet, Time time) {
    const bool is_mrc = packet.qp != nullptr && packet.qp->has_wire_format();
    const uint32_t length = std::max(packet.size - framing_, udp_end);
    const uint32_t ecn = packet.marked ? 3 : packet.reply ? 0 : 2;
    WireBytes bytes{};
    // The entropy is the flow label above the source port.
    put_big_endian(bytes, 0, 4, 6 << 28 | dscp_of(packet) << 22 | ecn << 20 | packet.entropy >> 16);
    put_big_endian(bytes, 4, 2, length - ip_header);
    bytes[6] = 17;
    bytes[7] = 64;
    put_address(bytes, 8, packet.plane, packet.source);
    put_address(bytes, 24, packet.plane, packet.destination);
    put_big_endian(bytes, ip_header, 2, packet.entropy);
    put_big_endian(bytes, ip_header + 2, 2, is_mrc ? mrc_udp_port : discard_udp_port);
    put_big_endian(bytes, ip_header + 4, 2, is_mrc ? packet.udp_length : length - ip_header);
    std::copy(packet.headers.begin(), packet.headers.end(), &bytes[udp_end]);

    uint32_t kept = std::min<uint32_t>(length, udp_end + (is_mrc ? packet.headers.size() : 0));
    if (is_mrc && packet.trim == Trim::whole && length <= bytes.size()) {
        kept = length;
        const uint32_t crc = invariant_crc(bytes, length - MRC_ICRC_SIZE);
        put_big_endian(bytes, length - MRC_ICRC_SIZE, MRC_ICRC_SIZE, __builtin_bswap32(crc));
    }
    write_native(out_, {static_cast<uint32_t>(time / second),
                        static_cast<uint32_t>(time % second / ns), kept, length});
    out_.write(reinterpret_cast<const char*>(bytes.data()), kept);
}

}  // namespace mrc::sim
