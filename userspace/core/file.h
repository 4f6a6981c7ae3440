// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <unistd.h>

#include "core/error.h"

namespace mrc {

// Owns a file descriptor.
class File {
public:
    // Takes the result of the call that made it, and throws that call's errno if it failed.
    File(int fd, const char* what) : fd_(fd) {
        if (fd < 0) {
            fail(errno, what);
        }
    }
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() { close(fd_); }

    int fd() const noexcept { return fd_; }

private:
    int fd_;
};

}  // namespace mrc
