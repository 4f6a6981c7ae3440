// SPDX-License-Identifier: BSD-2-Clause
//
// Registration with libibverbs, and opening, querying and closing a device.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/abi_version.h"
#include "core/error.h"
#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {
namespace {

struct ContextCloser {
    void operator()(Context* context) const noexcept {
        delete context->device;
        verbs_uninit_context(&context->verbs);
        std::free(context);
    }
};
using OwnedContext = std::unique_ptr<Context, ContextCloser>;

verbs_context* open_context(ibv_device* device, int fd, void* /*private_data*/) noexcept {
    return object_or_null([&] {
        OwnedContext context(static_cast<Context*>(_verbs_init_and_alloc_context(
            device, fd, sizeof(Context), offsetof(Context, verbs), MRC_DRIVER_ID)));
        if (!context) {
            fail(ENOMEM, "allocate context");
        }
        if (!install_operations(context->verbs)) {
            std::fprintf(stderr,
                         "%s: the MRC provider was built for rdma-core %d, and this libibverbs "
                         "is laid out differently; rebuild the provider\n",
                         device->name, kRdmaCoreRelease);
            fail(ELIBBAD, "check libibverbs");
        }
        require_same_abi(*device, "the provider");
        context->device = new Device(fd);
        const ContextInfo info = context->device->create_context();
        context->verbs.context.num_comp_vectors = static_cast<int>(info.num_comp_vectors);
        reinterpret_cast<LibraryDevice*>(device)->core_support = info.core_support;
        return &context.release()->verbs;
    });
}

// libibverbs learns the driver id through netlink. Without netlink it compares the modalias.
constexpr MatchEntry kMatches[] = {
    {.key = {.driver_id = MRC_DRIVER_ID}, .kind = MatchKind::kDriverId},
    {.key = {.modalias = "platform:mrc"}, .kind = MatchKind::kModalias},
    {.kind = MatchKind::kEnd},
};

constexpr Driver kDriver{
    .name = "mrc",
    .min_kernel_abi = MRC_UVERBS_ABI_VERSION,
    .max_kernel_abi = MRC_UVERBS_ABI_VERSION,
    .matches = kMatches,
    .open = open_context,
    .new_device = [](void* /*sysfs*/) { return new (std::nothrow) LibraryDevice{}; },
    .delete_device = [](LibraryDevice* device) { delete device; },
};

[[gnu::constructor]] void register_driver() {
    static Driver driver = kDriver;
    // libibverbs would leave out a device of another version and name no way out, so that is left
    // to open_context() wherever it can tell.
    if (can_read_abi_versions()) {
        driver.min_kernel_abi = 0;
        driver.max_kernel_abi = UINT32_MAX;
    }
    MRC_REGISTER_DRIVER(&driver);
}

}  // namespace

void free_context(ibv_context* context) noexcept {
    ContextCloser()(&Context::of(context));
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* input,
                    ibv_device_attr_ex* attr, size_t attr_size) noexcept {
    return errno_of([&] {
        if ((input && input->comp_mask) || attr_size < sizeof(attr->orig_attr)) {
            fail(EINVAL, "query device");
        }
        ibv_device_attr_ex known{.orig_attr = device_of(context).query()};
        known.device_cap_flags_ex = known.orig_attr.device_cap_flags;
        known.phys_port_cnt_ex = known.orig_attr.phys_port_cnt;

        // The caller's structure may be older or newer than ours.
        std::memset(attr, 0, attr_size);
        std::memcpy(attr, &known, std::min(attr_size, sizeof(known)));
    });
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* attr) noexcept {
    return errno_of([&] { *attr = device_of(context).query_port(port); });
}

}  // namespace mrc::provider
