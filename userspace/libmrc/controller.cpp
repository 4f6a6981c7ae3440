// SPDX-License-Identifier: BSD-2-Clause
// The controller's connection, and its view of the device and ports.

#include "libmrc/controller.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <fstream>

#include "libmrc/ctl_values.h"

namespace mrc::api {

Controller::Controller(const Device& device, const ibv_device& verbs)
    : device_(device), name_file_(std::string(verbs.dev_path) + "/ibdev") {}

std::string Controller::device_name() const {
    std::string name;
    std::ifstream file(name_file_);
    const int error = file ? ENODATA : errno;
    std::getline(file, name);
    // If ours is still there, the file was its own.
    device_.query_limits();
    require(!name.empty(), "cannot read the device's name from sysfs", error);
    return name;
}

Controller& privileged(mrc_context* context) {
    require_all(context);
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    syscall(SYS_capget, &header, sets);
    require(sets[CAP_TO_INDEX(CAP_NET_ADMIN)].effective & CAP_TO_MASK(CAP_NET_ADMIN),
            "needs CAP_NET_ADMIN", EPERM);
    return *context->controller;
}

}  // namespace mrc::api

using namespace mrc::api;
using mrc::control::Client;

namespace {

const char* algorithms[] = {kNscc, kMeasured, nullptr};

mrc_ctl_device_attr describe(const mrc::control::Device& device) {
    return {
        .mrc_ctl_protocol_version = MRC_CTL_PROTOCOL_VERSION_1,
        .ev = {.ev_max_fmt_profiles = MRC_MAX_PROFILES,
               .ev_max_profiles = MRC_MAX_PROFILES,
               .ev_max_count = MRC_MAX_DEVICE_EVS,
               .ev_free_count = device.free_evs,
               .ev_max_count_profile = MRC_MAX_PROFILE_EVS,
               .ev_count_align = 1,
               .ev_max_width = 8 * MRC_MAX_EV_SIZE,
               .ev_fmt_mode_mask =
                   MRC_CTL_EV_FMT_MODE_STEV | MRC_CTL_EV_FMT_MODE_SRV6 | MRC_CTL_EV_FMT_MODE_UDP,
               .ev_mode_mask = MRC_CTL_EV_MODE_AUTO | MRC_CTL_EV_MODE_EXP | MRC_CTL_EV_MODE_GEN},
        .cc = {.cc_max_profiles = MRC_MAX_PROFILES, .algorithms = algorithms},
        .phy_port_mask = ((1U << device.port_count) - 1) << 1,
        .opt_attr = MRC_CTL_OPT_CAP_EV_PROFILE_MODIFY_ONLINE |
                    MRC_CTL_OPT_CAP_CC_PROFILE_MODIFY_ONLINE | MRC_CTL_OPT_CAP_EV_EVENT |
                    MRC_CTL_OPT_CAP_EV_EVENT_PRECISE_DROP_CNT | MRC_CTL_OPT_CAP_EP_OP_EV_PROBE,
    };
}

std::optional<mrc_ctl_device_attr> query_device(const ibv_context& verbs) {
    if (!is_supported(verbs)) {
        return std::nullopt;
    }
    const mrc::Device device(verbs.cmd_fd);
    return describe(Client().device(Controller(device, *verbs.device).device_name()));
}

}  // namespace

void mrc_ctl_query_version(uint32_t* current, uint32_t* oldest, uint32_t* vendor_current,
                           uint32_t* vendor_oldest) {
    store(current, MRC_CTL_API_CURRENT_VERSION);
    store(oldest, MRC_CTL_API_LAST_SUPPORTED_VERSION);
    store(vendor_current, MRC_CTL_VENDOR_API_CURRENT_VERSION);
    store(vendor_oldest, MRC_CTL_VENDOR_API_LAST_SUPPORTED_VERSION);
}

int mrc_ctl_query_device(ibv_context* verbs, mrc_ctl_device_attr* attr) {
    return zero_or_minus_one([&] {
        require_all(verbs, attr);
        const auto found = query_device(*verbs);
        require(found.has_value(), kForeignDevice, EOPNOTSUPP);
        *attr = *found;
    });
}

int mrc_ctl_query_device_ex(ibv_context* verbs, mrc_context* context, mrc_ctl_device_attr* attr,
                            int* supported) {
    return zero_or_minus_one([&] {
        require_all(verbs, attr, supported);
        require(!context || context->verbs == verbs, "the MRC context has another ibv_context");
        const auto found = query_device(*verbs);
        *attr = found.value_or(mrc_ctl_device_attr{});
        *supported = found.has_value();
    });
}

int mrc_ctl_query_port(mrc_context* context, uint8_t port, mrc_ctl_port_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        require_all(attr);
        require_known(mask, MRC_CTL_PORT_ADMIN_STATE);
        const bool enabled = privileged(context).call(
            [&](Client& client, const auto& device) { return client.port(device, port).enabled; });
        attr->port_admin_state = enabled ? MRC_CTL_PORT_ADMIN_ENABLED : MRC_CTL_PORT_ADMIN_DISABLED;
    });
}

int mrc_ctl_modify_port(mrc_context* context, uint8_t port, mrc_ctl_port_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        require_all(attr);
        require(mask == MRC_CTL_PORT_ADMIN_STATE, "the mask must be MRC_CTL_PORT_ADMIN_STATE");
        const bool enabled = to_driver(kAdminStates, attr->port_admin_state);
        privileged(context).call(
            [&](Client& client, const auto& device) { client.set_port(device, port, enabled); });
    });
}
