// SPDX-License-Identifier: BSD-2-Clause
//
// qp show and top.

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "mrcctl/listing.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Path;
using control::Qp;
using std::to_string;

constexpr std::string_view kQpStates[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

// None if the QP has gone or left RTS meanwhile.
std::vector<Path> paths_of(control::Client& client, const std::string& device, const Qp& qp) {
    try {
        return qp.connected ? client.paths(device, qp.qpn) : std::vector<Path>();
    } catch (const control::Error& error) {
        if (error.code != ENOENT && error.code != EINVAL) {
            throw;
        }
        return {};
    }
}

std::string label_of(const Notations& notations, const Path& path) {
    return path.has_value ? notations.configured.format(path.ev)
                          : fmt::format("any@{}", path.ev.port);
}

std::string rtt_text(uint64_t ns) {
    return ns ? format_duration(ns) : "-";
}

Value describe_path(const Notations& notations, const Path& path) {
    Value map = notations.describe(path);
    for (Member& member : map.members) {
        if (!path.has_value && (member.key == "ev" || member.key == "wire")) {
            member.value = Value();
        }
    }
    map.add("packets", path.packets);
    map.add("marks", path.marks);
    map.add("losses", path.losses);
    return map;
}

Value describe_qp(const std::string& device, const Qp& qp) {
    Value map =
        Value::map({{"device", device}, {"qpn", qp.qpn}, {"state", name_of(kQpStates, qp.state)}});
    if (qp.connected) {
        map.add("peer-qpn", qp.peer_qpn);
        map.add("local", format_address(qp.local));
        map.add("remote", format_address(qp.remote));
        map.add("ev-profile", qp.ev_profile);
        map.add("cc-profile", qp.cc_profile);
        map.add("peer-ports", qp.peer_ports);
    }
    if (qp.sending) {
        map.add("ev-count", qp.ev_count);
        map.add("window", qp.window);
        map.add("inflight", qp.inflight);
        map.add("srtt-ns", qp.srtt_ns);
        map.add("base-rtt-ns", qp.base_rtt_ns);
        map.add("packets", qp.packets);
        map.add("resends", qp.resends);
    }
    return map;
}

std::vector<std::string> row_for(const std::string& device, const Qp& qp) {
    std::vector<std::string> row = {device, to_string(qp.qpn),
                                    paint_state(name_of(kQpStates, qp.state))};
    if (qp.connected) {
        row.insert(row.end(), {format_address(qp.remote), to_string(qp.peer_qpn),
                               fmt::format("{}/{}", qp.ev_profile, qp.cc_profile)});
    }
    if (qp.sending) {
        row.insert(row.end(),
                   {to_string(qp.window), to_string(qp.inflight), rtt_text(qp.srtt_ns),
                    rtt_text(qp.base_rtt_ns), to_string(qp.packets), to_string(qp.resends)});
    }
    return row;
}

std::string title_of_paths(const std::string& device, const Qp& qp) {
    return paint(Colour::bold,
                 fmt::format("{}: {} to {}, ev-profile {}", device, format_address(qp.local),
                             format_address(qp.remote), qp.ev_profile));
}

// QPs with the same addresses and EV profile share their paths, if both or neither verify them.
using PathsKey = std::tuple<std::string, control::Address, control::Address, uint64_t, bool>;

PathsKey paths_key(const std::string& device, const Qp& qp) {
    return {device, qp.local, qp.remote, qp.ev_profile, qp.verifies_evs};
}

struct Sample {
    struct Paths {
        Qp first_qp;
        Notations notations;
        std::vector<Path> paths;
    };

    std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
    std::map<std::pair<std::string, uint32_t>, Qp> qps;
    std::map<PathsKey, Paths> paths;
};

Sample take_sample(const Invocation& invocation, control::Client& client, bool with_paths,
                   std::optional<uint32_t> only = {}) {
    Sample sample;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        for (const Qp& qp : client.qps(device.name)) {
            if (only && qp.qpn != *only) {
                continue;
            }
            sample.qps[{device.name, qp.qpn}] = qp;
            const PathsKey key = paths_key(device.name, qp);
            if (!with_paths || sample.paths.contains(key)) {
                continue;
            }
            if (auto paths = paths_of(client, device.name, qp); !paths.empty()) {
                sample.paths.emplace(key,
                                     Sample::Paths{qp, {device, qp.ev_profile}, std::move(paths)});
            }
        }
    });
    return sample;
}

// Turns the counters of `now` into what has been added since `before`.
Sample growth(const Sample& before, Sample now) {
    for (auto& [key, qp] : now.qps) {
        const auto old = before.qps.find(key);
        if (old != before.qps.end() && old->second.packets <= qp.packets) {
            qp.packets -= old->second.packets;
            qp.resends -= std::min(old->second.resends, qp.resends);
        }
    }
    for (auto& [key, set] : now.paths) {
        const auto old = before.paths.find(key);
        const size_t known = old == before.paths.end() ? 0 : old->second.paths.size();
        for (size_t slot = 0; slot < std::min(known, set.paths.size()); ++slot) {
            const Path& then = old->second.paths[slot];
            if (Path& path = set.paths[slot]; then.packets <= path.packets && then.ev == path.ev) {
                path.packets -= then.packets;
                path.marks -= then.marks;
                path.losses -= then.losses;
            }
        }
    }
    return now;
}

