// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <pthread.h>

#include "core/completion_queue.h"
#include "core/device.h"
#include "core/queue_pair.h"
#include "core/shared_receive_queue.h"
#include "provider/private_abi.h"

// The objects behind the pointers that libibverbs hands to applications.
namespace mrc::provider {

// libibverbs allocates it, zeroed.
struct Context {
    Device* device;
    verbs_context verbs;
    // A newer libibverbs fills a longer verbs_context before we can notice the mismatch.
    std::byte slack[1024];

    static Context& of(ibv_context* context) {
        auto* bytes = reinterpret_cast<std::byte*>(context);
        return *reinterpret_cast<Context*>(bytes - offsetof(Context, verbs.context));
    }
};

inline Device& device_of(ibv_context* context) {
    return *Context::of(context).device;
}

struct Cq : ibv_cq_ex {
    Cq(ibv_context* context, const ibv_cq_init_attr_ex& attr);

    static Cq& of(ibv_cq_ex* cq) { return *static_cast<Cq*>(cq); }
    static Cq& of(ibv_cq* cq) { return of(reinterpret_cast<ibv_cq_ex*>(cq)); }

    CompletionQueue queue;
    ibv_wc current{};  // what ibv_wc_read_*() report; belongs to the polling thread
};

struct Srq : ibv_srq {
    Srq(ibv_pd* domain, const ibv_srq_init_attr& attr);

    static Srq& of(ibv_srq* srq) { return *static_cast<Srq*>(srq); }

    SharedReceiveQueue queue;
};

struct Qp : LibraryQp {
    explicit Qp(const ibv_qp_init_attr_ex& attr);

    static Qp& of(ibv_qp* qp) { return *static_cast<Qp*>(reinterpret_cast<LibraryQp*>(qp)); }
    static Qp& of(ibv_qp_ex* qp) { return of(&qp->qp_base); }

    QueuePair pair;
    bool signal_all;
};

// An event points at its CQ, SRQ or QP, which must therefore last until the application has
// acknowledged every event that it was given.
template <typename Object, typename Predicate>
void await_acknowledgements(Object& object, Predicate all_acknowledged) {
    pthread_mutex_lock(&object.mutex);
    while (!all_acknowledged()) {
        pthread_cond_wait(&object.cond, &object.mutex);
    }
    pthread_mutex_unlock(&object.mutex);
    pthread_cond_destroy(&object.cond);
    pthread_mutex_destroy(&object.mutex);
}

}  // namespace mrc::provider
