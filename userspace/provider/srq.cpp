// SPDX-License-Identifier: BSD-2-Clause
//
// Shared receive queues.

#include <memory>

#include "core/error.h"
#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {

Srq::Srq(ibv_pd* domain, const ibv_srq_init_attr& attr)
    : ibv_srq{
          .context = domain->context,
          .srq_context = attr.srq_context,
          .pd = domain,
          .mutex = PTHREAD_MUTEX_INITIALIZER,
          .cond = PTHREAD_COND_INITIALIZER,
      },
      queue(device_of(domain->context), domain->handle, attr.attr, static_cast<ibv_srq*>(this)) {
    handle = queue.handle();
}

ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr* attr) noexcept {
    return object_or_null([&] {
        auto srq = std::make_unique<Srq>(pd, *attr);
        const ibv_srq_attr granted = srq->queue.query();
        attr->attr.max_wr = granted.max_wr;
        attr->attr.max_sge = granted.max_sge;
        return srq.release();
    });
}

int destroy_srq(ibv_srq* srq) noexcept {
    return errno_of([&] {
        const uint32_t given = Srq::of(srq).queue.destroy();
        await_acknowledgements(*srq, [&] { return srq->events_completed >= given; });
        delete &Srq::of(srq);
    });
}

int modify_srq(ibv_srq* srq, ibv_srq_attr* attr, int mask) noexcept {
    return errno_of([&] { Srq::of(srq).queue.modify(*attr, mask); });
}

int query_srq(ibv_srq* srq, ibv_srq_attr* attr) noexcept {
    return errno_of([&] { *attr = Srq::of(srq).queue.query(); });
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept {
    return Srq::of(srq).queue.receives().post(chain, refused);
}

}  // namespace mrc::provider
