// SPDX-License-Identifier: BSD-2-Clause
// Copyright The Soft-MRC authors
//
// mpi-allreduce BYTES ROUNDS: sums that many bytes of integers over all ranks, with new values in
// each round. Every rank checks every sum, and rank 0 prints the time at which it has done so.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void fail(const char* cause) {
    fprintf(stderr, "error: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void sum_and_check(unsigned* terms, unsigned* sums, int count, unsigned round) {
    int rank, ranks;
    unsigned wrong = 0;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < count; i++) {
        terms[i] = i + round + rank;
    }
    MPI_Allreduce(terms, sums, count, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) {
        wrong |= sums[i] ^ ((i + round) * ranks + ranks * (ranks - 1) / 2);
    }
    if (wrong) {
        fail("a sum is wrong");
    }
}

int main(int argc, char** argv) {
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int count = argc == 3 ? atoi(argv[1]) / (int)sizeof(unsigned) : 0;
    if (count < 1) {
        fail("usage: mpi-allreduce BYTES ROUNDS");
    }
    unsigned* terms = calloc(count, sizeof(*terms));
    unsigned* sums = calloc(count, sizeof(*sums));
    if (!terms || !sums) {
        fail("out of memory");
    }

    // Libraries send a small message in another way than a large one.
    sum_and_check(terms, sums, 1, 0);
    for (int round = 1; round <= atoi(argv[2]); round++) {
        struct timespec now;

        sum_and_check(terms, sums, count, round);
        if (rank == 0) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            printf("correct at %lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
            fflush(stdout);
        }
    }
    free(terms);
    free(sums);
    return MPI_Finalize();
}
