// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "core/file.h"
#include "support/fixture.h"

namespace selftest {

inline void set_injection(const std::string& file, const char* value) {
    if (!(std::ofstream("/sys/kernel/debug/" + file) << value << std::flush)) {
        throw std::runtime_error("cannot set " + file + "; this needs tools/vm --debug-kernel");
    }
}

// Makes every kind of allocation liable to fail, without a stack trace.
inline void prepare_injection() {
    for (const std::string kind : {"failslab/", "fail_page_alloc/", "fail_usercopy/"}) {
        set_injection(kind + "verbose", "0");
    }
    set_injection("failslab/ignore-gfp-wait", "N");
    set_injection("fail_page_alloc/ignore-gfp-wait", "N");
    set_injection("fail_page_alloc/ignore-gfp-highmem", "N");
    set_injection("fail_page_alloc/min-order", "0");
}

struct Operation {
    const char* name;
    // Returns 0 or an errno.
    std::function<int()> call;
    // Restores the state before the call, whether that worked or not.
    std::function<void()> undo = [] {};
    // What a call that found no memory must leave as it was.
    std::function<std::string()> state = [] { return ""; };
    // Code that is not ours reports some of its failed allocations as other errors.
    bool any_error = false;
    // Past the first kAlwaysTried allocations, only one in so many is made to fail.
    int stride = 1;
};

constexpr int kAlwaysTried = 64;

// Fails the first allocation or copy of the call, then the second, and so on to the last.
inline void fail_each_allocation(const Operation& operation) {
    prepare_injection();
    const mrc::File countdown(open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC), "fail-nth");
    const std::string before = operation.state();
    int refusals = 0;
    int faults = 0;
    for (int nth = 1; !testing::Test::HasFailure();
         nth += nth < kAlwaysTried ? 1 : operation.stride, faults++) {
        SCOPED_TRACE(operation.name + (", allocation " + std::to_string(nth)));
        restart_case_timeout();
        const std::string text = std::to_string(nth);
        char left = '0';
        std::ignore = pwrite(countdown.fd(), text.data(), text.size(), 0);
        const int error = operation.call();
        // These two copy as well, and so may be the ones to fail.
        const bool reached = pread(countdown.fd(), &left, 1, 0) == 1 && left == '0';
        std::ignore = pwrite(countdown.fd(), "0", 1, 0);

        refusals += error != 0;
        // With these two, it may be only the answer that was lost.
        if (error != 0 && error != EFAULT && error != ENOBUFS) {
            EXPECT_TRUE(error == ENOMEM || operation.any_error) << error;
            EXPECT_EQ(operation.state(), before);
        }
        operation.undo();
        if (error != 0) {
            EXPECT_EQ(operation.call(), 0) << "the next call";
            operation.undo();
        }
        if (!reached && error == 0) {
            break;
        }
    }
    std::cout << "# " << operation.name << ": " << faults << " faults, " << refusals << " errors"
              << std::endl;
    EXPECT_TRUE(refusals > 0 || testing::Test::HasFailure()) << operation.name;
}

}  // namespace selftest
