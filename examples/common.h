/* SPDX-License-Identifier: BSD-2-Clause */
/* What the examples share. Any failure ends the program with a message. */
#pragma once

#include <err.h>
#include <mrc.h>
#include <stdbool.h>

/* For a call that sets errno, as all of libmrc's do. */
#define MUST(succeeds)               \
    do {                             \
        if (!(succeeds)) {           \
            err(1, "%s", #succeeds); \
        }                            \
    } while (0)

/* An open device, and where it has the local address. */
struct device {
    struct ibv_context *verbs;
    struct ibv_pd *pd;
    struct ibv_gid_entry gid;
};

/* Looks among the devices that have MRC, or among those that lack it. */
bool find_device(const char *address, bool with_mrc, struct device *device);
struct device need_device(const char *address, bool with_mrc);
struct ibv_mr *allocate(const struct device *device, size_t size);

/* MRC has no connection manager, so peers meet over TCP, on port 18600. */
int tcp_listen(const char *address);
int tcp_connect(const char *address, const char *peer);
/* Connects to the peer, or without one waits to be connected to. */
int tcp_meet(const char *address, const char *peer);
/* Both ends call it. It also serves as a barrier. */
void tcp_swap(int socket, const void *ours, void *theirs, size_t size);
void tcp_barrier(int socket);

/* What one end must know of the other. It is sent as it is, so both need one byte order. */
struct card {
    union ibv_gid gid;
    uint64_t address;
    uint32_t rkey;
    uint32_t qpn;
    enum ibv_mtu mtu;
};

/* Returns the peer's. Its MTU is then the one that both can carry. */
struct card swap_cards(int socket, const struct device *device, uint32_t qpn,
                       const struct ibv_mr *target);
/* The verbs attributes for the move to RTR. */
struct ibv_qp_attr path_to(const struct card *peer, const struct device *device);

/* A connected MRC QP, whose sends and receives complete into one CQ. */
struct link {
    struct mrc_comp_channel *channel;
    struct mrc_cq *cq;
    struct mrc_qp *qp;
    struct card peer;
};

/* Lets the peer write to `target`, and send that many immediates. Returns once both are ready. */
struct link link_up(struct mrc_context *context, const struct device *device, int socket,
                    const struct ibv_mr *target, uint32_t immediates);
/* Sleeps until the next completion, which must be a success. */
struct ibv_wc link_await(const struct link *link);

/* A signalled Write with Immediate. It points to *sge. */
struct ibv_send_wr write_request(struct ibv_sge *sge, const struct card *peer, size_t offset,
                                 uint32_t immediate);
