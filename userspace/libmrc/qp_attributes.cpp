// SPDX-License-Identifier: BSD-2-Clause
// Modifying and querying QPs. To the kernel they are RC QPs, so whatever RC requires of a
// transition and the program has left out is filled in here.

#include <mrc_soft.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "libmrc/qp.h"
#include "libmrc/transitions.h"

using namespace mrc::api;

namespace {

// These stand for MRC's defaults, and yield to MRC_QP_TIMEOUT and MRC_QP_RETRY_CNT.
constexpr uint8_t kRcTimeout = 14;
constexpr uint8_t kRcRetries = 7;

constexpr std::pair<int, uint8_t ibv_qp_attr::*> kInertMembers[] = {
    {IBV_QP_TIMEOUT, &ibv_qp_attr::timeout},
    {IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt},
    {IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry},
    {IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer},
    {IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic},
    {IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic},
};

constexpr std::pair<uint32_t, uint32_t> kOptionOfCap[] = {
    {MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED, MRC_UAPI_QP_PEER_NO_TRIM_NACK},
    {MRC_QP_CAP_DYNAMIC_MPR, MRC_UAPI_QP_DYNAMIC_MPR},
    {MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED, MRC_UAPI_QP_PEER_NO_SERVICE_TIME},
};

void copy_inert(const ibv_qp_attr& from, ibv_qp_attr& to, int mask) {
    for (const auto& [bit, member] : kInertMembers) {
        if (mask & bit) {
            to.*member = from.*member;
        }
    }
}

uint32_t options_of(uint32_t caps) {
    uint32_t options = 0;
    for (const auto& [cap, option] : kOptionOfCap) {
        options |= (caps & cap) ? option : 0;
        caps &= ~cap;
    }
    require(caps == 0, "cap has an unknown bit");
    return options;
}

uint32_t caps_of(uint32_t options) {
    uint32_t caps = 0;
    for (const auto& [cap, option] : kOptionOfCap) {
        caps |= (options & option) ? cap : 0;
    }
    return caps;
}

// None if the bytes are not meant for us.
std::optional<uint32_t> vendor_options_of(const uint8_t* vendor_cfg) {
    mrc_soft_qp_cfg cfg{};
    std::memcpy(&cfg, vendor_cfg, sizeof(cfg));
    if (std::memcmp(cfg.tag, MRC_SOFT_TAG, sizeof(cfg.tag)) != 0) {
        return std::nullopt;
    }
    require(!(cfg.flags & ~MRC_SOFT_QP_NO_FLOW_CONTROL), "vendor_cfg has an unknown flag");
    return cfg.flags ? MRC_UAPI_QP_NO_FLOW_CONTROL : 0;
}

mrc_uapi_qp_attr to_driver(const mrc_qp_attr& attr, int mask) {
    mrc_uapi_qp_attr driver{};
    const auto pass = [&](int bit, uint32_t driver_bit, const auto& from, auto& to) {
        if (mask & bit) {
            driver.mask |= driver_bit;
            to = from;
        }
    };
    pass(MRC_QP_MPR, MRC_UAPI_QP_MPR, attr.mpr.mpr, driver.mpr);
    pass(MRC_QP_MPR_DEST, MRC_UAPI_QP_MPR_DEST, attr.mpr.mpr_dest, driver.mpr_dest);
    pass(MRC_QP_MAX_WIMM, MRC_UAPI_QP_MAX_WIMM, attr.wimm.max_wimm, driver.max_wimm);
    pass(MRC_QP_MAX_WIMM_DEST, MRC_UAPI_QP_MAX_WIMM_DEST, attr.wimm.max_wimm_dest,
         driver.max_wimm_dest);
    pass(MRC_QP_TIMEOUT, MRC_UAPI_QP_TIMEOUT, attr.timeout, driver.timeout);
    pass(MRC_QP_RETRY_CNT, MRC_UAPI_QP_RETRY, attr.retry.linear_cnt, driver.linear_retries);
    pass(MRC_QP_RETRY_CNT, MRC_UAPI_QP_RETRY, attr.retry.exp_cnt, driver.exp_retries);
    pass(MRC_QP_EV_PROFILE_ID, MRC_UAPI_QP_EV_PROFILE, attr.profile.ev_profile_id,
         driver.ev_profile);
    pass(MRC_QP_CC_PROFILE_ID, MRC_UAPI_QP_CC_PROFILE, attr.profile.cc_profile_id,
         driver.cc_profile);
    if (mask & MRC_QP_CAP) {
        driver.mask |= MRC_UAPI_QP_OPTIONS;
        driver.options = options_of(attr.cap);
    }
    return driver;
}

mrc_qp_attr from_driver(const mrc_uapi_qp_attr& driver, const LocalAttributes& local) {
    mrc_qp_attr attr{
        .mpr = {.mpr = static_cast<uint8_t>(driver.mpr),
                .mpr_dest = static_cast<uint8_t>(driver.mpr_dest)},
        .wimm = {.max_wimm = driver.max_wimm, .max_wimm_dest = driver.max_wimm_dest},
        .timeout = driver.timeout,
        .profile = {.ev_profile_id = driver.ev_profile, .cc_profile_id = driver.cc_profile},
        .retry = {.linear_cnt = driver.linear_retries, .exp_cnt = driver.exp_retries},
        .qp_hint = local.hint.get(),
        .cap = caps_of(driver.options),
    };
    std::ranges::copy(local.vendor_cfg, attr.vendor_cfg);
    return attr;
}

void add_hint(mrc_uapi_qp_attr& driver, const mrc_qp_hint_attr& hint) {
    driver.mask |= MRC_UAPI_QP_HINT;
    driver.qps_per_peer = hint.num_qps_per_peer;
    driver.send_peers = hint.num_send_peers;
    driver.remote_recv_peers = hint.num_remote_recv_peers;
}

// One call of mrc_modify_qp(), made under the QP's mutex.
class Change {
public:
    Change(mrc_qp& qp, const ibv_qp_attr& verbs, int verbs_mask, const mrc_qp_attr& attr, int mask)
        : qp_(qp), verbs_(verbs), verbs_mask_(verbs_mask), attr_(attr), mask_(mask) {}

