// SPDX-License-Identifier: BSD-2-Clause
//
// Each allocation of each netlink command fails in turn.

#include "allocation/injection.h"
#include "paths/fixture.h"

namespace selftest {
namespace {

using control::Client;

class Netlink : public WithProfiles {
protected:
    void SetUp() override { fabric::use("direct"); }

    void TearDown() override {
        WithProfiles::TearDown();
        expect_transfer();
        fabric::remove();
    }

    // A dump that was cut short leaves its socket busy, so each try gets a new one.
    void fail_each(
        const char* name, const std::function<void(Client&)>& request,
        const std::function<void()>& undo = [] {}, bool any_error = false, int stride = 1) {
        std::optional<Client> asker(std::in_place);
        fail_each_allocation({name, [&] { return refusal_of([&] { request(*asker); }).first; },
                              [&] {
                                  asker.emplace();
                                  undo();
                              },
                              [&] { return inventory(); }, any_error, stride});
    }

    std::string inventory() {
        std::string text;
        for (const control::Device& device : client.devices()) {
            text += device.name + " " + std::to_string(device.free_evs) + " " +
                    testing::PrintToString(device.settings) +
                    std::to_string(client.formats(device.name).size()) +
                    std::to_string(client.ev_profiles(device.name).size()) +
                    std::to_string(client.cc_profiles(device.name).size());
        }
        return text;
    }
};

TEST_F(Netlink, commands_that_read_work_again) {
    install("mrc_a", {}, {structured(1), structured(2)});
    add_format("mrc_a", control::FormatMode::udp, {16});
    const Connection connection;
    const control::EndpointBatch probe{
        .requests = {{address_of("fd00:a::2"), address_of("fd00:b::2"), {}, {.port = 1}}}};

    fail_each("devices", [](Client& c) { c.devices(); });
    fail_each("device", [](Client& c) { c.device("mrc_a"); });
    fail_each("ports", [](Client& c) { c.ports("mrc_a"); });
    fail_each("port", [](Client& c) { c.port("mrc_a", 1); });
    fail_each("formats", [](Client& c) { c.formats("mrc_a"); });
    fail_each("format", [](Client& c) { c.format("mrc_a", kId); });
    fail_each("EV profiles", [](Client& c) { c.ev_profiles("mrc_a"); });
    fail_each("EV profile", [](Client& c) { c.ev_profile("mrc_a", kId); });
    fail_each("CC profiles", [](Client& c) { c.cc_profiles("mrc_a"); });
    fail_each("CC profile", [](Client& c) { c.cc_profile("mrc_a", 0); });
    fail_each("EVs", [](Client& c) { c.evs("mrc_a", kId); });
    fail_each("EV", [](Client& c) { c.find_ev("mrc_a", kId, structured(2)); });
    fail_each("QPs", [](Client& c) { c.qps("mrc_a"); });
    fail_each("paths", [&](Client& c) { c.paths("mrc_a", connection.a.qp()->qp_num); });
    fail_each("stats", [](Client& c) { c.stats("mrc_a"); });
    fail_each("probe", [&](Client& c) { c.send("mrc_a", probe); });
}

TEST_F(Netlink, commands_that_change_do_all_or_nothing) {
    const auto remove_profiles = [&] { WithProfiles::TearDown(); };
    const auto offline = in_state<control::Profile>(ProfileState::offline);
    const control::EvProfile generated{
        offline, control::EvSource::generated,
        0,       2000,
        {},      {},
        {},      std::vector{control::Field{16, 0, 0xffff, 0, 0xffff}}};
    fail_each(
        "set format",
        [&](Client& c) {
            c.set_format("mrc_a", {offline, control::FormatMode::udp, std::vector<uint8_t>{16}});
        },
        remove_profiles);
    fail_each(
        "set EV profile", [&](Client& c) { c.set_ev_profile("mrc_a", generated); },
        remove_profiles);
    fail_each(
        "set CC profile",
        [&](Client& c) {
            c.set_cc_profile("mrc_a", {offline, control::CcAlgorithm::nscc});
        },
        remove_profiles);
    fail_each(
        "set device",
        [](Client& c) {
            c.set_device("mrc_a", {{MRC_A_DEVICE_UDP_PORT, 5}});
        },
        [&] {
            client.set_device("mrc_a", {{MRC_A_DEVICE_UDP_PORT, 4971}});
        });
    fail_each(
        "set port", [](Client& c) { c.set_port("mrc_a", 1, false); },
        [&] { client.set_port("mrc_a", 1, true); });

    install("mrc_a", {}, {structured(1), structured(2)});
    const control::EvChange denial{.ev = structured(1), .status = EvStatus::denied};
    fail_each(
        "set EV",
        [&](Client& c) {
            c.change_evs("mrc_a", kId, {&denial, 1});
        },
        [&] { change({.ev = structured(1)}); });
}

TEST_F(Netlink, devices_come_and_go_whole) {
    fabric::extend("ip link add spare up type dummy", "ip link delete spare");
    const std::vector netdevs{if_nametoindex("spare")};
    const auto add = [&](Client& c) { c.add_link("mrc_spare", netdevs); };
    const auto remove = [](Client& c) { c.delete_link("mrc_spare"); };

    // The driver allocates first. The RDMA core then makes hundreds of sysfs files, all alike.
    fail_each(
        "add link", add, [&] { refusal_of([&] { remove(client); }); }, true, 37);
    add(client);
    // If only its answer was lost, the deletion goes on in the background and keeps the name.
    fail_each("delete link", remove, [&] {
        refusal_of([&] { remove(client); });
        await("the name to be free", [&] {
            try {
                add(client);
                return true;
            } catch (const std::exception&) {
                return false;
            }
        });
    });
}

}  // namespace
}  // namespace selftest
