// SPDX-License-Identifier: BSD-2-Clause
//
// Completion queues. libibverbs fills in the context, the channel and the event counts.

#include "core/error.h"
#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {
namespace {

int next_completion(ibv_cq_ex* verbs) noexcept {
    Cq& cq = Cq::of(verbs);
    if (const int error = cq.queue.completions().take(cq.current)) {
        return error;
    }
    cq.wr_id = cq.current.wr_id;
    cq.status = cq.current.status;
    return 0;
}

void end_polling(ibv_cq_ex* cq) noexcept {
    Cq::of(cq).queue.completions().end();
}

int start_polling(ibv_cq_ex* cq, ibv_poll_cq_attr* attr) noexcept {
    if (attr && attr->comp_mask) {
        return EINVAL;
    }
    Cq::of(cq).queue.completions().begin();
    const int error = next_completion(cq);
    // The application ends only a poll that started well.
    if (error) {
        end_polling(cq);
    }
    return error;
}

void install_poll_calls(ibv_cq_ex& verbs) {
    verbs.start_poll = start_polling;
    verbs.next_poll = next_completion;
    verbs.end_poll = end_polling;
    verbs.read_opcode = [](ibv_cq_ex* cq) { return Cq::of(cq).current.opcode; };
    verbs.read_vendor_err = [](ibv_cq_ex* cq) { return Cq::of(cq).current.vendor_err; };
    verbs.read_byte_len = [](ibv_cq_ex* cq) { return Cq::of(cq).current.byte_len; };
    verbs.read_imm_data = [](ibv_cq_ex* cq) { return Cq::of(cq).current.imm_data; };
    verbs.read_qp_num = [](ibv_cq_ex* cq) { return Cq::of(cq).current.qp_num; };
    verbs.read_src_qp = [](ibv_cq_ex* cq) { return Cq::of(cq).current.src_qp; };
    verbs.read_wc_flags = [](ibv_cq_ex* cq) { return Cq::of(cq).current.wc_flags; };
    verbs.read_slid = [](ibv_cq_ex* cq) -> uint32_t { return Cq::of(cq).current.slid; };
    verbs.read_sl = [](ibv_cq_ex* cq) { return Cq::of(cq).current.sl; };
    verbs.read_dlid_path_bits = [](ibv_cq_ex* cq) { return Cq::of(cq).current.dlid_path_bits; };
}

bool is_supported(const ibv_cq_init_attr_ex& attr) {
    const uint32_t flags = (attr.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) ? attr.flags : 0;
    return !(attr.comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
           !(flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) &&
           !(attr.wc_flags & ~uint64_t{IBV_WC_STANDARD_FLAGS});
}

}  // namespace

Cq::Cq(ibv_context* context, const ibv_cq_init_attr_ex& attr)
    : ibv_cq_ex{},
      queue(device_of(context),
            {
                .entries = attr.cqe,
                .owner = static_cast<ibv_cq_ex*>(this),
                .vector = attr.comp_vector,
                .channel_fd = attr.channel ? std::optional(attr.channel->fd) : std::nullopt,
            }) {
    handle = queue.handle();
    cqe = static_cast<int>(queue.capacity());
    install_poll_calls(*this);
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attr) noexcept {
    return object_or_null([&] {
        if (!is_supported(*attr)) {
            fail(EOPNOTSUPP, "create CQ");
        }
        return new Cq(context, *attr);
    });
}

ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel,
                  int vector) noexcept {
    ibv_cq_init_attr_ex attr{
        .cqe = static_cast<uint32_t>(entries),
        .channel = channel,
        .comp_vector = static_cast<uint32_t>(vector),
    };
    return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int resize_cq(ibv_cq* cq, int entries) noexcept {
    return errno_of([&] {
        CompletionQueue& queue = Cq::of(cq).queue;
        queue.resize(device_of(cq->context), static_cast<uint32_t>(entries));
        cq->cqe = static_cast<int>(queue.capacity());
    });
}

int destroy_cq(ibv_cq* cq) noexcept {
    return errno_of([&] {
        const ib_uverbs_destroy_cq_resp given = Cq::of(cq).queue.destroy();
        await_acknowledgements(*cq, [&] {
            return cq->comp_events_completed >= given.comp_events_reported &&
                   cq->async_events_completed >= given.async_events_reported;
        });
        delete &Cq::of(cq);
    });
}

int poll_cq(ibv_cq* cq, int capacity, ibv_wc* completions) noexcept {
    return Cq::of(cq).queue.completions().poll(capacity, completions);
}

int req_notify_cq(ibv_cq* cq, int solicited_only) noexcept {
    return Cq::of(cq).queue.completions().arm(solicited_only != 0);
}

}  // namespace mrc::provider