    void apply() {
        check();
        tell_driver();
        remember();
    }

private:
    template <typename Value>
    Value given(int bit, const Value& value, std::type_identity_t<Value> otherwise) const {
        return (verbs_mask_ & bit) ? value : otherwise;
    }

    void check() const {
        require(given(IBV_QP_CUR_STATE, verbs_.cur_qp_state, from_) == from_,
                "the QP is not in cur_qp_state");
        check_transition({from_, to_, verbs_mask_, mask_}, qp_.context.strict);
        if ((mask_ & MRC_QP_HINT) && attr_.qp_hint) {
            require(&attr_.qp_hint->context == &qp_.context, "the hint is another context's");
        }
        const auto options =
            (mask_ & MRC_QP_VENDOR_CFG) ? vendor_options_of(attr_.vendor_cfg) : std::nullopt;
        if (options && from_ >= IBV_QPS_RTR) {
            require(*options == (qp_.pair.query_mrc().options & MRC_UAPI_QP_NO_FLOW_CONTROL),
                    "flow control cannot change after the move to RTR");
        }
    }

    void tell_driver() {
        if (from_ == IBV_QPS_RESET && to_ == IBV_QPS_ERR) {
            // RC has no such transition.
            qp_.pair.modify({.qp_state = IBV_QPS_INIT, .port_num = port_}, kRcToInit);
        }
        if (to_ != IBV_QPS_RTR || port_ == qp_.local.port) {
            make_transition();
            return;
        }
        // RC takes a port only in INIT.
        move_to_port(port_);
        try {
            make_transition();
        } catch (const std::system_error&) {
            move_to_port(qp_.local.port);
            throw;
        }
    }

    void move_to_port(uint8_t port) { qp_.pair.modify({.port_num = port}, IBV_QP_PORT); }

    void make_transition() {
        ibv_qp_attr rc{
            .qp_state = to_,
            .qp_access_flags =
                given(IBV_QP_ACCESS_FLAGS, verbs_.qp_access_flags, IBV_ACCESS_REMOTE_WRITE),
            .pkey_index = given(IBV_QP_PKEY_INDEX, verbs_.pkey_index, 0),
            .port_num = port_,
        };
        int rc_mask = IBV_QP_STATE | (verbs_mask_ & (IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX));
        mrc_uapi_qp_attr driver = to_driver(attr_, mask_);

        if (to_ == IBV_QPS_INIT) {
            rc_mask |= from_ == IBV_QPS_RESET ? kRcToInit : IBV_QP_PORT;
        } else if (to_ == IBV_QPS_RTR) {
            rc_mask |= kRcToRtr;
            add_peer(rc);
            add_vendor_options(driver);
        } else if (to_ == IBV_QPS_RTS && from_ == IBV_QPS_RTR) {
            rc_mask |= kRcToRts;
            rc.sq_psn = given(IBV_QP_SQ_PSN, verbs_.sq_psn, 0);
            rc.timeout = kRcTimeout;
            rc.retry_cnt = kRcRetries;
            if (qp_.local.hint) {
                add_hint(driver, qp_.local.hint->read());
            }
        }
        qp_.pair.modify(rc, rc_mask, &driver);
    }

