// SPDX-License-Identifier: BSD-2-Clause
// Copyright The Soft-MRC authors
//
// nccl-net LIBRARY ADDRESS DEVICE_A DEVICE_B ROUNDS: drives NCCL's own IB transport on host memory,
// as its proxy thread would, and checks every byte. That needs no GPU. The library does not export
// the transport's table of functions, so ADDRESS is what nm gives for ncclNetIb.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The start of the table, in versions 11 and 12 of the interface.
struct net {
    const char* name;
    int (*init)(void** ctx, uint64_t id, int* traffic_class, void* log, void* profile);
    int (*devices)(int* count);
    int (*properties)(int dev, void* properties);
    int (*listen)(void* ctx, int dev, void* handle, void** listener);
    int (*connect)(void* ctx, int dev, void* handle, void** comm, void** offload);
    int (*accept)(void* listener, void** comm, void** offload);
    int (*reg)(void* comm, void* data, size_t size, int type, void** mr);
    void* reg_dmabuf;
    int (*dereg)(void* comm, void* mr);
    int (*send)(void* comm, void* data, size_t size, int tag, void* mr, void* profile, void** req);
    int (*recv)(void* comm, int n, void** data, size_t* sizes, int* tags, void** mrs,
                void** profiles, void** req);
    int (*flush)(void* comm, int n, void** data, int* sizes, void** mrs, void** req);
    int (*test)(void* req, int* done, int* sizes);
    int (*close_send)(void* comm);
    int (*close_recv)(void* comm);
    int (*close_listen)(void* listener);
};

enum { DEPTH = 4, GROUP = 2, SLOT = 256 << 10, TOTAL = DEPTH * GROUP * SLOT, HOST = 1 };
#define MUST(x)                                  \
    do {                                         \
        if (!(x)) {                              \
            fprintf(stderr, "failed: %s\n", #x); \
            exit(1);                             \
        }                                        \
    } while (0)

static struct net* net;
static void *tx, *rx, *tx_mr, *rx_mr;
static unsigned char *source, *target;

static void logger(int level, unsigned long flags, const char* file, int line, const char* format,
                   ...) {
    va_list args;

    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

static int find(const char* name) {
    int count;

    MUST(!net->devices(&count));
    for (int dev = 0; dev < count; dev++) {
        char* properties[128] = {};

        MUST(!net->properties(dev, properties));
        if (!strcmp(properties[0], name))
            return dev;
    }
    MUST(!"the device is listed");
}

static void await(void* req, int* sizes) {
    for (int done = !req; !done; sched_yield())
        MUST(!net->test(req, &done, sizes));
}

// DEPTH receives in flight, each for n sends of this size.
static void exchange(int size, int n) {
    void *recvs[DEPTH] = {}, *sends[DEPTH][GROUP] = {}, *data[DEPTH][GROUP];
    void *mrs[GROUP] = {rx_mr, rx_mr}, *profiles[GROUP] = {};
    size_t room[GROUP] = {SLOT, SLOT};
    int tags[GROUP] = {0, 1};

    memset(target, 0, TOTAL);
    for (int d = 0; d < DEPTH; d++) {
        for (int g = 0; g < n; g++)
            data[d][g] = target + (d * GROUP + g) * SLOT;
        while (!recvs[d])
            MUST(!net->recv(rx, n, data[d], room, tags, mrs, profiles, &recvs[d]));
    }
    for (int d = 0; d < DEPTH; d++)
        for (int g = 0; g < n; g++)
            for (; !sends[d][g]; sched_yield())
                MUST(!net->send(tx, source + (d * GROUP + g) * SLOT, size, g, tx_mr, NULL,
                                &sends[d][g]));
    for (int d = 0; d < DEPTH; d++) {
        void* flush = NULL;
        int sizes[8];

        await(recvs[d], sizes);
        MUST(!net->flush(rx, n, data[d], sizes, mrs, &flush));
        await(flush, NULL);
        for (int g = 0; g < n; g++) {
            MUST(sizes[g] == size);
            MUST(!memcmp(data[d][g], source + (d * GROUP + g) * SLOT, size));
        }
    }
    for (int d = 0; d < DEPTH; d++)
        for (int g = 0; g < n; g++)
            await(sends[d][g], NULL);
}

int main(int argc, char** argv) {
    static const int sizes[] = {0, 8, 4097, 65536, SLOT};
    void *library, *ctx, *listener, *offload[2] = {};
    int traffic_class = -1, a, b;
    char handle[128] = {};
    struct link_map* map;

    MUST(argc == 6);
    library = dlopen(argv[1], RTLD_LAZY);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    MUST(!dlinfo(library, RTLD_DI_LINKMAP, &map));
    net = (void*)(map->l_addr + strtoul(argv[2], NULL, 16));
    printf("transport %s\n", net->name);
    MUST(!net->init(&ctx, 1, &traffic_class, logger, NULL));
    a = find(argv[3]);
    b = find(argv[4]);
    MUST(!net->listen(ctx, b, handle, &listener));
    for (; !tx || !rx; sched_yield()) {
        MUST(tx || !net->connect(ctx, a, handle, &tx, &offload[0]));
        MUST(rx || !net->accept(listener, &rx, &offload[1]));
    }
    MUST((source = aligned_alloc(4096, TOTAL)) && (target = aligned_alloc(4096, TOTAL)));
    for (uint32_t i = 0; i < TOTAL; i++)
        source[i] = i * 2654435761u >> 24;
    MUST(!net->reg(tx, source, TOTAL, HOST, &tx_mr));
    MUST(!net->reg(rx, target, TOTAL, HOST, &rx_mr));
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
        for (int n = 1; n <= GROUP; n++)
            exchange(sizes[i], n);
    // Enough small messages to wrap the ring of clear-to-send slots.
    for (int i = 0; i < 70; i++)
        exchange(64, 1);
    for (int round = 0; round < atoi(argv[5]); round++)
        exchange(SLOT, GROUP);
    MUST(!net->dereg(tx, tx_mr) && !net->dereg(rx, rx_mr));
    MUST(!net->close_send(tx) && !net->close_recv(rx) && !net->close_listen(listener));
    puts("all bytes correct");
    return 0;
}
