// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/listing.h"

#include <algorithm>

#include "mrcctl/words.h"

namespace mrc::ctl {

void for_each_device(const Invocation& invocation, control::Client& client,
                     const std::function<void(const DeviceConfig&)>& visit) {
    for (const std::string& name : device_names(client, invocation.word(0))) {
        try {
            visit(load_config(client, name));
        } catch (const control::Error& error) {
            if (invocation.word(0) || error.code != ENODEV) {
                throw explain({name}, error);
            }
        } catch (const Fault&) {
            if (invocation.word(0) || std::ranges::count(device_names(client, {}), name) > 0) {
                throw;
            }
        }
    }
}

int print_listing(const Invocation& invocation, std::string_view name, Value list,
                  const std::string& text) {
    Value all = Value::map({});
    all.add(name, std::move(list));
    print(invocation.json ? to_json(all) : text);
    return kSuccess;
}

Notations::Notations(const DeviceConfig& device, uint64_t profile) {
    if (const EvConfig* found = find_id(device.ev_profiles, profile)) {
        configured = device.notation(*found);
        wire = device.wire_notation(*found);
    }
}

Value Notations::describe(const control::EvSlot& slot) const {
    const bool empty = slot.ev.port == 0;
    Value map = Value::map({});
    map.add("slot", slot.slot);
    map.add("ev", configured.format(slot.ev));
    map.add("port", slot.ev.port);
    map.add("wire", empty ? Value() : Value(wire.format_value(slot.wire)));
    map.add("status", empty ? Value() : Value(name_of(kStatusNames, slot.status)));
    return map;
}

Value Notations::describe(const control::EvSlot& slot, bool has_value) const {
    Value map = describe(slot);
    for (Member& member : map.members) {
        if (!has_value && (member.key == "ev" || member.key == "wire")) {
            member.value = Value();
        }
    }
    return map;
}

std::string Notations::label(const control::EvSlot& slot, bool has_value) const {
    return has_value ? configured.format(slot.ev) : "any@" + std::to_string(slot.ev.port);
}

}  // namespace mrc::ctl
