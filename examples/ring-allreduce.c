/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sums a vector over a ring of hosts, so that each ends up with the total, and checks it.
 * Start it on each host, with that host's position in the list:
 *
 *   mrc-example-ring-allreduce RANK ADDRESS0 ADDRESS1 ...
 *
 * The vector has one chunk for each of the N hosts. In each of 2 (N - 1) steps a host passes one
 * chunk on and takes another. In the first half it adds what it takes, in the second it keeps it.
 */

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common.h"

enum { CHUNK = 8192 };
typedef uint64_t chunk[CHUNK];

static uint64_t contribution(int rank, size_t index) {
    return (rank + 1) * (index + 1);
}

static void allreduce(int rank, int hosts, const struct ibv_mr *vector, const struct ibv_mr *inbox,
                      const struct link *next, const struct link *previous) {
    chunk *chunks = vector->addr;
    /* Each step has a slot of its own, as a fast neighbour may be several steps ahead. */
    const chunk *slots = inbox->addr;
    for (int step = 0; step < 2 * (hosts - 1); step++) {
        const int given = (rank + 2 * hosts - step) % hosts;
        struct ibv_sge sge = {(uintptr_t)chunks[given], sizeof(chunk), vector->lkey};
        struct ibv_send_wr write = write_request(&sge, &next->peer, step * sizeof(chunk), step),
                           *bad;
        MUST(mrc_post_send(next->qp, &write, &bad) == 0);

        link_await(previous);
        uint64_t *taken = chunks[(given + hosts - 1) % hosts];
        for (size_t i = 0; i < CHUNK; i++) {
            taken[i] = slots[step][i] + (step < hosts - 1 ? taken[i] : 0);
        }
        /* Until then the write may be resent, and its chunk must not change. */
        link_await(next);
    }
}

int main(int argc, char **argv) {
    const int hosts = argc - 2;
    char *end = NULL;
    const long rank = hosts >= 2 ? strtol(argv[1], &end, 10) : -1;
    if (rank < 0 || rank >= hosts || end == argv[1] || *end) {
        errx(2, "usage: %s RANK ADDRESS0 ADDRESS1 ...", argv[0]);
    }
    char **addresses = argv + 2;
    const int steps = 2 * (hosts - 1);
    const size_t length = (size_t)hosts * CHUNK;

    const struct device device = need_device(addresses[rank], true);
    const struct ibv_mr *vector = allocate(&device, hosts * sizeof(chunk));
    const struct ibv_mr *inbox = allocate(&device, steps * sizeof(chunk));
    uint64_t *values = vector->addr;
    for (size_t i = 0; i < length; i++) {
        values[i] = contribution(rank, i);
    }

    const int listener = tcp_listen(addresses[rank]);
    const int to_next = tcp_connect(addresses[rank], addresses[(rank + 1) % hosts]);
    const int to_previous = accept(listener, NULL, NULL);
    MUST(to_previous >= 0);

    /* If all began on the same side, each would wait for its neighbour. */
    struct mrc_context *context;
    struct link next, previous;
    MUST(context = mrc_create_context(device.verbs, NULL));
    if (rank == 0) {
        next = link_up(context, &device, to_next, inbox, 0);
        previous = link_up(context, &device, to_previous, inbox, steps);
    } else {
        previous = link_up(context, &device, to_previous, inbox, steps);
        next = link_up(context, &device, to_next, inbox, 0);
    }

    allreduce(rank, hosts, vector, inbox, &next, &previous);
    /* A QP must stay until its peer has every acknowledgement. */
    tcp_barrier(rank == 0 ? to_next : to_previous);
    tcp_barrier(rank == 0 ? to_previous : to_next);
    MUST(mrc_destroy_context(context) == 0);

    for (size_t i = 0; i < length; i++) {
        for (int host = 0; host < hosts; host++) {
            values[i] -= contribution(host, i);
        }
        if (values[i] != 0) {
            errx(1, "rank %ld: sum %zu is wrong", rank, i);
        }
    }
    printf("rank %ld: all %zu sums are right\n", rank, length);
    return 0;
}
