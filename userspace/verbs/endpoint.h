// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <optional>

#include "verbs/buffer.h"
#include "verbs/port.h"

namespace mrc::verbs {

struct QueueOptions {
    ibv_qp_cap cap{.max_send_wr = 128, .max_recv_wr = 128, .max_send_sge = 1, .max_recv_sge = 1};
    int cq_entries = 512;
    bool signal_all = false;
    bool with_channel = false;
};

// The defaults are perftest's.
struct PathOptions {
    std::optional<ibv_mtu> mtu;  // by default the port's active MTU
    uint8_t timeout = 14;
    uint8_t retry_count = 7;
    uint32_t first_psn = 0x4d52;  // of both directions
    unsigned int access = IBV_ACCESS_REMOTE_WRITE;
};

struct Address {
    ibv_gid gid;
    uint32_t qp_number;
};

// The arguments of one ibv_modify_qp().
struct Transition {
    ibv_qp_attr attr;
    int mask;
};

Transition to_state(ibv_qp_state state);
Transition to_init(const PathOptions& path = {});
Transition to_rtr(const Port& port, const Address& peer, const PathOptions& path = {});
Transition to_rts(const PathOptions& path = {});

// An RC QP with its two CQs. The port must outlive it.
class Endpoint {
public:
    explicit Endpoint(const Port& port, const QueueOptions& options = {});

    Address address() const { return {port_.source.gid, qp->qp_num}; }

    // Returns 0 or an errno.
    [[nodiscard]] int try_modify(Transition transition) const;
    void modify(const Transition& transition) const;
    // From RESET to RTS.
    void connect(const Address& peer, const PathOptions& path = {}) const;
    // A signalled one.
    void post_write(uint64_t id, ibv_sge source, const RemoteAddress& target) const;

    Channel channel;
    Cq send_cq;
    Cq recv_cq;
    Qp qp;

private:
    const Port& port_;
};

}  // namespace mrc::verbs
