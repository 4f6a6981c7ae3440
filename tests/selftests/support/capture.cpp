// SPDX-License-Identifier: BSD-2-Clause
#include "support/capture.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <optional>

#include "verbs/handles.h"

namespace selftest {
namespace {

using mrc::verbs::check;

constexpr size_t kIpv4Size = 20;
constexpr size_t kIpv6Size = 40;
constexpr size_t kUdpAndBthSize = 20;
constexpr size_t kBodySize = 8;
constexpr unsigned int kFrameSize = 256;
constexpr unsigned int kFrames = 8192;
constexpr unsigned int kBlockSize = 65536;
constexpr size_t kRingSize = size_t{kFrameSize} * kFrames;

int open_socket(const std::string& netdev, const std::string& network_namespace) {
    if (!network_namespace.empty()) {
        const int handle = open(("/run/netns/" + network_namespace).c_str(), O_RDONLY | O_CLOEXEC);
        check(setns(handle, CLONE_NEWNET) ? errno : 0, "cannot enter " + network_namespace);
        close(handle);
    }
    const int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    // A ring copies at once. A queue would share each packet with switches that rewrite it.
    const tpacket_req ring{kBlockSize, kRingSize / kBlockSize, kFrameSize, kFrames};
    const sockaddr_ll link{.sll_family = AF_PACKET,
                           .sll_protocol = htons(ETH_P_ALL),
                           .sll_ifindex = static_cast<int>(if_nametoindex(netdev.c_str()))};
    if ((!netdev.empty() && link.sll_ifindex == 0) ||
        setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof(ring)) ||
        bind(fd, reinterpret_cast<const sockaddr*>(&link), sizeof(link))) {
        check(errno, "cannot capture on " + netdev);
    }
    return fd;
}

std::string address_at(const uint8_t* bytes) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET6, bytes, text.data(), text.size());
}

uint16_t number_at(const uint8_t* bytes) {
    return bytes[0] << 8 | bytes[1];
}

std::optional<Captured> parse_udp(Captured packet, const uint8_t* udp, size_t length) {
    if (number_at(udp + 2) != 4971) {
        return std::nullopt;
    }
    packet.source_port = number_at(udp);
    packet.checksum = number_at(udp + 6);
    packet.length = length;
    packet.udp_length = number_at(udp + 4);
    packet.opcode = udp[8];
    packet.body.assign(udp + kUdpAndBthSize, udp + kUdpAndBthSize + kBodySize);
    return packet;
}

std::optional<Captured> parse(const uint8_t* start, size_t length) {
    const uint8_t* ip = start;
    Captured packet;
    if (ip[0] == 0x45 && ip[9] == IPPROTO_UDP) {
        packet.dscp = ip[1] >> 2;
        packet.hop_limit = ip[8];
        packet.ip_length = number_at(ip + 2) - kIpv4Size;
        return parse_udp(packet, ip + kIpv4Size, length - kIpv4Size);
    }

    const uint8_t next_header = ip[6];
    if (next_header == IPPROTO_IPV6 || next_header == IPPROTO_ROUTING) {
        packet.outer = address_at(ip + 24);
        ip += kIpv6Size;
    }
    if (next_header == IPPROTO_ROUTING) {
        packet.segments_left = ip[3];
        packet.segment = address_at(ip + 8);
        ip += 24;
    }

    const uint8_t* udp = ip + kIpv6Size;
    if (ip[0] >> 4 != 6 || ip[6] != IPPROTO_UDP) {
        return std::nullopt;
    }
    packet.dscp = number_at(ip) >> 6 & 0x3f;
    packet.hop_limit = ip[7];
    packet.label = (ip[1] & 0xf) << 16 | ip[2] << 8 | ip[3];
    packet.ip_length = number_at(ip + 4);
    return parse_udp(packet, udp, length - (udp - start));
}

}  // namespace

// In a thread, which takes its change of namespace with it.
Capture::Capture(const std::string& netdev, Direction direction,
                 const std::string& network_namespace)
    : fd_(std::async(std::launch::async, open_socket, netdev, network_namespace).get()),
      direction_(direction),
      ring_(mmap(nullptr, kRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, 0)) {
    check(ring_ == MAP_FAILED ? errno : 0, "cannot map the capture");
}

Capture::~Capture() {
    munmap(ring_, kRingSize);
    close(fd_);
}

std::vector<Captured> Capture::packets() const {
    std::vector<Captured> found;
    for (;; next_ = (next_ + 1) % kFrames) {
        uint8_t* frame = static_cast<uint8_t*>(ring_) + next_ * kFrameSize;
        auto* header = reinterpret_cast<tpacket_hdr*>(frame);
        const std::atomic_ref status(header->tp_status);
        if ((status & TP_STATUS_USER) == 0) {
            break;
        }
        const auto* link = reinterpret_cast<sockaddr_ll*>(frame + TPACKET_ALIGN(sizeof(*header)));
        const std::optional<Captured> packet = parse(frame + header->tp_net, header->tp_len);
        if (packet && (link->sll_pkttype == PACKET_OUTGOING) == (direction_ == Direction::sent)) {
            found.push_back(*packet);
        }
        status = TP_STATUS_KERNEL;
    }

    tpacket_stats stats{};
    socklen_t size = sizeof(stats);
    getsockopt(fd_, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
    check(stats.tp_drops > 0 ? ENOBUFS : 0, "the capture has missed packets");
    return found;
}

std::vector<Captured> Capture::writes() const {
    std::vector<Captured> found = packets();
    std::erase_if(found, [](const Captured& packet) { return !packet.is_write(); });
    return found;
}

}  // namespace selftest
