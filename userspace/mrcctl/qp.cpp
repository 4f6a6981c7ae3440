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

std::string rtt_text(uint64_t ns) {
    return ns ? format_duration(ns) : "-";
}

Value describe_path(const Notations& notations, const Path& path) {
    Value map = notations.describe(path, path.has_value);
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

// QPs with the same addresses and EV profile share their paths, if both or neither verify them.
using PathsKey = std::tuple<std::string, control::Address, control::Address, uint64_t, bool>;

PathsKey paths_key(const std::string& device, const Qp& qp) {
    return {device, qp.local, qp.remote, qp.ev_profile, qp.verifies_evs};
}

struct Sample {
    struct Paths {
        std::string device;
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
                sample.paths.emplace(
                    key, Sample::Paths{device.name, qp, {device, qp.ev_profile}, std::move(paths)});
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
                // It falls when a loss proves false.
                path.losses -= std::min(then.losses, path.losses);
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

std::string title_of_paths(const Sample::Paths& set) {
    return fmt::format("{}: {} to {}, ev-profile {}", set.device,
                       format_address(set.first_qp.local), format_address(set.first_qp.remote),
                       set.first_qp.ev_profile);
}

// The room that a view has. Off a terminal it has no bounds.
struct Screen {
    size_t rows = SIZE_MAX;
    size_t columns = SIZE_MAX;
};

std::string path_table(const Sample::Paths& set, bool live, Screen room = {}) {
    constexpr uint64_t kLongestBar = 10;
    uint64_t busiest = 1;
    uint64_t total = 0;
    for (const Path& path : set.paths) {
        busiest = std::max(busiest, path.packets);
        total += path.packets;
    }
    Table table({"SLOT", "EV", "STATUS", "PACKETS", "MARKS", "LOSSES", "SHARE"});
    for (const Path& path : std::span(set.paths).first(std::min(room.rows, set.paths.size()))) {
        const size_t bar = live ? (path.packets * kLongestBar + busiest - 1) / busiest : 0;
        const double share = total ? 100.0 * static_cast<double>(path.packets) / total : 0;
        table.add({to_string(path.slot), set.notations.label(path, path.has_value),
                   paint_state(name_of(kStatusNames, path.status)), to_string(path.packets),
                   to_string(path.marks), to_string(path.losses),
                   fmt::format("{:5.1f}% {}", share,
                               bar ? paint(Colour::green, std::string(bar, '#')) : "")});
    }
    table.fit(room.columns - 2, {1});
    return table.text("  ");
}

std::string sample_as_text(const Sample& sample) {
    Table table({"DEVICE", "QPN", "STATE", "PEER", "PEER QPN", "EV/CC", "WINDOW", "IN FLIGHT",
                 "RTT", "BASE RTT", "PACKETS", "RESENDS"});
    for (const auto& [key, qp] : sample.qps) {
        table.add(row_for(key.first, qp));
    }
    std::string text = table.text();
    for (const auto& [key, set] : sample.paths) {
        text += "\n" + paint(Colour::bold, title_of_paths(set)) + "\n" + path_table(set, false);
    }
    return text;
}

std::string worst_qps(const Sample& sample, Screen room) {
    constexpr uint8_t kFailed = std::size(kQpStates) - 1;
    std::vector<std::pair<std::string, Qp>> qps;
    for (const auto& [key, qp] : sample.qps) {
        qps.emplace_back(key.first, qp);
    }
    std::ranges::stable_sort(qps, std::greater(), [](const auto& one) {
        return std::tuple(one.second.state == kFailed, one.second.resends, one.second.packets);
    });
    Table table({"DEVICE", "QPN", "STATE", "PEER", "WINDOW", "RTT", "PACKETS", "RESENDS"});
    for (const auto& [device, qp] : std::span(qps).first(std::min(room.rows, qps.size()))) {
        table.add({device, to_string(qp.qpn), paint_state(name_of(kQpStates, qp.state)),
                   qp.connected ? format_address(qp.remote) : "-", to_string(qp.window),
                   rtt_text(qp.srtt_ns), to_string(qp.packets), to_string(qp.resends)});
    }
    table.fit(room.columns, {3, 0});
    return table.text();
}

// Within a set its paths, and among the sets their worst paths, come in the order of their trouble.
std::vector<Sample::Paths> worst_paths(const Sample& sample) {
    const auto trouble = [](const Path& path) {
        return std::tuple(path.status == control::EvStatus::assumed_bad, path.losses, path.marks,
                          path.packets > 0);
    };
    std::vector<Sample::Paths> sets;
    for (const auto& [key, set] : sample.paths) {
        std::ranges::stable_sort(sets.emplace_back(set).paths, std::greater(), trouble);
    }
    std::ranges::stable_sort(sets, std::greater(),
                             [&](const Sample::Paths& set) { return trouble(set.paths[0]); });
    return sets;
}

// QPs get a third of the rows. The paths share the rest, but a peer shows at least a few.
std::string live_view(const Sample& sample, double seconds, Screen screen) {
    constexpr size_t kHeadings = 3;
    constexpr size_t kFewestPaths = 4;
    const std::string title = fmt::format("{}, {}; counts of the last {:.1f} s, trouble first",
                                          counted(sample.qps.size(), "QP"),
                                          counted(sample.paths.size(), "peer"), seconds);
    std::string text = shorten(title, screen.columns) + "\n" +
                       worst_qps(sample, {screen.rows / 3 - 1, screen.columns});
    // The last row is the cursor's.
    size_t left = screen.rows - 1 - std::ranges::count(text, '\n');
    const std::vector<Sample::Paths> sets = worst_paths(sample);
    for (size_t index = 0; index < sets.size() && left > kHeadings; ++index) {
        const Sample::Paths& set = sets[index];
        const size_t share = std::max(left / (sets.size() - index), kHeadings + kFewestPaths);
        const size_t shown = std::min(std::min(share, left) - kHeadings, set.paths.size());
        const std::string part =
            shown < set.paths.size() ? fmt::format(", {} of {}", shown, set.paths.size()) : "";
        text += "\n" + paint(Colour::bold, shorten(title_of_paths(set) + part, screen.columns)) +
                "\n" + path_table(set, true, {shown, screen.columns});
        left -= kHeadings + shown;
    }
    return text;
}

void draw(const Sample& sample, double seconds) {
    if (!output_is_terminal()) {
        print(live_view(sample, seconds, {}) + "\n");
        return;
    }
    winsize window{};
    const bool known =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 5 && window.ws_col > 20;
    const Screen screen = known ? Screen{window.ws_row, window.ws_col} : Screen{24, 80};
    // Home and clear, and no wrapping on a terminal that is too narrow all the same.
    print("\033[H\033[J\033[?7l" + live_view(sample, seconds, screen) + "\033[?7h");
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
               : print_listing(invocation, "qps", {}, sample_as_text(sample));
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
