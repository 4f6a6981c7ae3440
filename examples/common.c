/* SPDX-License-Identifier: BSD-2-Clause */
#include "common.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* An IPv4 address comes out mapped, as it is in a GID. */
static struct sockaddr_in6 resolve(const char *address, const char *port) {
    const struct addrinfo hints = {.ai_family = AF_INET6, .ai_flags = AI_V4MAPPED};
    struct addrinfo *found;
    const int error = getaddrinfo(address, port, &hints, &found);
    if (error) {
        errx(1, "%s: %s", address, gai_strerror(error));
    }
    const struct sockaddr_in6 result = *(struct sockaddr_in6 *)found->ai_addr;
    freeaddrinfo(found);
    return result;
}

static bool find_gid(struct device *device, const struct in6_addr *address) {
    struct ibv_gid_entry table[1024];
    const ssize_t count = ibv_query_gid_table(device->verbs, table, 1024, 0);
    for (ssize_t i = 0; i < count; i++) {
        if (table[i].gid_type == IBV_GID_TYPE_ROCE_V2 && !memcmp(&table[i].gid, address, 16)) {
            device->gid = table[i];
            return true;
        }
    }
    return false;
}

bool find_device(const char *address, bool with_mrc, struct device *device) {
    const struct in6_addr wanted = resolve(address, NULL).sin6_addr;
    struct ibv_device **list;
    MUST(list = ibv_get_device_list(NULL));
    device->pd = NULL;
    for (struct ibv_device **each = list; *each && !device->pd; each++) {
        struct mrc_device_attr attr;
        int has_mrc;
        MUST(device->verbs = ibv_open_device(*each));
        MUST(mrc_query_device(device->verbs, &attr, &has_mrc) == 0);
        if (has_mrc == with_mrc && find_gid(device, &wanted)) {
            MUST(device->pd = ibv_alloc_pd(device->verbs));
        } else {
            ibv_close_device(device->verbs);
        }
    }
    ibv_free_device_list(list);
    return device->pd != NULL;
}

struct device need_device(const char *address, bool with_mrc) {
    struct device device;
    if (!find_device(address, with_mrc, &device)) {
        errx(1, "no %s device has the address %s", with_mrc ? "MRC" : "RoCE", address);
    }
    return device;
}

struct ibv_mr *allocate(const struct device *device, size_t size) {
    const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    void *memory;
    struct ibv_mr *region;
    MUST(memory = calloc(1, size));
    MUST(region = ibv_reg_mr(device->pd, memory, size, access));
    return region;
}

static int bound_socket(const char *address, const char *port) {
    const struct sockaddr_in6 local = resolve(address, port);
    const int fd = socket(AF_INET6, SOCK_STREAM, 0);
    MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    MUST(bind(fd, (const struct sockaddr *)&local, sizeof(local)) == 0);
    return fd;
}

int tcp_listen(const char *address) {
    const int fd = bound_socket(address, "18600");
    MUST(listen(fd, 1) == 0);
    return fd;
}

int tcp_connect(const char *address, const char *peer) {
    const struct sockaddr_in6 remote = resolve(peer, "18600");
    /* The peer may start up to a minute after us. */
    for (int tries = 600;; tries--) {
        const int fd = bound_socket(address, NULL);
        if (connect(fd, (const struct sockaddr *)&remote, sizeof(remote)) == 0) {
            return fd;
        }
        if (errno != ECONNREFUSED || tries == 0) {
            err(1, "cannot connect to %s", peer);
        }
        close(fd);
        usleep(100000);
    }
}

int tcp_meet(const char *address, const char *peer) {
    const int fd = peer ? tcp_connect(address, peer) : accept(tcp_listen(address), NULL, NULL);
    MUST(fd >= 0);
    return fd;
}

void tcp_swap(int socket, const void *ours, void *theirs, size_t size) {
    if (send(socket, ours, size, MSG_NOSIGNAL) != (ssize_t)size ||
        recv(socket, theirs, size, MSG_WAITALL) != (ssize_t)size) {
        errx(1, "the peer has gone");
    }
}

void tcp_barrier(int socket) {
    tcp_swap(socket, "", &(char){0}, 1);
}

