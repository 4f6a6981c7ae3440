// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <set>

#include "control/listener.h"
#include "support/capture.h"
#include "support/change.h"
#include "support/fixture.h"

namespace selftest {

namespace control = mrc::control;
using control::Ev;
using control::EvStatus;
using control::PathPolicy;
using control::ProfileState;

using Entropies = std::set<uint32_t>;

inline Entropies entropies_of(const std::vector<Captured>& packets) {
    Entropies found;
    for (const Captured& packet : packets) {
        found.insert(packet.entropy());
    }
    return found;
}

inline Ev structured(uint32_t entropy, uint8_t port = 1) {
    Ev ev{.port = port};
    for (size_t byte = 0; byte < 4; byte++) {
        ev.value[byte] = entropy >> (24 - 8 * byte);
    }
    return ev;
}

inline control::Address address_of(const std::string& text) {
    control::Address address{};
    inet_pton(AF_INET6, text.c_str(), address.data());
    return address;
}

// The errno and the message with which a request is refused.
inline std::pair<int, std::string> refusal_of(const std::function<void()>& request) {
    try {
        request();
    } catch (const control::Error& error) {
        return {error.code, error.what()};
    }
    return {};
}

// Removes the profiles that a case has made, so that the fabric can serve the next.
class WithProfiles : public testing::Test {
protected:
    static constexpr uint64_t kId = 0x1'0000'0007;

    void TearDown() override {
        for (const control::Device& device : client.devices()) {
            const std::string& name = device.name;
            client.set_device(
                name, {{MRC_A_DEVICE_DEFAULT_EV_PROFILE, 0}, {MRC_A_DEVICE_DEFAULT_CC_PROFILE, 0}});
            remove(name, client.ev_profiles(name), &control::Client::set_ev_profile);
            remove(name, client.formats(name), &control::Client::set_format);
            remove(name, client.cc_profiles(name), &control::Client::set_cc_profile);
        }
    }

    template <typename Kind>
    static Kind in_state(ProfileState state) {
        Kind profile;
        profile.id = kId;
        profile.state = state;
        return profile;
    }

    void add_format(const std::string& device, control::FormatMode mode,
                    const std::vector<uint8_t>& widths) {
        client.set_format(device,
                          {in_state<control::Profile>(ProfileState::offline), mode, widths});
        client.set_format(device, in_state<control::Format>(ProfileState::online));
    }

    // Makes it the device's default. It is explicit if EVs are given.
    void install(const std::string& device, control::EvProfile profile,
                 const std::vector<Ev>& evs = {}) {
        profile.id = kId;
        profile.state = ProfileState::offline;
        profile.format = profile.format.value_or(0);
        std::vector<control::EvChange> fillings;
        for (const Ev& ev : evs) {
            fillings.push_back({.replacement = ev});
            profile.source = control::EvSource::explicit_list;
            profile.count = evs.size();
        }
        client.set_ev_profile(device, profile);
        client.change_evs(device, kId, fillings);
        client.set_ev_profile(device, in_state<control::EvProfile>(ProfileState::online));
        client.set_device(device, {{MRC_A_DEVICE_DEFAULT_EV_PROFILE, kId}});
    }

    void install_auto(const std::string& device, PathPolicy policy) {
        install(device, {.source = control::EvSource::automatic, .policy = policy});
    }

    static void expect_unharmed(Connection& connection, Traffic& traffic) {
        EXPECT_EQ(traffic.finish(), Traffic::Result{});
        EXPECT_TRUE(connection.intact());
    }

    void change(const control::EvChange& what) { client.change_evs("mrc_a", kId, {&what, 1}); }

    control::Qp sender() { return client.qps("mrc_a").at(0); }
    std::vector<control::Path> paths() { return client.paths("mrc_a", sender().qpn); }

    control::Client client;

private:
    template <typename Kind>
    void remove(const std::string& device, const std::vector<Kind>& profiles,
                void (control::Client::*set)(const std::string&, const Kind&)) {
        for (const Kind& profile : profiles) {
            if (profile.state == ProfileState::online) {
                (client.*set)(device, {{.id = profile.id, .state = ProfileState::offline}});
            }
            (client.*set)(device, {{.id = profile.id, .state = ProfileState::init}});
        }
    }
};

}  // namespace selftest
