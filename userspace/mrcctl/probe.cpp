// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "mrcctl/listing.h"
#include "mrcctl/survey.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

SurveyOptions read_options(const Invocation& invocation) {
    if (invocation.has("--count") && invocation.has("--tries")) {
        throw BadInput("--count and --tries exclude each other");
    }
    SurveyOptions options{
        .device = invocation.text("--device"),
        .profile = invocation.number("--profile", 0, UINT64_MAX),
        .spread = invocation.number("--spread", 1, 4096).value_or(32),
        .seed = static_cast<uint32_t>(
            invocation.number("--seed", 0, UINT32_MAX).value_or(std::random_device()())),
        .count = invocation.has("--tries") ? invocation.number("--tries", 1, 100)
                                           : invocation.number("--count", 1, 100'000),
        .until_one_arrives = invocation.has("--tries")};
    if (const auto text = invocation.text("--source")) {
        options.source = parse_address("--source", *text);
    }
    for (const std::string& word : invocation.words) {
        options.peers.push_back(parse_address("address", word));
        if (options.source && is_ipv4(*options.source) != is_ipv4(options.peers.back())) {
            throw BadInput("the source and the peer are of different address families");
        }
    }
    options.batch.dscp = invocation.number("--dscp", 0, 63).value_or(0);
    options.batch.rate = invocation.number("--rate", 100, 64'000).value_or(4000);
    options.batch.timeout_us =
        invocation.microseconds("--timeout", MRC_MAX_ENDPOINT_TIMEOUT_US).value_or(500'000);
    return options;
}

std::optional<uint64_t> median(std::vector<uint64_t> values) {
    std::ranges::sort(values);
    return values.empty() ? std::nullopt : std::optional(values[values.size() / 2]);
}

std::vector<std::string> names_of(const ProbedPeer& peer, std::string_view status) {
    std::vector<std::string> names;
    for (const ProbedEv& ev : peer.evs) {
        if (ev.status() == status) {
            names.push_back(ev.name);
        }
    }
    return names;
}

uint64_t lost_replies(const ProbedEv& ev) {
    return ev.arrived - ev.rtts_ns.size();
}

std::string ev_table(const ProbedPeer& peer, bool only_trouble) {
    Table table({"EV", "STATUS", "RTT", "LOST", "LOSS", ""});
    for (const ProbedEv& ev : peer.evs) {
        if (only_trouble && ev.status() == "alive") {
            continue;
        }
        const std::optional<uint64_t> rtt = median(ev.rtts_ns);
        table.add({ev.name, paint_state(ev.status()), rtt ? format_duration(*rtt) : "-",
                   fmt::format("{}/{}", ev.lost(), ev.sent), format_share(ev.loss()),
                   !ev.port_active ? "its port is down"
                   : ev.denied     ? "denied"
                                   : ""});
    }
    return table.text();
}

std::string totals_of(const ProbedPeer& peer) {
    std::vector<uint64_t> rtts;
    uint64_t replies = 0;
    uint64_t unknown = 0;
    for (const ProbedEv& ev : peer.evs) {
        rtts.insert(rtts.end(), ev.rtts_ns.begin(), ev.rtts_ns.end());
        replies += lost_replies(ev);
        unknown += ev.unknown;
    }
    std::string text =
        fmt::format("{} of {} alive", peer.evs.size() - names_of(peer, "dead").size(),
                    counted(peer.evs.size(), "EV"));
    if (const size_t lossy = names_of(peer, "lossy").size()) {
        text += fmt::format(", {} lossy", lossy);
    }
    if (!rtts.empty()) {
        text +=
            fmt::format("; RTT min/median/max {}/{}/{}", format_duration(std::ranges::min(rtts)),
                        format_duration(*median(rtts)), format_duration(std::ranges::max(rtts)));
    }
    if (replies) {
        text += fmt::format("\nlost on the way back, and not counted above: {}; probe from {} too",
                            counted(replies, "answer"), format_address(peer.remote));
    }
    if (unknown) {
        text += fmt::format("\nno receipt came for {}, so the way back may be at fault",
                            counted(unknown, "lost probe"));
    }
    return text + "\n";
}

std::string peer_as_text(const ProbedPeer& peer, bool only_trouble) {
    std::string text = fmt::format("{}: {} to {}, ev-profile {}\n{}{}", peer.device,
                                   format_address(peer.local), format_address(peer.remote),
                                   peer.profile, ev_table(peer, only_trouble), totals_of(peer));
    for (const std::string_view status : {"lossy", "dead"}) {
        if (const auto names = names_of(peer, status); !names.empty()) {
            text += fmt::format("{}: {}\n", status, join(names, " "));
        }
    }
    return text;
}

Value describe_probed_ev(const ProbedEv& ev) {
    return Value::map({{"ev", ev.name},
                       {"port", ev.request.ev.port},
                       {"denied", ev.denied},
                       {"alive", ev.arrived > 0},
                       {"tries", ev.tries},
                       {"rtt-ns", median(ev.rtts_ns)},
                       {"answer-port", ev.answer_port},
                       {"wire", ev.wire},
                       {"status", ev.status()},
                       {"sent", ev.sent},
                       {"lost", ev.lost()},
                       {"unknown", ev.unknown},
                       {"lost-replies", lost_replies(ev)},
                       {"loss", Value::real(fmt::format("{:.6f}", ev.loss()))}});
}

Value describe_probed_peer(const ProbedPeer& peer) {
    const auto as_is = [](const std::string& name) { return name; };
    return Value::map({{"device", peer.device},
                       {"local", format_address(peer.local)},
                       {"remote", format_address(peer.remote)},
                       {"ev-profile", peer.profile},
                       {"evs", Value::list_of(peer.evs, describe_probed_ev)},
                       {"dead", Value::list_of(names_of(peer, "dead"), as_is)},
                       {"lossy", Value::list_of(names_of(peer, "lossy"), as_is)},
                       {"time", timestamp()}});
}

// Returns whether an EV that is not denied is dead.
bool report_survey(const Invocation& invocation, const std::vector<ProbedPeer>& peers) {
    const bool continuous = invocation.has("--continuous");
    bool usable_ev_is_dead = false;
    std::string text =
        continuous && !invocation.json ? paint(Colour::bold, timestamp()) + "\n" : "";
    for (const ProbedPeer& peer : peers) {
        text += invocation.json ? to_json(describe_probed_peer(peer), Layout::one_line)
                                : peer_as_text(peer, continuous || peers.size() > 1);
        usable_ev_is_dead |= std::ranges::any_of(
            peer.evs, [](const ProbedEv& ev) { return !ev.arrived && !ev.denied; });
    }
    print(text);
    return usable_ev_is_dead;
}

}  // namespace

int probe(const Invocation& invocation) {
    constexpr uint64_t kSecond = 1'000'000;
    const SurveyOptions options = read_options(invocation);
    const bool continuous = invocation.has("--continuous");
    if (!continuous && (invocation.has("--interval") || invocation.has("--reports"))) {
        throw BadInput("--interval and --reports need --continuous");
    }
    const std::chrono::microseconds interval(
        invocation.microseconds("--interval", 3600 * kSecond).value_or(5 * kSecond));
    uint64_t left =
        invocation.number("--reports", 1, UINT32_MAX).value_or(continuous ? UINT64_MAX : 1);

    control::Client client;
    for (bool first = true;; first = false) {
        const auto start = std::chrono::steady_clock::now();
        bool failed = true;
        try {
            failed = report_survey(invocation, survey(client, options));
        } catch (const std::exception& error) {
            // A watch must outlast the loss of an address or a route.
            if (first) {
                throw;
            }
            fmt::print(stderr, "mrcctl: {}\n", error.what());
        }
        if (--left == 0) {
            return failed ? kFailure : kSuccess;
        }
        std::this_thread::sleep_until(start + interval);
    }
}

}  // namespace mrc::ctl
