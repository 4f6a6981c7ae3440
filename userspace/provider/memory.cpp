// SPDX-License-Identifier: BSD-2-Clause
//
// Protection domains, regions and windows. libibverbs fills in the fields that we leave.

#include <memory>

#include "core/error.h"
#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {

ibv_pd* alloc_pd(ibv_context* context) noexcept {
    return object_or_null([&] {
        auto pd = std::make_unique<ibv_pd>();
        pd->handle = device_of(context).allocate_pd();
        return pd.release();
    });
}

int dealloc_pd(ibv_pd* pd) noexcept {
    return errno_of([&] {
        device_of(pd->context).free_pd(pd->handle);
        delete pd;
    });
}

ibv_mr* reg_mr(ibv_pd* pd, void* start, size_t length, uint64_t iova, int access) noexcept {
    return object_or_null([&] {
        auto region = std::make_unique<LibraryMr>();
        const auto reply =
            device_of(pd->context).register_mr(pd->handle, start, length, iova, access);
        region->mr.handle = reply.mr_handle;
        region->mr.lkey = reply.lkey;
        region->mr.rkey = reply.rkey;
        region->access = access;
        return &region.release()->mr;
    });
}

#ifdef MRC_HAVE_reg_mr_ex
ibv_mr* reg_mr_ex(ibv_pd* pd, ibv_mr_init_attr* attr) noexcept {
    const uint64_t given = attr->comp_mask;
    const int error = errno_of([&] {
        if (given & ~uint64_t{IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA}) {
            fail(EOPNOTSUPP, "register anything but plain memory");
        }
        if (!(given & IBV_REG_MR_MASK_ADDR)) {
            fail(EINVAL, "register memory without an address");
        }
    });
    if (error) {
        return nullptr;
    }
    const uint64_t iova =
        (given & IBV_REG_MR_MASK_IOVA) ? attr->iova : reinterpret_cast<uintptr_t>(attr->addr);
    return reg_mr(pd, attr->addr, attr->length, iova, attr->access);
}
#endif

int rereg_mr(LibraryMr* mr, int changes, ibv_pd* pd, void* start, size_t length,
             int access) noexcept {
    return errno_of([&] {
        const bool moves = changes & IBV_REREG_MR_CHANGE_PD;
        if (moves && (!pd || pd->context != mr->mr.context)) {
            fail(EINVAL, "re-register memory in no domain of its context");
        }
        const auto reply = device_of(mr->mr.context)
                               .reregister_mr(mr->mr.handle, changes, moves ? pd->handle : 0, start,
                                              length, access);
        mr->mr.lkey = reply.lkey;
        mr->mr.rkey = reply.rkey;
        if (changes & IBV_REREG_MR_CHANGE_ACCESS) {
            mr->access = access;
        }
    });
}

int dereg_mr(LibraryMr* mr) noexcept {
    return errno_of([&] {
        device_of(mr->mr.context).deregister_mr(mr->mr.handle);
        delete mr;
    });
}

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) noexcept {
    return object_or_null([&] {
        auto window = std::make_unique<ibv_mw>();
        const auto reply = device_of(pd->context).allocate_mw(pd->handle, type);
        *window = {
            .context = pd->context,
            .pd = pd,
            .rkey = reply.rkey,
            .handle = reply.mw_handle,
            .type = type,
        };
        return window.release();
    });
}

int dealloc_mw(ibv_mw* window) noexcept {
    return errno_of([&] {
        device_of(window->context).free_mw(window->handle);
        delete window;
    });
}

// This is for type 1, whose next key is ours to choose.
int bind_mw(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* bind) noexcept {
    if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED) {
        return EINVAL;
    }
    ibv_send_wr request{
        .wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags};
    request.bind_mw = {
        .mw = window, .rkey = ibv_inc_rkey(window->rkey), .bind_info = bind->bind_info};
    ibv_send_wr* refused = nullptr;
    const int error = post_send(qp, &request, &refused);
    if (!error) {
        window->rkey = request.bind_mw.rkey;
    }
    return error;
}

}  // namespace mrc::provider
