// SPDX-License-Identifier: BSD-2-Clause
// Versions, the device query, contexts and their asynchronous events.

#include "libmrc/context.h"

#include <fcntl.h>

#include "core/abi_version.h"
#include "libmrc/controller.h"
#include "libmrc/qp.h"

using namespace mrc::api;

namespace {

uint32_t negotiate(uint32_t wanted, uint32_t current) {
    if (wanted == 0 || wanted == MRC_API_VER_LATEST) {
        return current;
    }
    require(wanted <= current, "the program needs a newer version of the API");
    return wanted;
}

mrc_device_attr describe(const mrc_alloc_context_resp& limits) {
    return {
        .mrc_protocol_version = MRC_PROTOCOL_VERSION_1,
        .wimm_attr = {.max_wimm = limits.max_wimm, .max_wimm_dest = limits.max_wimm},
        .mpr_attr = {.max_mpr = static_cast<uint8_t>(limits.max_mpr), .mpr_resolution = 1},
        .qp_attr = {.max_qp_hint = kMaxHints},
        .cap = MRC_DEVICE_CAP_TRIM_NACK | MRC_DEVICE_CAP_DYNAMIC_MPR | MRC_DEVICE_CAP_SVC_TIME,
    };
}

// No version so far reads the answer differently.
void query_device(ibv_context* verbs, const mrc_context* context, mrc_device_attr* attr,
                  int* supported) {
    require_all(verbs, attr, supported);
    require(!context || context->verbs == verbs, "the MRC context has another ibv_context");
    const bool ours = is_supported(*verbs);
    *attr = ours ? describe(mrc::Device(verbs->cmd_fd).query_limits()) : mrc_device_attr{};
    *supported = ours;
}

enum class Subject { port, cq, qp };

Subject subject_of(ibv_event_type type) {
    switch (type) {
    case IBV_EVENT_CQ_ERR:
        return Subject::cq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return Subject::qp;
    default:
        return Subject::port;
    }
}

}  // namespace

// The provider that opened the device may be of the module's release while this library is not.
bool mrc::api::is_supported(const ibv_context& verbs) {
    if (!Device(verbs.cmd_fd).is_ours()) {
        return false;
    }
    require_same_abi(*verbs.device, "libmrc");
    return true;
}

// With a descriptor of its own, a program that closes the device first harms no other file.
mrc_context::mrc_context(ibv_context& verbs, uint32_t api_version)
    : verbs(&verbs),
      comp_vectors(verbs.num_comp_vectors),
      api_version(api_version),
      strict(is_switched_on("LIBMRC_STRICT")),
      file(fcntl(verbs.cmd_fd, F_DUPFD_CLOEXEC, 0), "share the device's file"),
      device(file.fd()),
      async_events(device.create_event_file()),
      controller(std::make_unique<Controller>(device, *verbs.device)),
      hints(kMaxHints) {}

mrc_context::~mrc_context() = default;

void mrc_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                       uint32_t* vendor_oldest) {
    store(current, MRC_API_CURRENT_VERSION);
    store(oldest, MRC_API_LAST_SUPPORTED_VERSION);
    store(vendor_current, MRC_VENDOR_API_CURRENT_VERSION);
    store(vendor_oldest, MRC_VENDOR_API_LAST_SUPPORTED_VERSION);
}

int mrc_query_device(ibv_context* verbs, mrc_device_attr* attr, int* supported) {
    return zero_or_minus_one([&] { query_device(verbs, nullptr, attr, supported); });
}

int mrc_query_device_ex(ibv_context* verbs, mrc_context* context, mrc_device_attr* attr,
                        int* supported) {
    return zero_or_minus_one([&] { query_device(verbs, context, attr, supported); });
}

mrc_context* mrc_create_context(ibv_context* verbs, mrc_context_attr* attr) {
    return pointer_or_null([&] {
        require_all(verbs);
        const mrc_context_attr wanted = attr ? *attr : mrc_context_attr{};
        const uint32_t version = negotiate(wanted.mrc_api_version_used, MRC_API_CURRENT_VERSION);
        negotiate(wanted.mrc_vendor_api_version_used, MRC_VENDOR_API_CURRENT_VERSION);
        require(is_supported(*verbs), kForeignDevice, EOPNOTSUPP);
        return new mrc_context(*verbs, version);
    });
}

int mrc_destroy_context(mrc_context* context) {
    return zero_or_minus_one([&] {
        require_all(context);
        delete context;
    });
}

// The API has no descriptor to poll, so programs cancel the thread that waits here, or leave it
// waiting while they destroy the context. Hence no handler, and no use of it after the read.
int mrc_get_async_event(mrc_context* context, mrc_async_event* event) {
    if (!context || !event) {
        return minus_one(EINVAL, kNullArgument);
    }
    ib_uverbs_async_event_desc raised{};
    if (read(context->async_events.fd(), &raised, sizeof(raised)) < 0) {
        return minus_one(errno, "wait for an event");
    }
    event->event_type = static_cast<ibv_event_type>(raised.event_type);
    switch (subject_of(event->event_type)) {
    case Subject::cq:
        event->element.cq = reinterpret_cast<mrc_cq*>(raised.element);
        event->element.cq->async_acks.expect();
        break;
    case Subject::qp:
        event->element.qp = reinterpret_cast<mrc_qp*>(raised.element);
        event->element.qp->async_acks.expect();
        break;
    case Subject::port:
        event->element.port_num = static_cast<int>(raised.element);
        break;
    }
    return 0;
}

void mrc_ack_async_event(mrc_async_event* event) {
    const Subject subject = event ? subject_of(event->event_type) : Subject::port;
    if (subject == Subject::cq && event->element.cq) {
        event->element.cq->async_acks.add(1);
    } else if (subject == Subject::qp && event->element.qp) {
        event->element.qp->async_acks.add(1);
    }
}
