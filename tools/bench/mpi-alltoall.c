// SPDX-License-Identifier: BSD-2-Clause
// Copyright The Soft-MRC authors
//
// mpi-alltoall BYTES ROUNDS: every rank sends that many bytes to every other, with new values in
// each round, and checks all that it receives.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char* cause) {
    fprintf(stderr, "error: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static unsigned word(unsigned from, unsigned to, unsigned round, unsigned index) {
    return ((from * 1021 + to) * 65521 + round) * 2654435761U + index;
}

int main(int argc, char** argv) {
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int count = argc == 3 ? atoi(argv[1]) / (int)sizeof(unsigned) : 0;
    if (count < 1) {
        fail("usage: mpi-alltoall BYTES ROUNDS");
    }
    const size_t words = (size_t)count * ranks;
    unsigned* out = calloc(words, sizeof(*out));
    unsigned* in = calloc(words, sizeof(*in));
    if (!out || !in) {
        fail("out of memory");
    }

    for (int round = 1; round <= atoi(argv[2]); round++) {
        for (size_t i = 0; i < words; i++) {
            out[i] = word(rank, i / count, round, i % count);
        }
        MPI_Alltoall(out, count, MPI_UNSIGNED, in, count, MPI_UNSIGNED, MPI_COMM_WORLD);
        for (size_t i = 0; i < words; i++) {
            if (in[i] != word(i / count, rank, round, i % count)) {
                fail("a word is wrong");
            }
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d ranks have exchanged every byte correctly\n", ranks);
    }
    free(out);
    free(in);
    return MPI_Finalize();
}
