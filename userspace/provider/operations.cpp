// SPDX-License-Identifier: BSD-2-Clause
#include "provider/operations.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace mrc::provider {
namespace {

// A newer libibverbs reads a longer table before we can notice the mismatch.
using Table = std::array<Operation, 2 * kSlotCount>;

template <typename Function>
Operation erased(Function* function) {
    return reinterpret_cast<Operation>(function);
}

struct Binding {
    Slot slot;
    Operation operation;
    // Where the library shows the operation in the public context, if it does.
    const void* public_copy;
};

auto bindings_of(const verbs_context& context) {
    const ibv_context_ops& ops = context.context.ops;
    return std::to_array<Binding>({
        {Slot::alloc_mw, erased(alloc_mw), &ops.alloc_mw},
        {Slot::alloc_pd, erased(alloc_pd), &ops._compat_alloc_pd},
        {Slot::attach_mcast, erased(attach_mcast), &ops._compat_attach_mcast},
        {Slot::bind_mw, erased(bind_mw), &ops.bind_mw},
        {Slot::create_ah, erased(create_ah), &ops._compat_create_ah},
        {Slot::create_cq, erased(create_cq), &ops._compat_create_cq},
        {Slot::create_cq_ex, erased(create_cq_ex), nullptr},
        {Slot::create_qp, erased(create_qp), &ops._compat_create_qp},
        {Slot::create_qp_ex, erased(create_qp_ex), &context.create_qp_ex},
        {Slot::create_srq, erased(create_srq), &ops._compat_create_srq},
        {Slot::dealloc_mw, erased(dealloc_mw), &ops.dealloc_mw},
        {Slot::dealloc_pd, erased(dealloc_pd), &ops._compat_dealloc_pd},
        {Slot::dereg_mr, erased(dereg_mr), &ops._compat_dereg_mr},
        {Slot::destroy_ah, erased(destroy_ah), &ops._compat_destroy_ah},
        {Slot::destroy_cq, erased(destroy_cq), &ops._compat_destroy_cq},
        {Slot::destroy_qp, erased(destroy_qp), &ops._compat_destroy_qp},
        {Slot::destroy_srq, erased(destroy_srq), &ops._compat_destroy_srq},
        {Slot::detach_mcast, erased(detach_mcast), &ops._compat_detach_mcast},
        {Slot::free_context, erased(free_context), nullptr},
        {Slot::modify_qp, erased(modify_qp), &ops._compat_modify_qp},
        {Slot::modify_srq, erased(modify_srq), &ops._compat_modify_srq},
        {Slot::poll_cq, erased(poll_cq), &ops.poll_cq},
        {Slot::post_recv, erased(post_recv), &ops.post_recv},
        {Slot::post_send, erased(post_send), &ops.post_send},
        {Slot::post_srq_recv, erased(post_srq_recv), &ops.post_srq_recv},
        {Slot::query_device_ex, erased(query_device_ex), &context.query_device_ex},
        {Slot::query_port, erased(query_port), nullptr},
        {Slot::query_qp, erased(query_qp), &ops._compat_query_qp},
        {Slot::query_srq, erased(query_srq), &ops._compat_query_srq},
        {Slot::reg_mr, erased(reg_mr), &ops._compat_reg_mr},
#ifdef MRC_HAVE_reg_mr_ex
        {Slot::reg_mr_ex, erased(reg_mr_ex), &context.reg_mr_ex},
#endif
        {Slot::req_notify_cq, erased(req_notify_cq), &ops.req_notify_cq},
        {Slot::rereg_mr, erased(rereg_mr), &ops._compat_rereg_mr},
        {Slot::resize_cq, erased(resize_cq), &ops._compat_resize_cq},
    });
}

bool landed(const Binding& binding) {
    return !binding.public_copy ||
           std::memcmp(binding.public_copy, &binding.operation, sizeof(Operation)) == 0;
}

// ibv_qp_ex can grow while the table and the context stay as they are.
bool qp_layout_matches() {
    struct {
        LibraryQp qp;
        std::byte slack[1024];
    } probe{.qp = {.features = LibraryQp::kExtended}};
    return ibv_qp_to_qp_ex(&probe.qp.verbs.qp_base) == &probe.qp.verbs;
}

}  // namespace

bool install_operations(verbs_context& context) noexcept {
    if (context.sz != sizeof(context) || !qp_layout_matches()) {
        return false;
    }
    const auto bindings = bindings_of(context);
    Table table{};
    for (const Binding& binding : bindings) {
        table[static_cast<size_t>(binding.slot)] = binding.operation;
    }
    verbs_set_ops(&context, table.data());
    return std::all_of(bindings.begin(), bindings.end(), landed);
}

}  // namespace mrc::provider
