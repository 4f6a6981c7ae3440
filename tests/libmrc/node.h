// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <mrc_ctl.h>

#include <optional>

#include "verbs/buffer.h"

// Ends of a connection through libmrc, for the tests and the benchmark. All throws on failure.
namespace selftest {

using namespace mrc::verbs;

// The arguments of one mrc_modify_qp().
struct Step {
    ibv_qp_attr verbs{};
    int verbs_mask = 0;
    mrc_qp_attr attr{};
    int mask = 0;

    Step with(const mrc_qp_attr& mrc_attr, int mrc_mask) const {
        return {verbs, verbs_mask, mrc_attr, mrc_mask};
    }
};

inline Step step_to(ibv_qp_state state) {
    return {{.qp_state = state}, IBV_QP_STATE};
}

struct NodeOptions {
    size_t bytes = size_t{256} * 1024;
    int access = Buffer::kWritable;
    ibv_qp_cap cap{.max_send_wr = 128, .max_recv_wr = 128, .max_send_sge = 1, .max_recv_sge = 1};
    int cq_entries = 512;
    mrc_context_attr versions{};
};

// An open device with a buffer, and an MRC context with a channel, two CQs and a QP in RESET.
struct Node {
    explicit Node(const std::string& device, const NodeOptions& options = {});

    mrc_qp_init_attr qp_init_attr();
    uint32_t qpn() const;

    // Returns 0 or an errno.
    [[nodiscard]] int try_modify(Step step) const;
    void modify(const Step& step) const;
    // With nothing but what is required.
    Step step_to_rtr(const Node& peer) const;
    // Everything that mrc_query_qp() reports.
    Step query() const;
    ibv_qp_state state() const { return query().verbs.qp_state; }

    // A signalled write to the same range of the peer's buffer. The request points to `sge`.
    ibv_send_wr request(const Node& peer, size_t offset, size_t length, ibv_sge& sge) const;
    void post_write(const Node& peer, size_t offset, size_t length,
                    std::optional<uint32_t> immediate = {}) const;
    void post_receives(size_t count) const;

    const NodeOptions options;
    Port port;
    Buffer buffer;
    // It destroys whatever is left in it.
    std::unique_ptr<mrc_context, Releaser<mrc_destroy_context>> context;
    mrc_comp_channel* channel = nullptr;
    mrc_cq* send_cq = nullptr;
    mrc_cq* recv_cq = nullptr;
    mrc_qp* qp = nullptr;
};

// The MRC attributes that both ends set on the way to RTS.
struct Choices {
    mrc_qp_attr attr{};
    int init_mask = 0;
    int rtr_mask = 0;
    int rts_mask = 0;
};

void connect(const Node& node, const Node& peer, const Choices& choices = {});

}  // namespace selftest
