// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <atomic>
#include <thread>

#include "support/connection.h"

namespace selftest {

// Keeps a connection busy from a thread of its own, until it is finished or something fails.
// Meanwhile nobody else may post to or poll A. The writes cover all of B's buffer.
class Traffic {
public:
    struct Result {
        ibv_wc_status status = IBV_WC_SUCCESS;  // of the first write that failed
        int error = 0;                          // of a call that failed

        bool operator==(const Result&) const = default;
        friend std::ostream& operator<<(std::ostream& stream, const Result& result) {
            return stream << "status '" << ibv_wc_status_str(result.status) << "', errno "
                          << result.error;
        }
    };

    // Returns once writes are completing.
    explicit Traffic(Connection& connection);
    Traffic(const Traffic&) = delete;
    Traffic& operator=(const Traffic&) = delete;
    ~Traffic();

    // Waits for as many further writes as fill the buffer and the send queue.
    void await_progress() const;
    // Waits for the writes in flight.
    Result finish();
    Result await_failure();

private:
    void run();
    void write_until_stopped();

    Connection& connection_;
    Result result_;
    std::atomic<size_t> completed_ = 0;
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> ended_ = false;
    std::thread thread_;
};

}  // namespace selftest
