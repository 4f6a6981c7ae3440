// SPDX-License-Identifier: BSD-2-Clause

#include "watcher.h"

#include <fmt/core.h>

namespace mrc::sim {
namespace {

constexpr size_t max_watched_links = 1024;
constexpr size_t max_series_samples = 4096;

void keep_every_other(auto& values) {
    for (size_t i = 0; i < values.size() / 2; i++) {
        values[i] = values[2 * i];
    }
    values.resize(values.size() / 2);
}

}  // namespace

Watcher::Watcher(const World& world, const std::deque<Flow>& flows, Capture* capture) {
    const Watch& watch = world.scenario.watch;
    for (size_t i = 0; i < watch.links.size(); i++) {
        const std::string key = fmt::format("watch.links.{}", i);
        bool matches = false;
        for (size_t index = 0; index < world.network.links().size(); index++) {
            Link& link = world.network.link(index);
            if (!selects(watch.links[i], link.place)) {
                continue;
            }
            matches = true;
            if (std::find(links_.begin(), links_.end(), &link) == links_.end()) {
                link.capture = capture;
                links_.push_back(&link);
                series_.queues.push_back({link.place});
            }
            if (links_.size() > max_watched_links) {
                throw ScenarioError(key, fmt::format("watches more than {} directions of links",
                                                     max_watched_links));
            }
        }
        if (!matches) {
            throw ScenarioError(key, "matches no link");
        }
    }
    for (const uint32_t flow : watch.flows) {
        if (flow >= flows.size()) {
            throw ScenarioError("watch.flows",
                                fmt::format("there is no number {}; they run from 0 to {}", flow,
                                            flows.size() - 1));
        }
        flows_.push_back(&flows[flow]);
        series_.windows.push_back({flow});
    }
    series_.interval = world.tally.interval;
    due_ = links_.empty() && flows_.empty() ? never : 0;
}

void Watcher::sample() {
    if (samples_ == max_series_samples) {
        for (TimeSeries::Queue& queue : series_.queues) {
            keep_every_other(queue.bytes);
        }
        for (TimeSeries::Window& window : series_.windows) {
            keep_every_other(window.bytes);
        }
        samples_ /= 2;
        series_.interval *= 2;
    }
    for (size_t i = 0; i < links_.size(); i++) {
        series_.queues[i].bytes.push_back(links_[i]->queued_bytes());
    }
    for (size_t i = 0; i < flows_.size(); i++) {
        series_.windows[i].bytes.push_back(flows_[i]->window());
    }
    due_ = static_cast<Time>(++samples_) * series_.interval;
}

}  // namespace mrc::sim