    void add_peer(ibv_qp_attr& rc) const {
        rc.ah_attr = verbs_.ah_attr;
        // The NCCL plugin puts the peer's port here.
        rc.ah_attr.port_num = port_;
        rc.dest_qp_num = verbs_.dest_qp_num;
        rc.rq_psn = given(IBV_QP_RQ_PSN, verbs_.rq_psn, 0);
        rc.path_mtu = (verbs_mask_ & IBV_QP_PATH_MTU)
                          ? verbs_.path_mtu
                          : qp_.context.device.query_port(port_).active_mtu;
        // The command has one byte for it.
        require(rc.path_mtu >= IBV_MTU_256 && rc.path_mtu <= IBV_MTU_4096, "no such path MTU");
    }

    void add_vendor_options(mrc_uapi_qp_attr& driver) const {
        const uint8_t* vendor_cfg =
            (mask_ & MRC_QP_VENDOR_CFG) ? attr_.vendor_cfg : qp_.local.vendor_cfg.data();
        driver.mask |= MRC_UAPI_QP_OPTIONS;
        driver.options |= vendor_options_of(vendor_cfg).value_or(0);
    }

    void remember() noexcept {
        LocalAttributes& local = qp_.local;
        if (to_ == IBV_QPS_RESET) {
            local = {};
            return;
        }
        local.port = port_;
        copy_inert(verbs_, local.inert, verbs_mask_);
        if (mask_ & MRC_QP_HINT) {
            local.hint = use(attr_.qp_hint);
        }
        if (mask_ & MRC_QP_VENDOR_CFG) {
            std::ranges::copy(attr_.vendor_cfg, local.vendor_cfg.begin());
        }
    }

    static constexpr int kRcToInit =
        IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
    static constexpr int kRcToRtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    static constexpr int kRcToRts = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

    mrc_qp& qp_;
    // Members outside the masks may be uninitialized.
    const ibv_qp_attr& verbs_;
    const int verbs_mask_;
    const mrc_qp_attr& attr_;
    const int mask_;

    // Asked for each time, as a fault moves the QP to ERR unannounced.
    const ibv_qp_state from_ = qp_.pair.query(IBV_QP_STATE).qp_state;
    const ibv_qp_state to_ = given(IBV_QP_STATE, verbs_.qp_state, from_);
    const uint8_t port_ = given(IBV_QP_PORT, verbs_.port_num, qp_.local.port);
};

void require_structures(const ibv_qp_attr* verbs_attr, int verbs_mask, const mrc_qp_attr* attr,
                        int mask) {
    require((verbs_attr || !verbs_mask) && (attr || !mask), "a mask is set for a NULL structure");
}

}  // namespace

int mrc_modify_qp(mrc_qp* qp, ibv_qp_attr* verbs_attr, int verbs_mask, mrc_qp_attr* attr,
                  int mask) {
    static constexpr ibv_qp_attr kNoVerbsAttr{};
    static constexpr mrc_qp_attr kNoAttr{};
    return zero_or_errno([&] {
        require_all(qp);
        require_structures(verbs_attr, verbs_mask, attr, mask);
        const std::lock_guard lock(qp->mutex);
        Change(*qp, verbs_attr ? *verbs_attr : kNoVerbsAttr, verbs_mask, attr ? *attr : kNoAttr,
               mask)
            .apply();
    });
}

int mrc_query_qp(mrc_qp* qp, ibv_qp_attr* verbs_attr, int verbs_mask, mrc_qp_attr* attr, int mask,
                 mrc_qp_init_attr* init_attr) {
    return zero_or_errno([&] {
        require_all(qp);
        require_structures(verbs_attr, verbs_mask, attr, mask);
        const std::lock_guard lock(qp->mutex);
        if (verbs_attr) {
            *verbs_attr = qp->pair.query(verbs_mask);
            verbs_attr->cap = qp->granted.cap;
            verbs_attr->port_num = qp->local.port;
            copy_inert(qp->local.inert, *verbs_attr, kInertAttributes);
        }
        if (attr) {
            *attr = from_driver(qp->pair.query_mrc(), qp->local);
        }
        store(init_attr, qp->granted);
    });
}
