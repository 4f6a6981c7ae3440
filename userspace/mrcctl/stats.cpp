// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include "mrcctl/listing.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format("{}=\"", name);
    for (const char character : value) {
        if (character == '\\' || character == '"' || character == '\n') {
            text += '\\';
        }
        text += character == '\n' ? 'n' : character;
    }
    return text + '"';
}

// The format wants all samples of a metric together.
class Metrics {
public:
    void add(const std::string& name, const std::string& labels, uint64_t value) {
        std::string& text = families_[name];
        if (text.empty()) {
            text = fmt::format("# TYPE mrc_{} {}\n", name,
                               name.ends_with("_total") ? "counter" : "gauge");
        }
        text += fmt::format("mrc_{}{{{}}} {}\n", name, labels, value);
    }

    std::string text() const {
        std::string text;
        for (const auto& [name, family] : families_) {
            text += family;
        }
        return text;
    }

private:
    std::map<std::string, std::string> families_;
};

void add_metrics(Metrics& metrics, control::Client& client, const DeviceConfig& device) {
    const std::string of_device = label("device", device.name);
    for (const control::Counter& counter : client.stats(device.name)) {
        metrics.add(counter.name + "_total", of_device, counter.value);
    }
    metrics.add("qps", of_device, client.qps(device.name).size());
    for (const control::Port& port : client.ports(device.name)) {
        const std::string labels = of_device + "," + label("port", std::to_string(port.number));
        metrics.add("port_active", labels, port.active);
        metrics.add("port_enabled", labels, port.enabled);
        metrics.add("port_tx_packets_total", labels, port.tx_packets);
        metrics.add("port_rx_packets_total", labels, port.rx_packets);
    }
    for (const auto& [id, profile] : device.ev_profiles) {
        const std::string labels = of_device + "," + label("profile", std::to_string(id));
        metrics.add("ev_profile_evs", labels, profile.filled);
        metrics.add("ev_profile_denied_evs", labels, profile.denied);
    }
}

}  // namespace

int stats(const Invocation& invocation) {
    if (invocation.json && invocation.has("--prometheus")) {
        throw BadInput("--json and --prometheus exclude each other");
    }
    control::Client client;
    if (invocation.has("--prometheus")) {
        Metrics metrics;
        for_each_device(invocation, client,
                        [&](const DeviceConfig& device) { add_metrics(metrics, client, device); });
        print(metrics.text());
        return kSuccess;
    }
    Value list = Value::list();
    std::vector<std::string> texts;
    for_each_device(invocation, client, [&](const DeviceConfig& device) {
        Value counters = Value::map({});
        std::string lines;
        for (const control::Counter& counter : client.stats(device.name)) {
            counters.add(counter.name, counter.value);
            if (counter.value || invocation.has("--all")) {
                lines += fmt::format("  {:<28} {}\n", counter.name, counter.value);
            }
        }
        list.append(Value::map({{"name", device.name}, {"counters", counters}}));
        texts.push_back(paint(Colour::bold, device.name) +
                        (lines.empty() ? ": every counter is zero\n" : ":\n" + lines));
    });
    return print_listing(invocation, "devices", std::move(list), join(texts, "\n"));
}

}  // namespace mrc::ctl