struct card swap_cards(int socket, const struct device *device, uint32_t qpn,
                       const struct ibv_mr *target) {
    struct ibv_port_attr port;
    MUST(ibv_query_port(device->verbs, device->gid.port_num, &port) == 0);
    const struct card ours = {device->gid.gid, (uintptr_t)target->addr, target->rkey, qpn,
                              port.active_mtu};
    struct card theirs;
    tcp_swap(socket, &ours, &theirs, sizeof(ours));
    theirs.mtu = theirs.mtu < ours.mtu ? theirs.mtu : ours.mtu;
    return theirs;
}

struct ibv_qp_attr path_to(const struct card *peer, const struct device *device) {
    return (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTR,
        .path_mtu = peer->mtu,
        .dest_qp_num = peer->qpn,
        .ah_attr = {.grh = {.dgid = peer->gid,
                            .sgid_index = device->gid.gid_index,
                            .hop_limit = 64},
                    .is_global = 1,
                    .port_num = device->gid.port_num},
    };
}

struct link link_up(struct mrc_context *context, const struct device *device, int socket,
                    const struct ibv_mr *target, uint32_t immediates) {
    enum { SENDS = 16 };
    struct link link;
    MUST(mrc_create_comp_channel(context, &link.channel) == 0);
    MUST(link.cq = mrc_create_cq(context, SENDS + immediates, NULL, link.channel, 0));
    struct mrc_qp_init_attr init = {
        .send_cq = link.cq,
        .recv_cq = link.cq,
        .cap = {.max_send_wr = SENDS, .max_recv_wr = immediates, .max_send_sge = 1},
        .pd = device->pd,
    };
    MUST(link.qp = mrc_create_qp(context, &init));

    /* A controller hands out profile ids. 0 is the device's default. */
    const char *profile = getenv("MRC_QP_EV_PROFILE_ID");
    struct mrc_qp_attr mrc = {.profile.ev_profile_id = profile ? strtoull(profile, NULL, 10) : 0};
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = device->gid.port_num};
    MUST(mrc_modify_qp(link.qp, &attr, IBV_QP_STATE | IBV_QP_PORT, &mrc, MRC_QP_EV_PROFILE_ID) ==
         0);

    /* An immediate that finds no receive is fatal, so they are posted before the peer can send. */
    for (uint32_t i = 0; i < immediates; i++) {
        struct ibv_recv_wr receive = {.wr_id = i}, *bad;
        MUST(mrc_post_recv(link.qp, &receive, &bad) == 0);
    }

    uint32_t qpn;
    MUST(mrc_get_qpn(link.qp, &qpn) == 0);
    link.peer = swap_cards(socket, device, qpn, target);
    attr = path_to(&link.peer, device);
    const int path_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN;
    MUST(mrc_modify_qp(link.qp, &attr, path_mask, NULL, 0) == 0);
    attr.qp_state = IBV_QPS_RTS;
    MUST(mrc_modify_qp(link.qp, &attr, IBV_QP_STATE, NULL, 0) == 0);
    tcp_barrier(socket);
    return link;
}

struct ibv_wc link_await(const struct link *link) {
    struct ibv_wc wc;
    for (;;) {
        /* Arm first: a completion then either shows in the poll or raises an event. */
        MUST(mrc_req_notify_cq(link->cq, 0) == 0);
        const int count = mrc_poll_cq(link->cq, 1, &wc);
        MUST(count >= 0);
        if (count == 1) {
            break;
        }
        struct mrc_cq *cq;
        void *cq_context;
        MUST(mrc_get_cq_event(link->channel, &cq, &cq_context) == 0);
        mrc_ack_cq_events(cq, 1);
    }
    if (wc.status != IBV_WC_SUCCESS) {
        errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
    }
    return wc;
}

struct ibv_send_wr write_request(struct ibv_sge *sge, const struct card *peer, size_t offset,
                                 uint32_t immediate) {
    return (struct ibv_send_wr){
        .sg_list = sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .send_flags = IBV_SEND_SIGNALED,
        .imm_data = htonl(immediate),
        .wr.rdma = {.remote_addr = peer->address + offset, .rkey = peer->rkey},
    };
}
