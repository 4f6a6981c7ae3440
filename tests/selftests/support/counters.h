// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "verbs/port.h"

namespace selftest {

// How far a device's counters have moved since this object was made. They are read by netlink,
// as sysfs caches them and shows them in one namespace only.
class Counters {
public:
    explicit Counters(const mrc::verbs::Port& port);

    uint64_t operator[](const std::string& name) const;
    void await_rise(const std::string& name, uint64_t amount = 1) const;
    void restart() { start_ = read(); }

    // Those that have moved, for a failure's message.
    std::string summary() const;

private:
    using Values = std::map<std::string, uint64_t>;
    Values read() const;

    uint32_t device_index_;
    Values start_;
};

}  // namespace selftest
