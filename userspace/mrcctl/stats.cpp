// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>

#include "mrcctl/listing.h"
#include "mrcctl/metrics.h"
#include "mrcctl/words.h"

namespace mrc::ctl {

int stats(const Invocation& invocation) {
    if (invocation.json && invocation.has("--prometheus")) {
        throw BadInput("--json and --prometheus exclude each other");
    }
    if (invocation.has("--peers") && !invocation.has("--prometheus")) {
        throw BadInput("--peers needs --prometheus");
    }
    const uint64_t most_peers = invocation.number("--peers", 0, UINT32_MAX).value_or(64);
    control::Client client;
    if (invocation.has("--prometheus")) {
        Metrics metrics;
        for_each_device(invocation, client, [&](const DeviceConfig& device) {
            metrics.add_device(client, device, most_peers);
        });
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
