// SPDX-License-Identifier: BSD-2-Clause
// Copyright The Soft-MRC authors
//
// gloo-allreduce DEVICE_A GID_A DEVICE_B GID_B ROUNDS: four ranks, alternately on the two devices,
// sum 1 MiB in each round and check every element.

#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/hash_store.h>
#include <gloo/transport/ibverbs/device.h>
#include <pthread.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kRanks = 4;
constexpr int kCount = 262144;

struct Job {
    gloo::rendezvous::HashStore store;
    pthread_barrier_t finished;
    int rounds;
};

void run_rank(Job& job, int rank, const char* device_name, int gid_index) {
    auto device = gloo::transport::ibverbs::CreateDevice({device_name, 1, gid_index});
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, kRanks);
    std::vector<int> data(kCount);

    // The test has its own limit, which knows how slow the kernel is.
    context->setTimeout(std::chrono::hours(1));
    context->connectFullMesh(job.store, device);
    gloo::AllreduceRingChunked<int> sum(context, {data.data()}, kCount);
    for (int round = 0; round < job.rounds; round++) {
        for (int i = 0; i < kCount; i++) {
            data[i] = i + round + rank;
        }
        sum.run();
        for (int i = 0; i < kCount; i++) {
            if (data[i] != (i + round) * kRanks + kRanks * (kRanks - 1) / 2) {
                std::fprintf(stderr, "rank %d: sum %d of round %d is wrong\n", rank, i, round);
                std::_Exit(1);
            }
        }
    }
    dprintf(1, "rank %d: all sums correct\n", rank);
    // Gloo has no orderly end: a rank that closes its QPs fails those of the others.
    pthread_barrier_wait(&job.finished);
    std::_Exit(0);
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 6) {
        std::fputs("usage: gloo-allreduce DEVICE_A GID_A DEVICE_B GID_B ROUNDS\n", stderr);
        return 2;
    }
    Job job;
    job.rounds = std::stoi(argv[5]);
    pthread_barrier_init(&job.finished, nullptr, kRanks);

    std::vector<std::thread> ranks;
    for (int rank = 0; rank < kRanks; rank++) {
        char** own = argv + 1 + rank % 2 * 2;
        ranks.emplace_back(run_rank, std::ref(job), rank, own[0], std::stoi(own[1]));
    }
    for (auto& rank : ranks) {
        rank.join();
    }
}
