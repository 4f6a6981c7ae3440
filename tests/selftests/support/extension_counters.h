// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>

#include "support/wait.h"
#include "verbs/port.h"

namespace selftest {

// How far the ext_* counters and those of bursts have moved. Netlink has no room for them, so they
// come from sysfs.
class ExtensionCounters {
public:
    explicit ExtensionCounters(const mrc::verbs::Port& port)
        : directory_("/sys/class/infiniband/" + port.name() + "/hw_counters") {
        outwait_cache();
        for (const auto& file : std::filesystem::directory_iterator(directory_)) {
            const std::string name = file.path().filename();
            if (name.starts_with("ext_") || name.starts_with("tx_burst") ||
                name.starts_with("rx_run")) {
                start_[name] = read(name);
            }
        }
    }

    uint64_t operator[](const std::string& name) const {
        outwait_cache();
        return read(name) - start_.at(name);
    }

    void await_rise(const std::string& name) const {
        await(name + " to rise", [&] { return (*this)[name] > 0; });
    }

    std::string summary() const {
        std::string text;
        for (const auto& [name, start] : start_) {
            if (const uint64_t rise = (*this)[name]) {
                text += " " + name + "=" + std::to_string(rise);
            }
        }
        return text;
    }

private:
    // The RDMA core repeats its last reading until the next jiffy.
    static void outwait_cache() {
        const auto jiffy = [] {
            timespec now{};
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
            return now.tv_nsec;
        };
        await("the next jiffy", [&, first = jiffy()] { return jiffy() != first; });
    }

    uint64_t read(const std::string& name) const {
        uint64_t value = 0;
        std::ifstream(directory_ / name) >> value;
        return value;
    }

    std::filesystem::path directory_;
    std::map<std::string, uint64_t> start_;
};

}  // namespace selftest
