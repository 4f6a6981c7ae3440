// SPDX-License-Identifier: BSD-2-Clause
//
// Runs a program's GoogleTest cases and reports them as KTAP. Usage: PROGRAM [FILTER...]

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <sstream>

#include "support/fabric.h"
#include "support/wait.h"

namespace selftest {
namespace {

void print_diagnostic(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        std::cout << "# " << line << std::endl;
    }
}

std::string name_of(const testing::TestInfo& test) {
    return std::string(test.test_suite_name()) + "." + test.name();
}

class KtapPrinter : public testing::EmptyTestEventListener {
    void OnTestIterationStart(const testing::UnitTest& tests, int /*iteration*/) override {
        std::cout << "1.." << tests.test_to_run_count() << std::endl;
    }

    // A case that hangs may hold locks or wait in the kernel, so the alarm ends the program.
    void OnTestStart(const testing::TestInfo& test) override {
        result_ = std::to_string(++number_) + " " + name_of(test);
        timeout_line_ = "not ok " + result_ + " # timed out\n";
        std::signal(SIGALRM, [](int /*signal*/) {
            std::ignore = write(STDOUT_FILENO, timeout_line_.data(), timeout_line_.size());
            _exit(1);
        });
        restart_case_timeout();
    }

    void OnTestPartResult(const testing::TestPartResult& part) override {
        if (part.failed() && part.file_name()) {
            print_diagnostic(part.file_name() + (":" + std::to_string(part.line_number())));
        }
        print_diagnostic(part.message());
    }

    void OnTestEnd(const testing::TestInfo& test) override {
        alarm(0);
        const testing::TestResult& result = *test.result();
        std::cout << (result.Failed() ? "not ok " : "ok ") << result_
                  << (result.Skipped() ? " # SKIP"
                                       : " # " + std::to_string(result.elapsed_time()) + " ms")
                  << std::endl;
    }

    int number_ = 0;
    std::string result_;
    inline static std::string timeout_line_;
};

}  // namespace
}  // namespace selftest

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    std::string filter;
    for (int index = 1; index < argc; index++) {
        filter += std::string("*") + argv[index] + "*:";
    }
    if (!filter.empty()) {
        GTEST_FLAG_SET(filter, filter);
    }

    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new selftest::KtapPrinter);

    const int status = RUN_ALL_TESTS();
    selftest::fabric::remove();
    return status;
}
