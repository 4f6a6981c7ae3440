// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <stdexcept>

#include "fairness/phase.h"

namespace mrc::fairness {
namespace {

using scale::Clock;

constexpr const char* kUsage =
    R"(Usage: mrc-bench-fairness busy DEVICE_A DEVICE_B LIMIT BYTES QPS DEPTH
       mrc-bench-fairness serial DEVICE_A DEVICE_B LIMIT BYTES

One process of the cases of `tools/dev bench fairness`. It writes from A to B, two local devices.

  busy     Keeps DEPTH writes outstanding on each of QPS QPs, and gives their rate
  serial   Posts one write, polls for its completion and at once posts the next; gives their times

It prints "ready" once connected. Four SIGRTMINs then start the load, open the window, close it and
end the load. It prints "sending" at the first completion, and its figures as JSON at the end.
After LIMIT seconds it is killed.
)";

constexpr size_t kMaxSeconds = 86400;
constexpr size_t kMaxBytes = 1 << 30;
constexpr size_t kMaxQps = 1 << 16;
constexpr size_t kMaxDepth = 1 << 12;
// 4.3 s. A QP that only waits for its turn must not time out.
constexpr uint8_t kTimeout = 20;

size_t number(const char* name, std::string_view text, size_t limit) {
    size_t value = 0;
    if (std::from_chars(text.begin(), text.end(), value).ptr != text.end() || value < 1 ||
        value > limit) {
        throw std::runtime_error(
            fmt::format("{} is a number from 1 to {}, not '{}'", name, limit, text));
    }
    return value;
}

double microseconds(Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
}

void run_busy(const verbs::Port& a, const verbs::Port& b, const scale::CrowdOptions& options) {
    scale::Crowd crowd(a, b, options);
    crowd.grow(options.capacity);
    wait_for_start();

    uint64_t seen = 0;
    uint64_t measured = 0;
    crowd.keep_busy([&](const scale::Crowd::Load& load) {
        if (seen == 0) {
            announce("sending");
        }
        const Phase now = phase();
        measured += now == Phase::kMeasuring ? load.total_writes - seen : 0;
        seen = load.total_writes;
        return now == Phase::kDone;
    });
    crowd.check_bytes();
    fmt::print("{{\"messages_per_s\": {}}}\n",
               static_cast<double>(measured) * 1e6 / microseconds(window()));
}

void await_completion(ibv_cq* cq) {
    ibv_wc completion;
    int count = 0;
    while (count == 0) {
        count = ibv_poll_cq(cq, 1, &completion);
    }
    verbs::check(count < 0 ? EIO : 0, "cannot poll a CQ");
    if (completion.status != IBV_WC_SUCCESS) {
        throw std::runtime_error(
            fmt::format("a write failed: {}", ibv_wc_status_str(completion.status)));
    }
}

// A write counts if any part of it lies in the window, so that a long wait is never cut off.
std::vector<double> time_writes(const verbs::Endpoint& sender, ibv_sge source,
                                const verbs::RemoteAddress& target) {
    sender.post_write(0, source, target);
    await_completion(sender.send_cq.get());
    announce("sending");

    std::vector<double> times;
    times.reserve(1 << 20);
    auto posted = Clock::now();
    for (Phase before = phase(); before != Phase::kDone;) {
        sender.post_write(0, source, target);
        await_completion(sender.send_cq.get());
        const auto completed = Clock::now();
        const Phase after = phase();
        if (before <= Phase::kMeasuring && after >= Phase::kMeasuring) {
            times.push_back(microseconds(completed - posted));
        }
        posted = completed;
        before = after;
    }
    return times;
}

void print_times(std::vector<double> times) {
    if (times.empty()) {
        throw std::runtime_error("the window ended before the first write");
    }
    std::sort(times.begin(), times.end());
    const size_t count = times.size();
    fmt::print(R"({{"writes": {}, "median_us": {}, "p99_us": {}, "mean_us": {}, "max_us": {}}})"
               "\n",
               count, times[count / 2], times[count * 99 / 100],
               std::reduce(times.begin(), times.end()) / static_cast<double>(count), times.back());
}

void run_serial(const verbs::Port& a, const verbs::Port& b, size_t bytes) {
    const verbs::Buffer source(a, bytes);
    const verbs::Buffer target(b, bytes);
    const verbs::Endpoint sender(a);
    const verbs::Endpoint receiver(b);
    verbs::fill_pattern(source.bytes, 1);
    sender.connect(receiver.address(), {.timeout = kTimeout});
    receiver.connect(sender.address(), {.timeout = kTimeout});
    wait_for_start();

    std::vector<double> times = time_writes(sender, source.sge(0, bytes), target.remote());
    if (!std::ranges::equal(source.bytes, target.bytes) || !target.guards_are_blank()) {
        throw std::runtime_error("the target has the wrong bytes");
    }
    print_times(std::move(times));
}

void run(const std::vector<std::string>& words) {
    if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
        fmt::print("{}", kUsage);
        return;
    }
    const bool busy = words.size() == 7 && words[0] == "busy";
    if (!busy && (words.size() != 5 || words[0] != "serial")) {
        throw std::runtime_error("give a mode and all its arguments; see --help");
    }
    alarm(number("LIMIT", words[3], kMaxSeconds));
    const size_t bytes = number("BYTES", words[4], kMaxBytes);
    if (!busy) {
        run_serial(verbs::Port(words[1]), verbs::Port(words[2]), bytes);
        return;
    }
    const scale::CrowdOptions options{
        .capacity = 2 * number("QPS", words[5], kMaxQps),
        .message_bytes = bytes,
        .depth = static_cast<uint32_t>(number("DEPTH", words[6], kMaxDepth)),
        .timeout = kTimeout,
    };
    run_busy(verbs::Port(words[1]), verbs::Port(words[2]), options);
}

}  // namespace
}  // namespace mrc::fairness

int main(int argc, char** argv) {
    try {
        mrc::fairness::run({argv + 1, argv + argc});
        return 0;
    } catch (const std::exception& failure) {
        fmt::print(stderr, "mrc-bench-fairness: {}\n", failure.what());
        return 1;
    }
}
