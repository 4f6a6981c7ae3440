// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/transitions.h"

#include <cstdio>

#include "libmrc/boundary.h"

namespace mrc::api {
namespace {

constexpr int kUnsupported =
    IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_QKEY | IBV_QP_RATE_LIMIT;
constexpr int kOfficiallyUnsupported = kInertAttributes | IBV_QP_PORT;

constexpr int kPlacement = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
constexpr int kProfiles = MRC_QP_HINT | MRC_QP_EV_PROFILE_ID | MRC_QP_CC_PROFILE_ID;
constexpr int kResponder = MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM_DEST | MRC_QP_CAP;
constexpr int kRequester = MRC_QP_MPR | MRC_QP_MAX_WIMM;
constexpr int kRetries = MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT;

struct Rule {
    int verbs_required = IBV_QP_STATE;
    int verbs_optional = 0;
    int mrc_optional = 0;
    int mrc_officially_required = 0;
};

Rule rule_for(ibv_qp_state from, ibv_qp_state to) {
    if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) {
        return {};
    }
    if (to == IBV_QPS_INIT && from <= IBV_QPS_INIT) {
        return {.verbs_optional = kPlacement | kInertAttributes,
                .mrc_optional = kProfiles | MRC_QP_VENDOR_CFG,
                .mrc_officially_required = from == IBV_QPS_RESET ? kProfiles : 0};
    }
    if (to == IBV_QPS_RTR && from == IBV_QPS_INIT) {
        return {.verbs_required = IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN,
                .verbs_optional = IBV_QP_PATH_MTU | IBV_QP_RQ_PSN | kPlacement | kInertAttributes,
                .mrc_optional = kResponder | kRequester | MRC_QP_VENDOR_CFG,
                .mrc_officially_required = kResponder};
    }
    if (to == IBV_QPS_RTS && from == IBV_QPS_RTR) {
        return {.verbs_optional = IBV_QP_SQ_PSN | IBV_QP_ACCESS_FLAGS | kInertAttributes,
                .mrc_optional = kRequester | kRetries | MRC_QP_VENDOR_CFG,
                .mrc_officially_required = kRequester | kRetries};
    }
    require(to == IBV_QPS_RTS && from == IBV_QPS_RTS,
            "the QP cannot go to that state from its own");
    return {.verbs_required = 0,
            .verbs_optional = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | kInertAttributes,
            .mrc_optional = kRetries | MRC_QP_VENDOR_CFG};
}

void require_none(int bits, const char* fault, int error = EINVAL) {
    if (bits) {
        char cause[128];
        std::snprintf(cause, sizeof(cause), "%s %#x", fault, static_cast<unsigned int>(bits));
        fail(error, cause);
    }
}

}  // namespace

void check_transition(const Transition& transition, bool strict) {
    const int verbs_mask = transition.verbs_mask & ~IBV_QP_CUR_STATE;
    require_none(verbs_mask & kUnsupported, "MRC lacks the verbs attributes", EOPNOTSUPP);
    require(transition.to != IBV_QPS_SQD, "MRC has no SQD state", EOPNOTSUPP);

    const Rule rule = rule_for(transition.from, transition.to);
    require_none(rule.verbs_required & ~verbs_mask, "this transition needs the verbs attributes");
    require_none(verbs_mask & ~(rule.verbs_required | rule.verbs_optional),
                 "this transition does not take the verbs attributes");
    require_none(transition.mrc_mask & ~rule.mrc_optional,
                 "this transition does not take the MRC attributes");
    if (strict) {
        require_none(verbs_mask & kOfficiallyUnsupported,
                     "LIBMRC_STRICT forbids the verbs attributes");
        require_none(rule.mrc_officially_required & ~transition.mrc_mask,
                     "LIBMRC_STRICT demands the MRC attributes");
    }
}

}  // namespace mrc::api
