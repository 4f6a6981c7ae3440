// SPDX-License-Identifier: BSD-2-Clause
//
// Applications check every byte while links, profiles, processes and devices come and go.

#include <sys/mman.h>

#include <array>
#include <iostream>

#include "paths/fixture.h"
#include "support/memory.h"
#include "support/seeds.h"

namespace selftest {
namespace {

constexpr const char* kDevices[] = {"mrc_a", "mrc_b"};
constexpr size_t kBytes = 128 * kKiB;

// Shared by all processes.
struct Ledger {
    // Odd while a device is missing. Only that excuses an error.
    std::atomic<uint64_t> outages;
    std::atomic<uint64_t> checked_buffers;
    std::atomic<uint64_t> faults;
};

void write_and_check(Connection& connection, Dice& dice, Ledger& ledger) {
    fill_pattern(connection.a.buffer.bytes, dice.any());
    connection.b.post_receives(1);
    const size_t split = dice.below(kBytes);
    connection.post({.length = split});
    connection.post({.offset = split, .length = kBytes - split, .immediate = 1});
    // The immediate alone must vouch for the data.
    connection.b.await_receive();
    const bool whole = std::ranges::equal(connection.a.buffer.bytes, connection.b.buffer.bytes);
    connection.complete();
    if (!whole || !connection.intact()) {
        std::cout << "# wrong bytes" << std::endl;
        ledger.faults++;
    }
    ledger.checked_buffers++;
}

[[noreturn]] void run_application(uint64_t seed, Ledger& ledger) {
    for (Dice dice(seed);;) {
        const uint64_t outages = ledger.outages;
        try {
            const size_t from = dice.below(2);
            Connection connection({{kDevices[from]}, {kDevices[1 - from]}, kBytes});
            for (uint64_t left = 1 + dice.below(40); left > 0; left--) {
                write_and_check(connection, dice, ledger);
                // Or the commands that disturb it would hardly get a CPU.
                std::this_thread::sleep_for(scaled(dice.below(10) * 1ms));
            }
        } catch (const std::exception& failure) {
            if (outages % 2 == 0 && outages == ledger.outages) {
                std::cout << "# " << failure.what() << std::endl;
                ledger.faults++;
            }
            await("the devices", [&] { return ledger.outages % 2 == 0; });
        }
    }
}

class Soak : public WithProfiles {
protected:
    void SetUp() override {
        fabric::use("planes4");
        fabric::alter("fabric impair all --loss 1 --duplicate 1 --reorder 1");
        for (const char* device : kDevices) {
            install_profiles(device);
        }
    }

    void install_profiles(const char* device) {
        std::vector<Ev> evs;
        for (uint32_t slot = 0; slot < kEvs; slot++) {
            evs.push_back(structured(slot, 1 + slot % 4));
        }
        install(device, {}, evs);
        client.set_cc_profile(device, {in_state<control::Profile>(ProfileState::offline),
                                       control::CcAlgorithm::measured});
        client.set_cc_profile(device, in_state<control::CcProfile>(ProfileState::online));
    }

    void restart(std::optional<Child>& application, Dice& dice) {
        const uint64_t seed = dice.any();
        application.reset();
        application.emplace([&](const Line& /*parent*/) { run_application(seed, ledger); });
    }

    void flap_a_link(Dice& dice) {
        const std::string plane = std::to_string(1 + dice.below(4));
        run("fabric cut " + plane + dice.pick({"", " --carrier a", " --carrier b"}));
        await_progress();
        run("fabric repair " + plane + "; fabric impair " + plane + " --loss " +
            dice.pick({"0.1", "1", "10"}));
    }

    void change_profiles(Dice& dice) {
        const char* device = kDevices[dice.below(2)];
        const control::Profile online = in_state<control::Profile>(ProfileState::online);
        control::EvProfile policy{online};
        policy.policy = static_cast<PathPolicy>(dice.below(4));
        client.set_ev_profile(device, policy);
        client.set_cc_profile(
            device, {online, {}, {{MRC_A_CC_PROFILE_MAX_CWND, 16 * kKiB << dice.below(6)}}});
        client.set_device(device, {{MRC_A_DEVICE_DEFAULT_EV_PROFILE, dice.below(2) * kId},
                                   {MRC_A_DEVICE_DEFAULT_CC_PROFILE, dice.below(2) * kId}});

        // The first four, one on each plane, stay.
        const uint32_t slot = 4 + dice.below(kEvs - 4);
        const control::EvChange change{.replacement = structured(dice.any(), 1 + slot % 4),
                                       .status = dice.pick({EvStatus::good, EvStatus::denied}),
                                       .slot = slot};
        client.change_evs(device, kId, {&change, 1});
    }

    // The applications are killed afterwards, as those whose peer went would wait for it.
    void replace_a_device(Dice& dice) {
        const char* device = kDevices[dice.below(2)];
        std::vector<uint32_t> netdevs;
        for (const control::Port& port : client.ports(device)) {
            netdevs.push_back(port.ifindex.value());
        }
        ledger.outages++;
        client.delete_link(device);
        client.add_link(device, netdevs);
        install_profiles(device);
        ledger.outages++;
        for (std::optional<Child>& application : applications) {
            restart(application, dice);
        }
    }

    void await_progress() const {
        const uint64_t goal = ledger.checked_buffers + applications.size();
        await("the applications", [&] { return ledger.checked_buffers >= goal; });
    }

    static constexpr uint32_t kEvs = 16;
    Ledger& ledger = *new (mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Ledger{};
    std::array<std::optional<Child>, 3> applications;
};

TEST_F(Soak, loses_no_byte_and_leaves_nothing) {
    Dice start(0);
    for (std::optional<Child>& application : applications) {
        restart(application, start);
    }
    for_each_seed(1, [&](Dice& dice) {
        for (int turn = 0; turn < 2; turn++) {
            change_profiles(dice);
            flap_a_link(dice);
            restart(applications[dice.below(applications.size())], dice);
            await_progress();
        }
        replace_a_device(dice);
        await_progress();
        EXPECT_EQ(ledger.faults, 0U);
    });

    for (std::optional<Child>& application : applications) {
        application.reset();
    }
    for (const char* device : kDevices) {
        await_no_objects(device);
    }
    std::cout << "# " << ledger.checked_buffers * kBytes / kMiB << " MiB checked" << std::endl;
}

}  // namespace
}  // namespace selftest
