// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "mrcctl/config.h"

// Probes the EVs to some peers, and counts what becomes of the probes on their way there.
namespace mrc::ctl {

struct SurveyOptions {
    std::vector<control::Address> peers;  // if empty, each host that has a prefix
    std::optional<std::string> device;
    std::optional<control::Address> source;
    std::optional<uint64_t> profile;
    uint64_t spread = 0;
    uint32_t seed = 0;
    std::optional<uint64_t> count;
    bool until_one_arrives = false;
    control::EndpointBatch batch;  // without requests
};

struct ProbedEv {
    uint64_t lost() const { return sent - arrived; }
    double loss() const { return sent ? static_cast<double>(lost()) / sent : 1; }
    std::string_view status() const { return !arrived ? "dead" : lost() ? "lossy" : "alive"; }

    std::string name;
    std::string wire;
    control::EndpointRequest request;
    bool denied = false;
    bool port_active = true;

    uint64_t sent = 0;
    uint64_t arrived = 0;
    uint64_t unknown = 0;  // of the lost, those for which the peer gave no receipt
    uint64_t tries = 0;    // until the first arrived
    std::vector<uint64_t> rtts_ns;
    std::optional<uint8_t> answer_port;
};

struct ProbedPeer {
    std::string device;
    control::Address local{};
    control::Address remote{};
    uint64_t profile = 0;
    std::vector<ProbedEv> evs;
};

std::vector<ProbedPeer> survey(control::Client& client, const SurveyOptions& options);

}  // namespace mrc::ctl
