// SPDX-License-Identifier: BSD-2-Clause
//
// The ibv_wr_*() calls. They return nothing, so ibv_wr_complete() reports the first fault.

#include "provider/objects.h"
#include "provider/operations.h"

namespace mrc::provider {
namespace {

SendRing& sends_of(ibv_qp_ex* qp) {
    return Qp::of(qp).pair.sends();
}

void add(ibv_qp_ex* qp, WorkRequest request) {
    request.wr_id = qp->wr_id;
    request.send_flags = qp->wr_flags;
    sends_of(qp).add(request);
}

template <ibv_wr_opcode kOpcode>
void add_rdma(ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_addr) {
    add(qp, {.opcode = kOpcode, .remote_addr = remote_addr, .rkey = rkey});
}

template <ibv_wr_opcode kOpcode>
void add_invalidation(ibv_qp_ex* qp, uint32_t rkey) {
    add(qp, {.opcode = kOpcode, .rkey = rkey});
}

void add_write_imm(ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_addr, __be32 imm_data) {
    add(qp, {.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
             .remote_addr = remote_addr,
             .rkey = rkey,
             .imm_data = imm_data});
}

void add_compare_swap(ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_addr, uint64_t compare,
                      uint64_t swap) {
    add(qp, {.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
             .remote_addr = remote_addr,
             .rkey = rkey,
             .compare_add = compare,
             .swap = swap});
}

void add_fetch_add(ibv_qp_ex* qp, uint32_t rkey, uint64_t remote_addr, uint64_t addend) {
    add(qp, {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
             .remote_addr = remote_addr,
             .rkey = rkey,
             .compare_add = addend});
}

template <typename... Arguments>
void refuse(ibv_qp_ex* qp, Arguments... /*unused*/) {
    sends_of(qp).spoil(EOPNOTSUPP);
}

// A template, because only some releases have wr_flush.
template <typename ExtendedQp>
void refuse_other_calls(ExtendedQp& qp) {
    qp.wr_atomic_write = refuse;
    qp.wr_send_tso = refuse;
    qp.wr_set_xrc_srqn = refuse;
    if constexpr (requires { qp.wr_flush; }) {
        qp.wr_flush = refuse;
    }
}

}  // namespace

void install_wr_calls(ibv_qp_ex& verbs) noexcept {
    verbs.wr_start = [](ibv_qp_ex* qp) { sends_of(qp).begin(); };
    verbs.wr_complete = [](ibv_qp_ex* qp) { return sends_of(qp).commit(); };
    verbs.wr_abort = [](ibv_qp_ex* qp) { sends_of(qp).abort(); };

    verbs.wr_rdma_write = add_rdma<IBV_WR_RDMA_WRITE>;
    verbs.wr_rdma_write_imm = add_write_imm;
    verbs.wr_rdma_read = add_rdma<IBV_WR_RDMA_READ>;
    verbs.wr_atomic_cmp_swp = add_compare_swap;
    verbs.wr_atomic_fetch_add = add_fetch_add;
    verbs.wr_send = [](ibv_qp_ex* qp) { add(qp, {.opcode = IBV_WR_SEND}); };
    verbs.wr_send_imm = [](ibv_qp_ex* qp, __be32 imm_data) {
        add(qp, {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = imm_data});
    };
    verbs.wr_send_inv = add_invalidation<IBV_WR_SEND_WITH_INV>;
    verbs.wr_local_inv = add_invalidation<IBV_WR_LOCAL_INV>;
    verbs.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* window, uint32_t rkey,
                          const ibv_mw_bind_info* info) {
        add(qp, bind_request(*window, rkey, *info));
    };

    verbs.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* address, uint32_t qpn, uint32_t qkey) {
        sends_of(qp).set_target(address, qpn, qkey);
    };
    verbs.wr_set_sge = [](ibv_qp_ex* qp, uint32_t lkey, uint64_t addr, uint32_t length) {
        const ibv_sge sge{.addr = addr, .length = length, .lkey = lkey};
        sends_of(qp).set_sges({&sge, 1});
    };
    verbs.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* sges) {
        sends_of(qp).set_sges({sges, count});
    };
    verbs.wr_set_inline_data = [](ibv_qp_ex* qp, void* addr, size_t length) {
        const ibv_data_buf buffer{.addr = addr, .length = length};
        sends_of(qp).set_inline({&buffer, 1});
    };
    verbs.wr_set_inline_data_list = [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
        sends_of(qp).set_inline({buffers, count});
    };

    refuse_other_calls(verbs);
}

}  // namespace mrc::provider
