// SPDX-License-Identifier: BSD-2-Clause
//
// Netlink requests at a device that carries traffic: well-formed ones with any values, which get
// far, and malformed ones.

#include <netlink/genl/genl.h>

#include <iostream>

#include "core/error.h"
#include "fuzz/fixture.h"
#include "paths/fixture.h"

namespace selftest {
namespace {

using control::CcAlgorithm, control::CcProfile, control::Client, control::EvChange;
using control::EvProfile, control::Format, control::FormatMode, control::Request;

constexpr int kRequestsPerSeed = 300;

class Controller {
public:
    Controller(Dice& dice, Client& client, const std::string& device)
        : dice_(dice), client_(client), device_(device) {}

    // Returns whether the driver accepted it.
    bool send_one() {
        using C = Controller;
        const auto request =
            dice_.pick({&C::set_format, &C::set_ev_profile, &C::set_ev_profile, &C::set_cc_profile,
                        &C::change_evs, &C::set_device, &C::choose_defaults, &C::probe, &C::inspect,
                        &C::send_nonsense, &C::send_nonsense});
        const auto [code, message] = refusal_of([&] { (this->*request)(); });
        if (code != 0 && request != &C::send_nonsense) {
            EXPECT_NE(message, std::generic_category().message(code)) << "a refusal has no cause";
        }
        return code == 0;
    }

private:
    uint64_t id() { return dice_.mostly(1 + dice_.below(2), 32); }

    template <typename Value>
    std::optional<Value> maybe(Value value, uint64_t cases = 2) {
        return dice_.one_in(cases) ? std::nullopt : std::optional(value);
    }

    template <typename Kind>
    Kind one_of(uint64_t kinds) {
        return static_cast<Kind>(dice_.mostly(dice_.below(kinds), 64));
    }

    control::Profile profile() {
        using enum ProfileState;
        return {.id = id(),
                .state = maybe(dice_.pick({init, offline, offline, online, online, online}), 4)};
    }

    // A refusal must change nothing.
    template <typename Kind>
    void set(Kind (Client::*get)(const std::string&, uint64_t),
             void (Client::*put)(const std::string&, const Kind&), const Kind& changes) {
        const Kind before = (client_.*get)(device_, changes.id);
        try {
            (client_.*put)(device_, changes);
        } catch (const control::Error& error) {
            EXPECT_TRUE(before == (client_.*get)(device_, changes.id)) << error.what();
            throw;
        }
    }

    void set_format() {
        Format format{profile()};
        if (dice_.one_in(2)) {
            format.mode = one_of<FormatMode>(3);
            format.widths.emplace(dice_.pick({0, 1, 2, 4, 8, 33}),
                                  dice_.mostly(dice_.pick<uint8_t>({4, 8, 16, 32})));
        }
        set(&Client::format, &Client::set_format, format);
    }

    void set_ev_profile() {
        EvProfile changes{profile()};
        if (dice_.one_in(2)) {
            changes.source = maybe(one_of<control::EvSource>(3), 8);
            changes.format = maybe(dice_.below(2) * id(), 8);
            changes.count = maybe(dice_.one_in(32) ? dice_.pick({0U, 2000U, 65537U, ~0U})
                                                   : static_cast<uint32_t>(1 + dice_.below(3)),
                                  8);
        }
        if (dice_.one_in(2)) {
            const uint32_t width = dice_.mostly(dice_.pick({2U, 4U}));
            const control::Field field{width, dice_.mostly(0U), dice_.mostly(3U), dice_.mostly(0U),
                                       dice_.mostly(3U)};
            changes.fields.emplace(dice_.pick({0, 1, 1, 1, 2, 33}), field);
        }
        changes.min_active = maybe(dice_.mostly(1U));
        changes.event_mask = maybe(one_of<uint32_t>(4));
        changes.seed = maybe<uint32_t>(dice_.any());
        changes.policy = maybe(one_of<PathPolicy>(4));
        set(&Client::ev_profile, &Client::set_ev_profile, changes);
    }

    control::SettingValues values_from(control::SettingTable table) {
        control::SettingValues values;
        for (uint64_t left = dice_.below(4); left > 0; left--) {
            const control::Setting& setting = table[dice_.below(table.size())];
            values[setting.attribute] =
                dice_.pick({dice_.below(3), dice_.extreme()}) & setting.largest_encodable();
        }
        return values;
    }

    void set_cc_profile() {
        set(&Client::cc_profile, &Client::set_cc_profile,
            CcProfile{profile(), maybe(one_of<CcAlgorithm>(3), 4),
                      values_from(control::cc_parameters())});
    }

    Ev ev() {
        Ev value{.port = dice_.mostly<uint8_t>(1 + dice_.below(2))};
        value.value[dice_.one_in(8) ? dice_.below(value.value.size()) : 1] = dice_.below(3);
        return value;
    }

    void change_evs() {
        std::vector<EvChange> changes(1 + dice_.below(3));
        for (EvChange& change : changes) {
            change = {.ev = dice_.one_in(2) ? Ev{} : ev(),
                      .replacement = maybe(ev(), 3),
                      .status = dice_.pick({EvStatus::good, EvStatus::denied, one_of<EvStatus>(1)}),
                      .all_copies = dice_.one_in(2),
                      .slot = maybe(one_of<uint32_t>(3))};
        }
        client_.change_evs(device_, id(), changes);
    }

