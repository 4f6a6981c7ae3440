// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <map>

#include "control/profiles.h"

// Queue pairs, their paths and endpoint operations, as in Documentation/netlink/specs/mrc.yaml.
namespace mrc::control {

// As in a GID: IPv4 is mapped.
using Address = std::array<uint8_t, 16>;

struct Prefix {
    auto operator<=>(const Prefix&) const = default;  // NOLINT(modernize-use-nullptr)

    Address address{};
    uint8_t length = 0;  // of an IPv4 prefix, in its mapped form
};

// To the id of an EV profile.
using PrefixTable = std::map<Prefix, uint64_t>;

struct Qp {
    uint32_t qpn = 0;
    uint8_t state = 0;  // an ibv_qp_state

    bool connected = false;  // from RTR on; if not, the rest is zero
    uint32_t peer_qpn = 0;
    Address local{};
    Address remote{};
    uint64_t ev_profile = 0;
    uint64_t cc_profile = 0;
    uint32_t peer_ports = 0;  // bit N for port N
    bool verifies_evs = false;

    bool sending = false;  // from RTS on; if not, the rest is zero
    uint32_t ev_count = 0;
    uint32_t window = 0;
    uint32_t inflight = 0;
    uint64_t srtt_ns = 0;
    uint64_t base_rtt_ns = 0;
    uint64_t packets = 0;
    uint64_t resends = 0;
};

struct Path : EvSlot {
    bool has_value = false;  // the paths of an auto profile are its ports
    uint64_t packets = 0;
    uint32_t marks = 0;
    uint32_t losses = 0;
};

// What the QPs with the same addresses and EV profile share.
struct Peer {
    Address local{};
    Address remote{};
    uint64_t ev_profile = 0;
    uint32_t qp_count = 0;
    uint32_t peer_ports = 0;  // bit N for port N
    uint32_t ev_count = 0;
    uint32_t bad_evs = 0;
    uint32_t unverified_evs = 0;
    uint64_t packets = 0;
    uint64_t losses = 0;
    uint64_t resends = 0;
};

// An EV as one peer has it.
struct PeerPath : EvSlot {
    bool has_value = false;
    uint64_t profile = 0;
    Address remote{};
};

struct BadPath : PeerPath {
    uint64_t age_ms = 0;  // 0 while a QP has it so
};

// One that a device has in the caller's network namespace.
struct LocalAddress {
    Address address{};
    uint32_t ifindex = 0;
    uint32_t mtu = 0;
    bool usable = false;
};

struct RouteAnswer {
    uint32_t ifindex = 0;
    uint32_t mtu = 0;
};

enum class EndpointKind : uint8_t { port_status, ev_probe };

struct EndpointRequest {
    Address local{};
    Address remote{};
    FormatMode mode = FormatMode::udp;
    Ev ev;                              // as on the wire
    std::optional<uint32_t> port_mask;  // for a port status: bit N for port N
};

struct EndpointBatch {
    EndpointKind kind = EndpointKind::ev_probe;
    uint8_t dscp = 0;
    uint32_t timeout_us = 0;
    std::vector<EndpointRequest> requests;  // 1 to MRC_MAX_ENDPOINT_REQUESTS
    std::optional<uint32_t> rate;           // per second
};

struct EndpointAnswer {
    uint32_t index = 0;  // of its request
    uint8_t port = 0;
    uint64_t rtt_ns = 0;
    std::optional<uint32_t> service_ns;  // already taken off the RTT
};

// What became of a probe. If it has neither an answer nor a receipt, either way may have failed.
struct ProbeFate {
    bool arrived = false;
    bool known = false;
    std::optional<EndpointAnswer> answer;
};

}  // namespace mrc::control
