// SPDX-License-Identifier: BSD-2-Clause
//
// Any text as a configuration file, through all that `mrcctl check` does with it.

#include <algorithm>

#include "mrcctl/reader.h"
#include "mrcctl/validate.h"
#include "mrcctl/writer.h"
#include "require.h"

namespace mrc::ctl {
namespace {

using test::require;
using Devices = std::vector<DeviceConfig>;

bool same(const auto& ones, const auto& others, const auto& same_item) {
    return std::equal(ones.begin(), ones.end(), others.begin(), others.end(), same_item);
}

bool same_port(const PortConfig& one, const PortConfig& other) {
    return one.netdev == other.netdev && one.enabled == other.enabled;
}

bool same_profile(const std::pair<const uint64_t, EvConfig>& first,
                  const std::pair<const uint64_t, EvConfig>& second) {
    const EvConfig& one = first.second;
    const EvConfig& other = second.second;
    return static_cast<const control::EvProfile&>(one) == other && one.evs == other.evs &&
           one.denied_evs == other.denied_evs && one.denied_slots == other.denied_slots;
}

bool same_device(const DeviceConfig& one, const DeviceConfig& other) {
    return one.name == other.name && same(one.ports, other.ports, same_port) &&
           one.settings == other.settings && one.formats == other.formats &&
           same(one.ev_profiles, other.ev_profiles, same_profile) &&
           one.cc_profiles == other.cc_profiles;
}

void check_refusal(const std::string& text, std::string_view message, int line) {
    const auto ends_line = [](char byte) { return byte == '\n' || byte == '\r'; };
    require(!message.empty() && message.size() < 2000, "a refusal has a message that can be read");
    require(line >= 1 && line <= 1 + std::count_if(text.begin(), text.end(), ends_line),
            "a refusal names a line of the file");
}

size_t values_in(const Value& value) {
    size_t count = 1;
    for (const Value& item : value.items) {
        count += values_in(item);
    }
    for (const Member& member : value.members) {
        count += 1 + values_in(member.value);
    }
    return count;
}

// Any other exception ends the fuzzer.
std::optional<Devices> checked(const std::string& text, size_t most_values) {
    Value document;
    try {
        document = yaml::parse(text, most_values);
        require(values_in(document) <= most_values, "the limit of values is kept");
        Devices devices = read_document(document);
        for (const DeviceConfig& device : devices) {
            validate(device);
        }
        return devices;
    } catch (const BadInput& error) {
        check_refusal(text, error.what(), error.line);
    } catch (const Fault& fault) {
        check_refusal(text, fault.cause, line_of(document, fault.place));
    }
    return std::nullopt;
}

void check_file(const std::string& text) {
    constexpr size_t kReachableLimit = 400;
    const std::optional<Devices> devices = checked(text, kReachableLimit);
    if (!devices) {
        return;
    }
    const Audience audience = text.size() % 2 ? Audience::people : Audience::programs;
    const std::optional<Devices> again =
        checked(to_yaml(write_document(*devices, audience)), kMostValues);
    require(again.has_value(), "what is written is accepted");
    require(same(*devices, *again, same_device), "reading undoes writing");
}

}  // namespace
}  // namespace mrc::ctl

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::ctl::check_file({reinterpret_cast<const char*>(data), size});
    return 0;
}
