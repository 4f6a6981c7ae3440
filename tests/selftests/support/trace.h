// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace selftest {

// Records the driver's tracepoints in a buffer of its own while it lives. The module cannot be
// unloaded meanwhile.
class Trace {
public:
    // The NAME=VALUE words of one line.
    struct Event {
        uint64_t operator[](const std::string& field) const {
            return std::stoull(fields.at(field), nullptr, 0);
        }

        std::map<std::string, std::string> fields;
    };

    // One tracepoint, or by default all.
    explicit Trace(const std::string& tracepoint = "");
    Trace(const Trace&) = delete;
    Trace& operator=(const Trace&) = delete;
    ~Trace();

    // So far, oldest first. By default those of all devices.
    std::vector<Event> events(const std::string& tracepoint, const std::string& device = "") const;
};

}  // namespace selftest
