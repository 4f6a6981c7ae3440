// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/controller.h"
#include "libmrc/ctl_values.h"

using namespace mrc::api;
using namespace mrc::control;

namespace {

constexpr int kWholeFormat = kAnyProfile | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP;

void give_widths(const Format& format, mrc_ctl_ev_fmt_profile_attr& attr) {
    give_array(format.widths.value_or(std::vector<uint8_t>{}), attr.ev_fmt_op.fmt_fields,
               attr.ev_fmt_op.fmt_field_count,
               [](mrc_ctl_ev_fmt_field& field, uint8_t width) { field.width = width; });
}

std::vector<uint8_t> widths_of(const mrc_ctl_ev_fmt_profile_attr& attr) {
    require(attr.ev_fmt_op.op == MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, "no such operation");
    const auto fields = array_of(attr.ev_fmt_op.fmt_fields, attr.ev_fmt_op.fmt_field_count);
    require(fields.size() <= MRC_MAX_EV_FIELDS, "too many fields", E2BIG);
    std::vector<uint8_t> widths;
    for (const mrc_ctl_ev_fmt_field& field : fields) {
        widths.push_back(field.width);
    }
    return widths;
}

}  // namespace

int mrc_ctl_modify_ev_fmt_profile(mrc_context* context, uint64_t id,
                                  mrc_ctl_ev_fmt_profile_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        require_all(attr);
        require_known(mask, kWholeFormat);
        auto changes = common_changes<Format>(id, *attr, mask);
        if (mask & MRC_CTL_EV_FMT_PROFILE_MODE) {
            changes.mode = to_driver(kFormatModes, attr->ev_fmt_mode);
        }
        const bool has_operation = mask & MRC_CTL_EV_FMT_PROFILE_OP;
        const bool queries = has_operation && attr->ev_fmt_op.op == MRC_CTL_EV_FMT_OP_QUERY_FIELDS;
        if (has_operation && !queries) {
            changes.widths = widths_of(*attr);
        }
        controller.call([&](Client& client, const auto& device) {
            if (!queries || mask != MRC_CTL_EV_FMT_PROFILE_OP) {
                client.set_format(device, changes);
            }
            if (queries) {
                give_widths(client.format(device, id), *attr);
            }
        });
    });
}

int mrc_ctl_query_ev_fmt_profile(mrc_context* context, uint64_t id,
                                 mrc_ctl_ev_fmt_profile_attr* attr, int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        require_all(attr);
        require_known(mask, kWholeFormat);
        const Format format = controller.call(
            [&](Client& client, const auto& device) { return client.format(device, id); });
        give_common(format, *attr, mask);
        if (mask & MRC_CTL_EV_FMT_PROFILE_MODE) {
            attr->ev_fmt_mode = from_driver(kFormatModes, format.mode);
        }
        if (mask & MRC_CTL_EV_FMT_PROFILE_OP) {
            require(attr->ev_fmt_op.op == MRC_CTL_EV_FMT_OP_QUERY_FIELDS, "not a query operation");
            give_widths(format, *attr);
        }
    });
}