Value describe_sample(const Sample& sample, bool with_paths) {
    return Value::list_of(sample.qps, [&](const auto& entry) {
        const auto& [key, qp] = entry;
        Value map = describe_qp(key.first, qp);
        const auto set = sample.paths.find(paths_key(key.first, qp));
        if (with_paths && set == sample.paths.end()) {
            map.add("paths", Value::list());
        } else if (with_paths) {
            map.add("paths", Value::list_of(set->second.paths, [&](const Path& path) {
                        return describe_path(set->second.notations, path);
                    }));
        }
        return map;
    });
}

std::string path_table(const Sample::Paths& set, bool with_bars) {
    constexpr uint64_t kLongestBar = 30;
    uint64_t busiest = 1;
    uint64_t total = 0;
    for (const Path& path : set.paths) {
        busiest = std::max(busiest, path.packets);
        total += path.packets;
    }
    Table table({"SLOT", "EV", "STATUS", "PACKETS", "MARKS", "LOSSES", "SHARE"});
    for (const Path& path : set.paths) {
        const size_t bar = with_bars ? (path.packets * kLongestBar + busiest - 1) / busiest : 0;
        const double share = total ? 100.0 * static_cast<double>(path.packets) / total : 0;
        table.add({to_string(path.slot), label_of(set.notations, path),
                   paint_state(name_of(kStatusNames, path.status)), to_string(path.packets),
                   to_string(path.marks), to_string(path.losses),
                   fmt::format("{:5.1f}% {}", share,
                               bar ? paint(Colour::green, std::string(bar, '#')) : "")});
    }
    return table.text("  ");
}

// In a live view the busiest QPs come first, and leave room for the paths.
std::string sample_as_text(const Sample& sample, bool live, size_t most_qps = SIZE_MAX) {
    std::vector<std::pair<std::string, Qp>> qps;
    for (const auto& [key, qp] : sample.qps) {
        qps.emplace_back(key.first, qp);
    }
    if (live) {
        std::ranges::stable_sort(qps, std::greater(),
                                 [](const auto& one) { return one.second.packets; });
    }
    Table table({"DEVICE", "QPN", "STATE", "PEER", "PEER QPN", "EV/CC", "WINDOW", "IN FLIGHT",
                 "RTT", "BASE RTT", "PACKETS", "RESENDS"});
    for (const auto& [device, qp] : std::span(qps).first(std::min(most_qps, qps.size()))) {
        table.add(row_for(device, qp));
    }
    std::string text = table.text();
    for (const auto& [key, set] : sample.paths) {
        text +=
            "\n" + title_of_paths(std::get<0>(key), set.first_qp) + "\n" + path_table(set, live);
    }
    return text;
}

void draw(const Sample& sample, double seconds) {
    const std::string title =
        fmt::format("{}; packets, resends, marks and losses of the last {:.1f} s\n",
                    counted(sample.qps.size(), "QP"), seconds);
    if (!output_is_terminal()) {
        print(title + sample_as_text(sample, true) + "\n");
        return;
    }
    winsize window{};
    const size_t rows =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 3 ? window.ws_row : 24;
    std::vector<std::string> lines = split(title + sample_as_text(sample, true, rows / 3), '\n');
    if (lines.size() > rows) {
        lines[rows - 2] = fmt::format("({} more lines)", lines.size() - rows + 1);
        lines[rows - 1].clear();
        lines.resize(rows);
    }
    // Home and clear, and no wrapping of long lines while drawing.
    print("\033[H\033[J\033[?7l" + join(lines, "\n") + "\033[?7h");
}

}  // namespace

int qp_show(const Invocation& invocation) {
    std::optional<uint32_t> only;
    if (invocation.word(1)) {
        only = parse_number("QPN", invocation.words[1], 0, 0xffffff);
    }
    const bool with_paths = only || invocation.has("--paths");
    control::Client client;
    const Sample sample = take_sample(invocation, client, with_paths, only);
    if (only && sample.qps.empty()) {
        throw Fault({invocation.words[0]}, fmt::format("there is no QP {}", *only));
    }
    return invocation.json
               ? print_listing(invocation, "qps", describe_sample(sample, with_paths), "")
               : print_listing(invocation, "qps", {}, sample_as_text(sample, false));
}

int top(const Invocation& invocation) {
    constexpr uint64_t kSecond = 1'000'000;
    const std::chrono::microseconds interval(
        invocation.microseconds("--interval", 3600 * kSecond).value_or(kSecond));
    const uint64_t count = invocation.number("--count", 1, UINT32_MAX).value_or(UINT64_MAX);
    control::Client client;
    Sample before = take_sample(invocation, client, true);
    for (uint64_t done = 0; done < count; ++done) {
        std::this_thread::sleep_until(before.time + interval);
        Sample now = take_sample(invocation, client, true);
        const std::chrono::nanoseconds elapsed = now.time - before.time;
        const Sample added = growth(before, now);
        if (invocation.json) {
            print(to_json(Value::map({{"interval-ns", elapsed.count()},
                                      {"qps", describe_sample(added, true)}}),
                          Layout::one_line));
        } else {
            draw(added, std::chrono::duration<double>(elapsed).count());
        }
        before = std::move(now);
    }
    return kSuccess;
}

}  // namespace mrc::ctl
