// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/command.h"

#include <fmt/core.h>

#include <algorithm>

#include "mrcctl/reader.h"
#include "mrcctl/words.h"

namespace mrc::ctl {

std::optional<std::string> Invocation::word(size_t index) const {
    return index < words.size() ? std::optional(words[index]) : std::nullopt;
}

std::span<const std::string> Invocation::words_from(size_t index) const {
    return std::span(words).subspan(index);
}

std::optional<std::string> Invocation::text(std::string_view option) const {
    return has(option) ? std::optional(options.find(option)->second) : std::nullopt;
}

std::optional<uint64_t> Invocation::number(std::string_view option, uint64_t lowest,
                                           uint64_t highest) const {
    return has(option) ? std::optional(parse_number(option, *text(option), lowest, highest))
                       : std::nullopt;
}

std::optional<uint64_t> Invocation::microseconds(std::string_view option, uint64_t longest) const {
    constexpr size_t kDecimals = 6;
    const auto value = has(option) ? to_fixed_point(*text(option), kDecimals) : std::nullopt;
    if (has(option) && (!value || *value == 0 || *value > longest)) {
        throw BadInput(fmt::format("bad {} '{}'; use seconds, such as 0.5, above 0 and up to {}",
                                   option, *text(option), format_fixed_point(longest, kDecimals)));
    }
    return value;
}

std::vector<Command> all_commands() {
    const std::vector<Option> changing = {{"--dry-run", "", "Show what would change, and stop"}};
    const std::string common = "state online|offline, vendor-config hex:BYTES";
    const std::string settings = "Keys: " + join(names_in(control::device_settings()), ", ");
    const std::string format = "Keys: mode udp|structured|srv6, widths N,N..., " + common;
    const std::string ev =
        "Keys: source auto|explicit|generated, policy recycle|skip|oblivious|single,\n"
        "format ID, evs EV,EV..., count N, seed N,\n"
        "field width=N[,init=N][,mask=N][,low=N][,high=N] (once for each), fields none,\n"
        "denied EV,EV..., denied-slots N,N..., min-active N, events good,assumed-bad|none,\n" +
        common;
    const std::string notation =
        "An EV is VALUE[@PORT]. By format, VALUE is SOURCE-PORT, LABEL:SOURCE-PORT or\n"
        "ADDRESS[+SEGMENT], and in any it can be hex:BYTES.";
    const std::string cc = "Keys: algorithm measured|nscc|none, " +
                           join(names_in(control::cc_parameters()), ", ") + ", " + common;
    const std::string_view show = "[DEV [ID]]";
    const std::string_view add = "DEV ID [KEY VALUE]...";
    const std::string_view set = "DEV ID KEY VALUE...";
    return {
        {"link", "show", "[DEV]", link_show, "List devices and their netdevs"},
        {"link", "add", "DEV NETDEV...", link_add, "Add a device, with a port for each netdev",
         changing},
        {"link", "delete", "DEV", link_delete, "Delete a device, with its profiles", changing},
        {"port", "show", "[DEV [PORT]]", port_show, "Show the state and packets of ports"},
        {"port", "set", "DEV PORT up|down", port_set, "Enable or disable a port", changing},
        {"device", "show", "[DEV]", device_show, "Show settings"},
        {"device", "set", "DEV KEY VALUE...", device_set,
         "Change settings: all that are given, or none", changing, settings},
        {"format", "show", show, format_show, "List EV formats"},
        {"format", "add", add, format_add, "Add an EV format", changing, format},
        {"format", "set", set, format_set, "Change an EV format", changing, format},
        {"format", "delete", "DEV ID", format_delete, "Delete an EV format", changing},
        {"ev-profile", "show", show, ev_profile_show, "List EV profiles, or the EVs of one"},
        {"ev-profile", "add", add, ev_profile_add, "Add an EV profile", changing,
         ev + "\n\n" + notation},
        {"ev-profile", "set", set, ev_profile_set, "Change an EV profile", changing,
         ev + "\n\n" + notation},
        {"ev-profile", "delete", "DEV ID", ev_profile_delete, "Delete an EV profile", changing},
        {"ev-profile", "replace", "DEV ID OLD NEW", ev_replace,
         "Replace every copy of an EV, or fill an empty slot", changing, notation},
        {"ev-profile", "deny", "DEV ID EV...", ev_deny, "Send nothing on these EVs", changing,
         notation},
        {"ev-profile", "allow", "DEV ID EV...", ev_allow, "Use denied EVs again", changing,
         notation},
        {"cc-profile", "show", show, cc_profile_show, "List CC profiles, or the parameters of one"},
        {"cc-profile", "add", add, cc_profile_add, "Add a CC profile", changing, cc},
        {"cc-profile", "set", set, cc_profile_set, "Change a CC profile", changing, cc},
        {"cc-profile", "delete", "DEV ID", cc_profile_delete, "Delete a CC profile", changing},
        {"prefix", "show", "[DEV]", prefix_show, "List the prefixes and their EV profiles"},
        {"prefix", "add", "DEV PREFIX ev-profile ID", prefix_add,
         "Give the destinations in a prefix this EV profile in place of the default", changing},
        {"prefix", "set", "DEV PREFIX ev-profile ID", prefix_set,
         "Give a prefix another EV profile", changing},
        {"prefix", "delete", "DEV PREFIX", prefix_delete, "Delete a prefix", changing},
        {"peer", "show", "[DEV]", peer_show, "List peers and their bad paths, the troubled first"},
        {"qp",
         "show",
         "[DEV [QPN]]",
         qp_show,
         "List QPs, or the paths of one",
         {{"--paths", "", "Show the paths of every QP"}}},
        {"apply",
         "",
         "FILE",
         apply_file,
         "Make the devices in a YAML file match it; - is standard input",
         {changing[0],
          {"--prune", "", "Also remove the profiles, prefixes and denials that it does not name"}}},
        {"check", "", "FILE", check_file,
         "Validate such a file without the kernel, and print it in full"},
        {"export", "", "[DEV]", export_file, "Print the configuration as such a file"},
        {"top",
         "",
         "[DEV]",
         top,
         "Watch QPs and the share of each path",
         {{"--interval", "SECONDS", "Between updates (1)"},
          {"--count", "N", "Stop after N updates"}}},
        {"monitor",
         "",
         "[DEV]",
         monitor,
         "Print events as they happen",
         {{"--group", "path|ev|change", "Only these events"},
          {"--count", "N", "Stop after N events"}}},
        {"stats",
         "",
         "[DEV]",
         stats,
         "Show the counters that are not zero",
         {{"--all", "", "Also those that are"},
          {"--prometheus", "", "All, in the Prometheus text format"},
          {"--peers", "N", "There, the most peers of a device that get series of their own (64)"}}},
        {"probe",
         "",
         "[ADDRESS]...",
         probe,
         "Measure the loss on every EV to these peers, or to each host that has a prefix",
         {{"--device", "DEV", "(the one with a route)"},
          {"--source", "ADDRESS", "(the device's nearest)"},
          {"--profile", "ID", "The EV profile (the one that a QP to the peer would get)"},
          {"--spread", "N", "Random EVs on each port, for an auto profile (32)"},
          {"--seed", "N", "For those EVs (random)"},
          {"--count", "N", "Probes on each EV (64, or fewer if there are many EVs)"},
          {"--tries", "N", "In place of --count: up to N, until one arrives"},
          {"--rate", "N", "Probes per second (4000)"},
          {"--timeout", "SECONDS", "For an answer (0.5)"},
          {"--continuous", "", "Report again and again"},
          {"--interval", "SECONDS", "From the start of one such report to the next (5)"},
          {"--reports", "N", "Stop after N of them"},
          {"--dscp", "N", "Of the probes (0)"}}},
        {"doctor",
         "",
         "[ADDRESS]",
         doctor,
         "Find what is missing or wrong, also on the way to a peer",
         {{"--device", "DEV", "Check only this one"}}},
    };
}

std::string_view help_for_noun(std::string_view noun) {
    return noun == "link"         ? "Devices on netdevs"
           : noun == "port"       ? "The ports of a device, one for each plane"
           : noun == "device"     ? "Settings, default profiles and chaos mode"
           : noun == "format"     ? "EV formats: where in a packet an EV goes"
           : noun == "ev-profile" ? "EV profiles: the paths that a QP may use"
           : noun == "cc-profile" ? "Congestion control profiles"
           : noun == "peer"       ? "The hosts that QPs talk to, and the health of the paths there"
           : noun == "prefix"     ? "Which EV profile each destination gets"
                                  : "Queue pairs and their paths";
}

void check_word_count(const Command& command, size_t count) {
    const std::string_view usage = command.usage;
    const size_t required = std::ranges::count(usage.substr(0, usage.find('[')), ' ') +
                            (usage.find('[') == std::string_view::npos ? 1 : 0);
    const size_t named = std::ranges::count(usage, ' ') + 1;
    if (count < required || (count > named && !usage.ends_with("..."))) {
        throw BadInput(fmt::format("usage: mrcctl {}{}{} {}", command.noun,
                                   command.verb.empty() ? "" : " ", command.verb, usage));
    }
}

}  // namespace mrc::ctl
