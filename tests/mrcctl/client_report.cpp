// SPDX-License-Identifier: BSD-2-Clause
//
// Takes the client where mrcctl's own checks never let it go, and prints what came of it for
// guest/test_client.py. It needs the device mrc0, with the address fd00:d::1.

#include <cstdio>

#include "control/listener.h"

namespace {

using namespace mrc::control;

constexpr const char* kDevice = "mrc0";

Ev nth_ev(uint32_t index) {
    return {{static_cast<uint8_t>(index >> 8), static_cast<uint8_t>(index), 0xc0}, 1};
}

void fail_in_a_later_request(Client& client) {
    client.set_ev_profile(
        kDevice, {{.id = 1, .state = ProfileState::offline}, EvSource::explicit_list, 0, 2000});
    std::vector<EvChange> changes;
    for (uint32_t index = 0; index < 2000; ++index) {
        changes.push_back({.replacement = nth_ev(index)});
    }
    changes[1500].ev = nth_ev(9999);
    try {
        client.change_evs(kDevice, 1, changes);
    } catch (const Error& error) {
        std::printf("errno %d\nentry %zu\n", error.code, error.entry.value());
    }
    std::printf("filled %u\nslot %u\n", client.ev_profile(kDevice, 1).filled,
                client.find_ev(kDevice, 1, nth_ev(1499)).slot);
}

void send_the_largest_batch(Client& client) {
    const Address own = {0xfd, 0, 0, 0xd, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
    EndpointBatch batch{.timeout_us = MRC_MAX_ENDPOINT_TIMEOUT_US};
    batch.requests.assign(MRC_MAX_ENDPOINT_REQUESTS, {own, own, FormatMode::structured, nth_ev(1)});
    std::printf("answers %zu\n", client.send(kDevice, batch).size());
}

void listen_while_the_name_is_reused(Client& client) {
    const uint32_t ifindex = client.device(kDevice).ifindex;
    Listener listener({Group::change});
    client.delete_link(kDevice);
    client.add_link(kDevice, {ifindex});
    for (const Event& event : listener.read()) {
        const auto& change = std::get<ChangeEvent>(event.what);
        if (change.object == Object::device) {
            std::printf("present %d\n", change.state);
        }
    }
}

}  // namespace

int main() {
    Client client;
    fail_in_a_later_request(client);
    send_the_largest_batch(client);
    listen_while_the_name_is_reused(client);
}
