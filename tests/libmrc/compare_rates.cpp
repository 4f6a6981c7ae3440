// SPDX-License-Identifier: BSD-2-Clause
//
// Measures one loop of writes from mrc_a to mrc_b, through libibverbs with the provider and
// through libmrc, in short alternating runs. Fails if libmrc's median is over 5 % lower.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "node.h"
#include "verbs/endpoint.h"

namespace selftest {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kRunTime = 250ms;
constexpr int kRuns = 81;
constexpr int kDepth = 16;
constexpr double kLeastRatio = 0.95;

// Each run has new QPs, so that neither side keeps a lucky window for good.
class ThroughProvider {
public:
    ThroughProvider(Node& a, Node& b) : a_(a.port), b_(b.port) {
        a_.connect(b_.address());
        b_.connect(a_.address());
    }

    int post(ibv_send_wr* write, ibv_send_wr** bad) {
        return ibv_post_send(a_.qp.get(), write, bad);
    }
    int poll(ibv_wc* completions) { return ibv_poll_cq(a_.send_cq.get(), kDepth, completions); }

private:
    Endpoint a_;
    Endpoint b_;
};

class ThroughLibmrc {
public:
    ThroughLibmrc(Node& a, Node& b) : a_(a) {
        connect(a, b);
        connect(b, a);
    }

    int post(ibv_send_wr* write, ibv_send_wr** bad) { return mrc_post_send(a_.qp, write, bad); }
    int poll(ibv_wc* completions) { return mrc_poll_cq(a_.send_cq, kDepth, completions); }

private:
    Node& a_;
};

template <typename Api>
double messages_per_second(size_t length) {
    Node a("mrc_a");
    Node b("mrc_b");
    fill_pattern(a.buffer.bytes, 1);
    Api api(a, b);
    ibv_sge sge{};
    ibv_send_wr write = a.request(b, 0, length, sge);
    ibv_send_wr* bad = nullptr;
    ibv_wc completions[kDepth];

    const Clock::time_point start = Clock::now();
    long posted = 0;
    long completed = 0;
    for (bool more = true; more || completed < posted; more = Clock::now() < start + kRunTime) {
        for (; more && posted - completed < kDepth; posted++) {
            check(api.post(&write, &bad), "post");
        }
        const int count = api.poll(completions);
        if (count < 0 || std::any_of(completions, completions + count, [](const ibv_wc& wc) {
                return wc.status != IBV_WC_SUCCESS;
            })) {
            throw std::runtime_error("a write failed");
        }
        completed += count;
    }
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (!std::ranges::equal(a.buffer.bytes.first(length), b.buffer.bytes.first(length))) {
        throw std::runtime_error("the bytes differ");
    }
    return static_cast<double>(completed) / elapsed.count();
}

// Returns the median.
double print_quartiles(std::vector<double> rates) {
    std::ranges::sort(rates);
    std::printf(" %8.0f (%6.0f to %6.0f)", rates[kRuns / 2], rates[kRuns / 4],
                rates[3 * kRuns / 4]);
    return rates[kRuns / 2];
}

bool compare(size_t length) {
    std::vector<double> provider;
    std::vector<double> libmrc;
    // In the order P L L P, which cancels a drift.
    for (int turn = 0; turn < 2 * kRuns; turn++) {
        if ((turn + 1) & 2) {
            libmrc.push_back(messages_per_second<ThroughLibmrc>(length));
        } else {
            provider.push_back(messages_per_second<ThroughProvider>(length));
        }
    }
    std::printf("%6zu", length);
    const double reference = print_quartiles(provider);
    const double ratio = print_quartiles(libmrc) / reference;
    std::printf(" %6.3f\n", ratio);
    return ratio >= kLeastRatio;
}

}  // namespace
}  // namespace selftest

int main() {
    try {
        std::printf("Writes per second: the median and quartiles of %d runs\n", selftest::kRuns);
        std::printf("%6s %27s %27s %6s\n", "bytes", "provider", "libmrc", "ratio");
        const bool small = selftest::compare(64);
        const bool large = selftest::compare(65536);
        return small && large ? 0 : 1;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "mrc-compare-rates: %s\n", failure.what());
        return 2;
    }
}