    void set_device() {
        if (dice_.one_in(2)) {
            client_.set_port(device_, one_of<uint8_t>(3), !dice_.one_in(4));
        } else if (dice_.one_in(2)) {
            client_.set_device(device_, values_from(control::device_settings()));
        } else {
            client_.set_device(device_, control::initial_values(control::device_settings()));
        }
    }

    void choose_defaults() {
        client_.set_device(
            device_,
            {{dice_.pick({MRC_A_DEVICE_DEFAULT_EV_PROFILE, MRC_A_DEVICE_DEFAULT_CC_PROFILE}),
              dice_.below(3)}});
    }

    void probe() {
        control::EndpointRequest request{.local = address_of("fd00::1"),
                                         .remote = address_of("fd00::1"),
                                         .mode = one_of<FormatMode>(3),
                                         .ev = ev(),
                                         .port_mask = maybe<uint32_t>(dice_.extreme())};
        if (dice_.one_in(4)) {
            dice_.damage(dice_.one_in(2) ? request.local : request.remote);
        }
        client_.send(device_, {one_of<control::EndpointKind>(2), one_of<uint8_t>(64),
                               dice_.pick({0U, 1000U, ~0U}), std::vector(dice_.below(4), request)});
    }

    void inspect() {
        for (const control::Qp& qp : client_.qps(device_)) {
            client_.paths(device_, qp.qpn);
        }
        client_.ports(device_);
        client_.formats(device_);
        client_.cc_profiles(device_);
        for (const EvProfile& listed : client_.ev_profiles(device_)) {
            client_.evs(device_, listed.id);
        }
        client_.find_ev(device_, id(), ev());
    }

    void put_nonsense(Request& request, int depth) {
        for (uint64_t left = dice_.below(4); left > 0; left--) {
            const uint16_t type = 1 + dice_.below(dice_.pick({6, 24}));
            if (depth < 2 && dice_.one_in(4)) {
                request.put_nest(type, [&] { put_nonsense(request, depth + 1); });
                continue;
            }
            std::vector<uint8_t> value(dice_.pick({0, 1, 1, 1, 2, 3, 4, 4, 4, 8, 16, 33, 128}));
            dice_.fill(dice_.one_in(4) ? value : std::span<uint8_t>());
            if (!value.empty() && dice_.one_in(2)) {
                value[0] = dice_.below(3);
            }
            request.put_bytes(type, value);
        }
    }

    void send_nonsense() {
        const uint8_t command = dice_.below(MRC_CMD_MAX + 2);
        Request request(command == MRC_CMD_LINK_DEL ? +MRC_CMD_LINK_ADD : command,
                        dice_.one_in(4) ? Request::Scope::all : Request::Scope::one);
        if (!dice_.one_in(16)) {
            request.put_string(MRC_A_DEVICE_NAME, device_);
        }
        put_nonsense(request, 0);
        if (dice_.one_in(4)) {
            const auto* header = genlmsg_hdr(nlmsg_hdr(request.message()));
            dice_.damage({static_cast<uint8_t*>(genlmsg_data(header)),
                          static_cast<size_t>(genlmsg_len(header))});
        }
        socket_.exchange(request);
    }

    Dice& dice_;
    Client& client_;
    const std::string& device_;
    control::Socket socket_;
};

// The settings may well stop it, but what does arrive must be right.
void keep_busy(Connection& connection, Dice& dice) {
    if (connection.a.state() != IBV_QPS_RTS || dice.one_in(8)) {
        connection.reset();
        // Another PSN each time, as chaos mode may still hold packets of the last life.
        const PathOptions path{.first_psn = static_cast<uint32_t>(dice.below(1 << 24))};
        mrc::errno_of([&] { connection.connect(path); });
    }
    std::ignore = connection.try_post({.length = connection.a.buffer.bytes.size(), .flags = 0});
}

TEST_F(Fuzz, netlink) {
    size_t accepted = 0;
    size_t bytes = 0;
    for_each_seed(5, [&](Dice& dice) {
        add_device(1 + dice.below(2));
        Plan plan = plan_at(kAddress);
        plan.bytes = 16 * kKiB;
        Connection connection(plan);
        Controller controller(dice, *client, device);
        for (int sent = 0; sent < kRequestsPerSeed; sent++) {
            accepted += controller.send_one();
            if (dice.one_in(4)) {
                keep_busy(connection, dice);
            }
        }
        bytes += connection.b.counters["rx_data_bytes"];
        TearDown();

        EXPECT_TRUE(connection.b.buffer.guards_are_blank());
        EXPECT_TRUE(std::ranges::equal(
            connection.a.buffer.bytes, connection.b.buffer.bytes,
            [](uint8_t sent, uint8_t found) { return found == sent || found == Buffer::kBlank; }));
    });
    std::cout << "# " << accepted << " requests accepted, " << bytes << " bytes placed"
              << std::endl;
    EXPECT_GT(accepted, 0U);
    EXPECT_GT(bytes, 0U);
}

}  // namespace
}  // namespace selftest
