// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <map>
#include <span>

#include "mrcctl/value.h"

namespace mrc::ctl {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

struct Invocation {
    // None if there are not that many.
    std::optional<std::string> word(size_t index) const;
    std::span<const std::string> words_from(size_t index) const;
    bool has(std::string_view option) const { return options.contains(option); }
    std::optional<std::string> text(std::string_view option) const;
    std::optional<uint64_t> number(std::string_view option, uint64_t lowest,
                                   uint64_t highest) const;
    // Given in seconds.
    std::optional<uint64_t> microseconds(std::string_view option, uint64_t longest) const;

    std::vector<std::string> words;  // as many as the command's usage allows
    std::map<std::string, std::string, std::less<>> options;
    bool json = false;
};

// Each returns the exit status. They throw BadInput for bad usage, and else std::exception.
using Handler = int(const Invocation&);

Handler summary, link_show, port_show, device_show, format_show, ev_profile_show, cc_profile_show;
Handler link_add, link_delete, port_set, device_set;
Handler format_add, format_set, format_delete;
Handler ev_profile_add, ev_profile_set, ev_profile_delete, ev_replace, ev_deny, ev_allow;
Handler cc_profile_add, cc_profile_set, cc_profile_delete;
Handler prefix_show, prefix_add, prefix_set, prefix_delete;
Handler apply_file, check_file, export_file;
Handler peer_show, qp_show, top, monitor, stats, probe, doctor;

struct Option {
    std::string_view name;
    std::string_view value;  // empty for a flag
    std::string_view help;
};

struct Command {
    std::string_view noun;
    std::string_view verb;  // empty if it has none; "show" may be left out
    // Also says how many words it takes: those outside brackets at least, and any number after
    // "...".
    std::string_view usage;
    Handler* run;
    std::string_view help;
    std::vector<Option> options;
    std::string keys;  // for the end of its help
};

std::vector<Command> all_commands();
std::string_view help_for_noun(std::string_view noun);
// Throws BadInput if the usage does not allow that many words.
void check_word_count(const Command& command, size_t count);

}  // namespace mrc::ctl
