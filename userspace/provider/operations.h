// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "provider/private_abi.h"

// The verbs that we implement, each named as its slot in the table of libibverbs.
namespace mrc::provider {

// Returns false if the running libibverbs is not laid out like the one we were built for.
[[nodiscard]] bool install_operations(verbs_context& context) noexcept;

// context.cpp
void free_context(ibv_context* context) noexcept;
int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* input,
                    ibv_device_attr_ex* attr, size_t attr_size) noexcept;
int query_port(ibv_context* context, uint8_t port, ibv_port_attr* attr) noexcept;

// memory.cpp
ibv_pd* alloc_pd(ibv_context* context) noexcept;
int dealloc_pd(ibv_pd* pd) noexcept;
ibv_mr* reg_mr(ibv_pd* pd, void* start, size_t length, uint64_t iova, int access) noexcept;
#ifdef MRC_HAVE_reg_mr_ex
ibv_mr* reg_mr_ex(ibv_pd* pd, ibv_mr_init_attr* attr) noexcept;
#endif
int rereg_mr(LibraryMr* mr, int changes, ibv_pd* pd, void* start, size_t length,
             int access) noexcept;
int dereg_mr(LibraryMr* mr) noexcept;
ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) noexcept;
int dealloc_mw(ibv_mw* window) noexcept;
int bind_mw(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* bind) noexcept;

// cq.cpp
ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel,
                  int vector) noexcept;
ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attr) noexcept;
int resize_cq(ibv_cq* cq, int entries) noexcept;
int destroy_cq(ibv_cq* cq) noexcept;
int poll_cq(ibv_cq* cq, int capacity, ibv_wc* completions) noexcept;
int req_notify_cq(ibv_cq* cq, int solicited_only) noexcept;

// srq.cpp
ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr* attr) noexcept;
int destroy_srq(ibv_srq* srq) noexcept;
int modify_srq(ibv_srq* srq, ibv_srq_attr* attr, int mask) noexcept;
int query_srq(ibv_srq* srq, ibv_srq_attr* attr) noexcept;
int post_srq_recv(ibv_srq* srq, ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept;

// qp.cpp
ibv_qp* create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) noexcept;
ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr) noexcept;
int destroy_qp(ibv_qp* qp) noexcept;
int modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) noexcept;
int query_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init_attr) noexcept;
int post_send(ibv_qp* qp, ibv_send_wr* chain, ibv_send_wr** refused) noexcept;
int post_recv(ibv_qp* qp, ibv_recv_wr* chain, ibv_recv_wr** refused) noexcept;
int attach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) noexcept;
int detach_mcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) noexcept;
ibv_ah* create_ah(ibv_pd* pd, ibv_ah_attr* attr) noexcept;
int destroy_ah(ibv_ah* address) noexcept;

// wr_calls.cpp
void install_wr_calls(ibv_qp_ex& verbs) noexcept;

}  // namespace mrc::provider
