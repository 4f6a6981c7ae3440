// SPDX-License-Identifier: BSD-2-Clause
#include "write-check/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "verbs/buffer.h"
#include "verbs/endpoint.h"

namespace mrc::write_check {
namespace {

using namespace verbs;
using Clock = std::chrono::steady_clock;

constexpr size_t kMessageBytes = 65536;
constexpr size_t kMessagesInFlight = 16;

void post_message(const Endpoint& sender, const Buffer& source, const Buffer& target,
                  size_t message) {
    const size_t offset = message * kMessageBytes;
    const size_t length = std::min(kMessageBytes, source.bytes.size() - offset);
    sender.post_write(message, source.sge(offset, length), target.remote(offset));
}

void await_message(const Endpoint& sender, size_t message, Clock::time_point deadline) {
    ibv_wc completion{};
    int polled = 0;
    while ((polled = ibv_poll_cq(sender.send_cq.get(), 1, &completion)) == 0) {
        if (Clock::now() > deadline) {
            throw std::runtime_error(fmt::format("write {} timed out", message));
        }
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    if (polled < 0) {
        throw std::runtime_error("the CQ has failed");
    }
    if (completion.status != IBV_WC_SUCCESS) {
        throw std::runtime_error(
            fmt::format("write {} failed: {}", message, ibv_wc_status_str(completion.status)));
    }
    if (completion.wr_id != message) {
        throw std::runtime_error(
            fmt::format("write {} completed in place of write {}", completion.wr_id, message));
    }
}

void transfer(const Endpoint& sender, const Buffer& source, const Buffer& target,
              Clock::time_point deadline) {
    const size_t messages = (source.bytes.size() + kMessageBytes - 1) / kMessageBytes;
    size_t posted = 0;
    for (size_t completed = 0; completed < messages; completed++) {
        while (posted < std::min(messages, completed + kMessagesInFlight)) {
            post_message(sender, source, target, posted++);
        }
        await_message(sender, completed, deadline);
    }
}

void verify(const Buffer& source, const Buffer& target) {
    const auto [sent, found] =
        std::mismatch(source.bytes.begin(), source.bytes.end(), target.bytes.begin());
    if (sent != source.bytes.end()) {
        throw std::runtime_error(fmt::format("byte {} is {:#04x} and should be {:#04x}",
                                             sent - source.bytes.begin(), *found, *sent));
    }
    if (!source.guards_are_blank() || !target.guards_are_blank()) {
        throw std::runtime_error("bytes outside the region were changed");
    }
}

std::string describe(const Port& port) {
    return fmt::format("{} (GID {}, {})", port.name(), port.source.gid_index,
                       to_string(port.source.gid));
}

}  // namespace

std::string run(const Options& options) {
    const Port from(options.source_device, options.source_gid);
    const Port to(options.target_device, options.target_gid);
    const std::string route = fmt::format("from {} to {}", describe(from), describe(to));

    // Unequal odd addresses leave no copy conveniently aligned.
    const Buffer source(from, options.bytes, 1);
    const Buffer target(to, options.bytes, 3);
    fill_pattern(source.bytes, options.seed);

    const Endpoint sender(from);
    const Endpoint receiver(to);
    const PathOptions path{.mtu =
                               std::min(from.attributes().active_mtu, to.attributes().active_mtu)};
    sender.connect(receiver.address(), path);
    receiver.connect(sender.address(), path);

    try {
        transfer(sender, source, target,
                 Clock::now() + std::chrono::seconds(options.timeout_seconds));
        verify(source, target);
    } catch (const std::runtime_error& failure) {
        throw std::runtime_error(fmt::format("{}: {}", route, failure.what()));
    }
    return fmt::format("{} bytes {} arrived intact", options.bytes, route);
}

}  // namespace mrc::write_check
