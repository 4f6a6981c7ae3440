/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes a megabyte to another host. Its packets land in any order, and the immediate tells the
 * receiver that all of them have.
 *
 *   on the receiver:  mrc-example-write-imm ADDRESS
 *   on the writer:    mrc-example-write-imm ADDRESS RECEIVER
 */

#include <arpa/inet.h>
#include <stdio.h>

#include "common.h"

enum { WORDS = 256 * 1024 };

static void write_words(const struct link *link, const struct ibv_mr *region) {
    uint32_t *words = region->addr;
    for (uint32_t i = 0; i < WORDS; i++) {
        words[i] = ~i;
    }
    struct ibv_sge sge = {(uintptr_t)words, region->length, region->lkey};
    struct ibv_send_wr write = write_request(&sge, &link->peer, 0, WORDS), *bad;
    MUST(mrc_post_send(link->qp, &write, &bad) == 0);
    link_await(link);
    printf("wrote %d words\n", WORDS);
}

static void receive_words(const struct link *link, const uint32_t *words) {
    const uint32_t count = ntohl(link_await(link).imm_data);
    for (uint32_t i = 0; i < WORDS; i++) {
        if (words[i] != ~i) {
            errx(1, "word %u is wrong", i);
        }
    }
    printf("received %u words intact\n", count);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        errx(2, "usage: %s ADDRESS [RECEIVER]", argv[0]);
    }
    const char *receiver = argv[2];
    const struct device device = need_device(argv[1], true);
    const struct ibv_mr *region = allocate(&device, WORDS * sizeof(uint32_t));

    struct mrc_context_attr versions = {.mrc_api_version_used = MRC_API_VER_USED};
    struct mrc_context *context;
    MUST(context = mrc_create_context(device.verbs, &versions));
    const int socket = tcp_meet(argv[1], receiver);
    const struct link link = link_up(context, &device, socket, region, 1);
    if (receiver) {
        write_words(&link, region);
    } else {
        receive_words(&link, region->addr);
    }
    /* The receiver's QP must stay until the writer has its acknowledgement. */
    tcp_barrier(socket);
    MUST(mrc_destroy_context(context) == 0);
    return 0;
}
