// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/cq.h"

#include "libmrc/ev_event_queue.h"

using namespace mrc::api;

namespace {

void stop_ev_events(mrc_cq& cq) noexcept {
    if (cq.ev_events) {
        cq.ev_events->stop();
        if (cq.channel) {
            cq.channel->withdraw(cq);
        }
    }
}

}  // namespace

mrc_cq::mrc_cq(mrc_context& context, void* user_context, mrc_comp_channel* channel)
    : context(context), user_context(user_context), channel(use(channel)) {
    require(!channel || &channel->context == &context, "the channel is another context's");
}

mrc_cq::~mrc_cq() {
    stop_ev_events(*this);
}

mrc_cq* mrc_create_cq(mrc_context* context, int cqe, void* cq_context, mrc_comp_channel* channel,
                      int comp_vector) {
    return pointer_or_null([&] {
        require_all(context);
        auto cq = std::make_unique<mrc_cq>(*context, cq_context, channel);
        cq->kind = use(channel ? &channel->completion_cqs : nullptr);
        const mrc::CqOptions options{
            .entries = static_cast<uint32_t>(cqe),
            .owner = cq.get(),
            .vector = static_cast<uint32_t>(comp_vector),
            .channel_fd = channel ? std::optional(channel->kernel_fd()) : std::nullopt,
            .event_fd = context->async_events.fd(),
        };
        cq->completions.emplace(context->device, options);
        return context->cqs.add(std::move(cq));
    });
}

int mrc_destroy_cq(mrc_cq* cq) {
    return zero_or_errno([&] {
        require_all(cq);
        if (cq->completions) {
            const ib_uverbs_destroy_cq_resp given = cq->completions->destroy();
            cq->channel_acks.await(given.comp_events_reported);
            cq->async_acks.await(given.async_events_reported);
        } else {
            stop_ev_events(*cq);
            cq->channel_acks.await();
        }
        cq->context.cqs.erase(cq);
    });
}

int mrc_poll_cq(mrc_cq* cq, int num_entries, ibv_wc* wc) {
    if (!cq || !cq->completions || num_entries < 0 || (!wc && num_entries > 0)) [[unlikely]] {
        return minus_one(EINVAL, "needs a CQ of completions, and an array");
    }
    const int count = cq->completions->completions().poll(num_entries, wc);
    return count >= 0 ? count : minus_one(-count, "the CQ has ended");
}

int mrc_req_notify_cq(mrc_cq* cq, int solicited_only) {
    if (!cq) {
        return report(EINVAL, kNullArgument);
    }
    const int error = cq->completions ? cq->completions->completions().arm(solicited_only != 0)
                                      : cq->ev_events->arm();
    return error ? report(error, "the CQ has ended") : 0;
}

void mrc_ack_cq_events(mrc_cq* cq, unsigned int count) {
    if (cq) {
        cq->channel_acks.add(count);
    }
}
