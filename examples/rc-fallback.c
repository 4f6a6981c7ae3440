/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sends a message over MRC if both hosts have it, and else over plain RC, as through rxe.
 * The two protocols cannot talk to each other, so the hosts agree before either makes a QP.
 *
 *   on the server:  mrc-example-rc-fallback ADDRESS
 *   on the client:  mrc-example-rc-fallback ADDRESS SERVER
 */

#include <stdio.h>
#include <string.h>

#include "common.h"

static const char MESSAGE[] = "hello";

static struct ibv_send_wr message_request(struct ibv_sge *sge, const struct ibv_mr *region,
                                          const struct card *peer) {
    memcpy(region->addr, MESSAGE, sizeof(MESSAGE));
    *sge = (struct ibv_sge){(uintptr_t)region->addr, sizeof(MESSAGE), region->lkey};
    return write_request(sge, peer, 0, 0);
}

static void over_mrc(const struct device *device, int socket, const struct ibv_mr *region,
                     bool is_client) {
    struct mrc_context *context;
    MUST(context = mrc_create_context(device->verbs, NULL));
    const struct link link = link_up(context, device, socket, region, 1);
    if (is_client) {
        struct ibv_sge sge;
        struct ibv_send_wr write = message_request(&sge, region, &link.peer), *bad;
        MUST(mrc_post_send(link.qp, &write, &bad) == 0);
    }
    link_await(&link);
}

static struct card connect_rc(struct ibv_qp *qp, const struct device *device, int socket,
                              const struct ibv_mr *region) {
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .port_num = device->gid.port_num,
                               .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
    int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    MUST(ibv_modify_qp(qp, &attr, mask) == 0);
    struct ibv_recv_wr receive = {0}, *bad;
    MUST(ibv_post_recv(qp, &receive, &bad) == 0);

    const struct card peer = swap_cards(socket, device, qp->qp_num, region);
    attr = path_to(&peer, device);
    mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    MUST(ibv_modify_qp(qp, &attr, mask) == 0);
    attr = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS, .timeout = 18, .retry_cnt = 7};
    mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
    MUST(ibv_modify_qp(qp, &attr, mask) == 0);
    tcp_barrier(socket);
    return peer;
}

static void over_rc(const struct device *device, int socket, const struct ibv_mr *region,
                    bool is_client) {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    MUST(cq = ibv_create_cq(device->verbs, 2, NULL, NULL, 0));
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    MUST(qp = ibv_create_qp(device->pd, &init));
    const struct card peer = connect_rc(qp, device, socket, region);
    if (is_client) {
        struct ibv_sge sge;
        struct ibv_send_wr write = message_request(&sge, region, &peer), *bad;
        MUST(ibv_post_send(qp, &write, &bad) == 0);
    }
    struct ibv_wc wc;
    int count;
    while ((count = ibv_poll_cq(cq, 1, &wc)) == 0) {
    }
    if (count < 0 || wc.status != IBV_WC_SUCCESS) {
        errx(1, "the write failed");
    }
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        errx(2, "usage: %s ADDRESS [SERVER]", argv[0]);
    }
    const char *server = argv[2];
    struct device device;
    const char we_have_mrc = find_device(argv[1], true, &device);
    char they_have_mrc;
    const int socket = tcp_meet(argv[1], server);
    tcp_swap(socket, &we_have_mrc, &they_have_mrc, 1);

    const bool use_mrc = we_have_mrc && they_have_mrc;
    if (!use_mrc) {
        device = need_device(argv[1], false);
    }
    const struct ibv_mr *region = allocate(&device, sizeof(MESSAGE));
    (use_mrc ? over_mrc : over_rc)(&device, socket, region, server != NULL);
    tcp_barrier(socket);

    if (memcmp(region->addr, MESSAGE, sizeof(MESSAGE)) != 0) {
        errx(1, "the message is damaged");
    }
    printf("%s \"%s\" over %s on %s\n", server ? "sent" : "received", MESSAGE,
           use_mrc ? "MRC" : "RC", ibv_get_device_name(device.verbs->device));
    return 0;
}
