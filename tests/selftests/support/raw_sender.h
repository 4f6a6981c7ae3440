// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "core/completion_queue.h"
#include "core/queue_pair.h"
#include "support/connection.h"
#include "support/seeds.h"

namespace selftest {

// A QP whose rings a case can reach, which writes from side A's buffer to side B.
struct RawSender {
    explicit RawSender(Connection& connection, mrc_qp_kind kind = MRC_QP_KIND_RC)
        : connection(connection),
          device(connection.a.port.context->cmd_fd),
          cq(device, {.entries = 64}),
          qp(device, {.type = IBV_QPT_RC,
                      .pd = connection.a.port.pd->handle,
                      .send_cq = cq.handle(),
                      .recv_cq = cq.handle(),
                      .cap = {.max_send_wr = 16, .max_recv_wr = 16, .max_send_sge = 2},
                      .kind = kind}) {}

    void modify(const Transition& step, const mrc_uapi_qp_attr* mrc_attr = nullptr) {
        qp.modify(step.attr, step.mask, mrc_attr);
    }

    void connect(const mrc_uapi_qp_attr* mrc_attr = nullptr) {
        const Port& port = connection.a.port;
        modify(to_init(), mrc_attr);
        modify(to_rtr(port, connection.b.endpoint.address()));
        modify(to_rts());
        connection.b.endpoint.connect({port.source.gid, qp.number()});
    }

    int try_post(size_t length) { return try_post(Write{.length = length}); }

    int try_post(const Write& write) {
        ibv_sge sge{};
        ibv_send_wr request = connection.request(write, sge);
        ibv_send_wr* refused = nullptr;
        return qp.sends().post(&request, &refused);
    }

    // Behind the back of the ring code.
    void publish(uint32_t index) {
        qp.sends().ring().set_user_index(index);
        mrc::Command doorbell(UVERBS_OBJECT_QP, MRC_METHOD_QP_DOORBELL);
        doorbell.handle(MRC_ATTR_QP_DOORBELL_HANDLE, qp.handle());
        doorbell.run(device.fd(), "ring the doorbell");
    }

    ibv_wc_status await_status() {
        ibv_wc completion{};
        await("a completion", [&] { return cq.completions().poll(1, &completion) == 1; });
        return completion.status;
    }

    bool has_failed() const { return qp.query(IBV_QP_STATE).qp_state == IBV_QPS_ERR; }

    Connection& connection;
    mrc::Device device;
    mrc::CompletionQueue cq;
    mrc::QueuePair qp;
};

inline void scribble(const mrc::Ring& ring, Dice& dice) {
    auto* words = reinterpret_cast<volatile uint32_t*>(&ring.header());
    const size_t bytes = sizeof(mrc_ring_header) + size_t{ring.entries()} * ring.stride();
    words[dice.below(bytes / sizeof(uint32_t))] = dice.one_in(2) ? dice.below(4) : dice.extreme();
}

}  // namespace selftest
