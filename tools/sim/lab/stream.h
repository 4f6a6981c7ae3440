// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "scenario.h"
#include "verbs/endpoint.h"

namespace mrc::sim::lab {

// A host's open device, and the bytes from which all its messages are taken.
struct Host {
    Host(const std::string& device, const std::string& address, uint64_t message, uint64_t seed);

    verbs::Port port;
    verbs::Buffer pattern;
};

// Both ends of one QP of the real driver. Each message has other bytes than the last one in its
// place, and they are compared when it completes.
class Stream {
public:
    struct Share {
        uint64_t bytes_per_step;
        uint32_t steps;
    };

    Stream(const Workload& workload, const Host& from, const Host& to, Share share,
           const verbs::PathOptions& path);
    // Of the memory that the receiver registers.
    static uint64_t room(const Workload& workload, Share share);

    void release_step();
    // Takes the completions and posts what may follow. Returns the bytes that have arrived, and
    // throws if one of them is wrong.
    uint64_t advance();

    // Readable when advance() has work.
    int descriptor() const { return requester().channel->fd; }
    uint32_t sending_qpn() const { return sender_.qp->qp_num; }
    uint64_t steps_arrived() const { return completed_ / messages_per_step_; }
    bool is_busy() const { return !failed_ && completed_ < posted_; }
    bool has_failed() const { return failed_; }
    bool has_ended() const { return failed_ || steps_arrived() == share_.steps; }

private:
    const verbs::Endpoint& requester() const {
        return workload_.operation == Operation::read ? receiver_ : sender_;
    }
    uint32_t length_of(uint64_t message) const;
    size_t source_of(uint64_t message) const;
    size_t target_of(uint64_t message) const { return message % slots_ * length_of(0); }
    void post_allowed();
    void post(uint64_t message);
    uint32_t check(uint64_t message) const;

    const Workload& workload_;
    const Host& from_;
    const Share share_;
    const uint64_t messages_per_step_;
    const uint32_t slots_;
    const verbs::Buffer target_;
    const verbs::Endpoint sender_;
    const verbs::Endpoint receiver_;
    uint64_t released_ = 0;
    uint64_t posted_ = 0;
    uint64_t completed_ = 0;
    bool failed_ = false;
};

}  // namespace mrc::sim::lab
