// SPDX-License-Identifier: BSD-2-Clause
#include <cmath>
#include <cstring>

#include "libmrc/controller.h"
#include "libmrc/ctl_values.h"

using namespace mrc::api;
using namespace mrc::control;

namespace {

constexpr int kWholeProfile =
    kAnyProfile | MRC_CTL_CC_PROFILE_ALGORITHM | MRC_CTL_CC_PROFILE_CONFIG;

// Calls visit(attribute, member) for each member of an mrc_ctl_cc_nscc_cfg.
void for_each_parameter(auto& config, auto visit) {
    visit(MRC_A_CC_PROFILE_DISABLE_QA, config.disable_qa);
    visit(MRC_A_CC_PROFILE_ADJUST_BYTES, config.adjust_bytes_threshold);
    visit(MRC_A_CC_PROFILE_ADJUST_PERIOD_NS, config.adjust_period_threshold);
    visit(MRC_A_CC_PROFILE_BASE_RTT_NS, config.base_rtt);
    visit(MRC_A_CC_PROFILE_ETA, config.eta);
    visit(MRC_A_CC_PROFILE_FI, config.fi);
    visit(MRC_A_CC_PROFILE_FI_SCALE, config.fi_scale);
    visit(MRC_A_CC_PROFILE_GAMMA, config.gamma);
    visit(MRC_A_CC_PROFILE_MAX_MD_JUMP, config.max_md_jump);
    visit(MRC_A_CC_PROFILE_MAX_CWND, config.max_cwnd);
    visit(MRC_A_CC_PROFILE_QA_GATE, config.qa_gate);
    visit(MRC_A_CC_PROFILE_QA_THRESHOLD_NS, config.qa_threshold);
    visit(MRC_A_CC_PROFILE_TARGET_DELAY_NS, config.target_delay);
}

uint64_t to_fixed_point(float value) {
    const double scaled = double{value} * MRC_CC_UNIT;
    require(scaled >= 0 && scaled < 0x1p63, "a parameter is negative, too large or not a number");
    return std::llround(scaled);
}

SettingValues parameters_of(const mrc_ctl_cc_nscc_cfg& config) {
    SettingValues parameters;
    for_each_parameter(config, [&]<typename Member>(uint16_t attribute, Member member) {
        if constexpr (std::is_floating_point_v<Member>) {
            parameters[attribute] = to_fixed_point(member);
        } else {
            parameters[attribute] = member;
        }
    });
    parameters[MRC_A_CC_PROFILE_DISABLE_QA] = config.disable_qa != 0;
    return parameters;
}

mrc_ctl_cc_nscc_cfg config_of(SettingValues parameters) {
    mrc_ctl_cc_nscc_cfg config{};
    for_each_parameter(config, [&]<typename Member>(uint16_t attribute, Member& member) {
        const double unit = std::is_floating_point_v<Member> ? MRC_CC_UNIT : 1;
        member = static_cast<Member>(static_cast<double>(parameters[attribute]) / unit);
    });
    return config;
}

CcAlgorithm algorithm_named(const char* name) {
    if (!name) {
        return CcAlgorithm::none;
    }
    if (std::strcmp(name, kNscc) == 0) {
        return CcAlgorithm::nscc;
    }
    require(std::strcmp(name, kMeasured) == 0, "the device does not list this algorithm");
    return CcAlgorithm::measured;
}

const char* name_of(CcAlgorithm algorithm) {
    switch (algorithm) {
    case CcAlgorithm::nscc:
        return kNscc;
    case CcAlgorithm::measured:
        return kMeasured;
    case CcAlgorithm::none:
        break;
    }
    return nullptr;
}

void give_config(const CcProfile& profile, mrc_ctl_cc_profile_attr& attr) {
    thread_local mrc_ctl_cc_nscc_cfg spare;
    if (!attr.cc_config) {
        attr.cc_config = &spare;
    }
    // The API has one structure for both directions, and its pointer is to const.
    *static_cast<mrc_ctl_cc_nscc_cfg*>(const_cast<void*>(attr.cc_config)) =
        config_of(profile.parameters);
}

}  // namespace

int mrc_ctl_modify_cc_profile(mrc_context* context, uint64_t id, mrc_ctl_cc_profile_attr* attr,
                              int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        require_all(attr);
        require_known(mask, kWholeProfile);
        auto changes = common_changes<CcProfile>(id, *attr, mask);
        if (mask & MRC_CTL_CC_PROFILE_ALGORITHM) {
            changes.algorithm = algorithm_named(attr->algorithm);
        }
        controller.call([&](Client& client, const auto& device) {
            if ((mask & MRC_CTL_CC_PROFILE_CONFIG) &&
                (changes.algorithm ? changes.algorithm : client.cc_profile(device, id).algorithm) !=
                    CcAlgorithm::none) {
                require_all(attr->cc_config);
                changes.parameters =
                    parameters_of(*static_cast<const mrc_ctl_cc_nscc_cfg*>(attr->cc_config));
            }
            client.set_cc_profile(device, changes);
        });
    });
}

int mrc_ctl_query_cc_profile(mrc_context* context, uint64_t id, mrc_ctl_cc_profile_attr* attr,
                             int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        require_all(attr);
        require_known(mask, kWholeProfile);
        const CcProfile profile = controller.call(
            [&](Client& client, const auto& device) { return client.cc_profile(device, id); });
        const char* algorithm = name_of(profile.algorithm.value_or(CcAlgorithm::none));
        give_common(profile, *attr, mask);
        if (mask & MRC_CTL_CC_PROFILE_ALGORITHM) {
            attr->algorithm = algorithm;
        }
        if ((mask & MRC_CTL_CC_PROFILE_CONFIG) && algorithm) {
            give_config(profile, *attr);
        }
    });
}
