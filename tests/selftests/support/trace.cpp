// SPDX-License-Identifier: BSD-2-Clause
#include "support/trace.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace selftest {
namespace {

const std::filesystem::path kInstance = "/sys/kernel/tracing/instances/mrc-selftest";

Trace::Event parse(const std::string& text) {
    Trace::Event event;
    std::istringstream words(text);
    for (std::string word; words >> word;) {
        const size_t equals = word.find('=');
        event.fields[word.substr(0, equals)] = word.substr(equals + 1);
    }
    return event;
}

}  // namespace

Trace::Trace(const std::string& tracepoint) {
    // A program that died has left its events there.
    rmdir(kInstance.c_str());
    std::filesystem::create_directory(kInstance);
    if (!(std::ofstream(kInstance / "events/mrc" / tracepoint / "enable") << 1 << std::flush)) {
        rmdir(kInstance.c_str());
        throw std::runtime_error("cannot enable events/mrc/" + tracepoint);
    }
}

Trace::~Trace() {
    rmdir(kInstance.c_str());
}

std::vector<Trace::Event> Trace::events(const std::string& tracepoint,
                                        const std::string& device) const {
    const std::string label = ": " + tracepoint + ": ";
    const std::string wanted = device.empty() ? label : label + "dev=" + device + " ";
    std::vector<Event> events;
    std::ifstream lines(kInstance / "trace");
    for (std::string line; std::getline(lines, line);) {
        if (const size_t start = line.find(wanted); start != std::string::npos) {
            events.push_back(parse(line.substr(start + label.size())));
        }
    }
    return events;
}

}  // namespace selftest
