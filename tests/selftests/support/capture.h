// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace selftest {

// An MRC packet, as it was on the wire.
struct Captured {
    bool is_write() const { return opcode >= 0xc6 && opcode <= 0xcb; }
    uint32_t entropy() const { return label << 16 | source_port; }

    // These three are empty or zero where there is no outer header, or no SRH.
    std::string outer;
    std::string segment;
    uint8_t segments_left = 0;

    uint8_t dscp = 0;
    uint8_t hop_limit = 0;
    uint32_t label = 0;
    uint16_t source_port = 0;
    uint16_t checksum = 0;
    // From the UDP header on: the bytes that there were, and what the IP and UDP headers say.
    size_t length = 0;
    size_t ip_length = 0;
    size_t udp_length = 0;
    uint8_t opcode = 0;
    std::vector<uint8_t> body;  // the first bytes after the BTH
};

// Records the MRC packets that pass a netdev in one direction.
class Capture {
public:
    enum class Direction { sent, received };

    // An empty netdev stands for all, and an empty namespace for ours.
    explicit Capture(const std::string& netdev, Direction direction = Direction::sent,
                     const std::string& network_namespace = "");
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture();

    // Those since the last call of either. They throw if the capture has missed any.
    std::vector<Captured> packets() const;
    std::vector<Captured> writes() const;

private:
    int fd_;
    Direction direction_;
    void* ring_;
    mutable size_t next_ = 0;
};

}  // namespace selftest
