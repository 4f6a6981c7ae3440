# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""rping, judged by what it prints.

Its status is of no use: as it ends, it closes the channel that its other thread may be reading.
"""

from job import listens_on_cm, ports

# Its messages take the same pipe as its data, so that none lands in the middle of a line.
_BRIEFLY = ("sh", "-c", 'stdbuf -oL rping "$@" 2>&1 | cut -c 1-60', "-")


def start(job, address, rounds, size):
    port = next(ports)
    options = ["-a", address, "-p", port, "-C", str(rounds), "-S", str(size), "-V"]
    job.serve(listens_on_cm, port, *_BRIEFLY, *options, "-s")
    job.start(*_BRIEFLY, *options, "-c", "-v")


def correct_rounds(output):
    """The client prints a round's data once it has got back what it sent."""
    return output.count("ping data: rdma-ping-")
