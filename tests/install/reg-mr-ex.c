// SPDX-License-Identifier: BSD-2-Clause
//
// Preloaded, it makes a program that was built for an older rdma-core register its memory with
// ibv_reg_mr_ex().

#include <infiniband/verbs.h>

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned int access) {
    struct ibv_mr_init_attr attr = {
        .length = length, .access = (int)access, .comp_mask = IBV_REG_MR_MASK_ADDR, .addr = addr};
    if (iova != (uintptr_t)addr) {
        attr.comp_mask |= IBV_REG_MR_MASK_IOVA;
        attr.iova = iova;
    }
    return ibv_reg_mr_ex(pd, &attr);
}

struct ibv_mr*(ibv_reg_mr_iova)(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                int access) {
    return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_mr*(ibv_reg_mr)(struct ibv_pd* pd, void* addr, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}
