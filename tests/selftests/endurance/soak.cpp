// SPDX-License-Identifier: BSD-2-Clause
//
// Applications check every byte while links, profiles, processes and devices come and go.

#include <sys/mman.h>

#include <array>
#include <iostream>
#include <set>

#include "paths/fixture.h"
#include "support/datagram_qp.h"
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
    std::atomic<uint64_t> checked_datagrams;
    std::atomic<uint64_t> faults;
};

void bind_to_all(const Side& side, ibv_mw* window) {
    const Buffer& buffer = side.buffer;
    window->rkey = ibv_inc_rkey(window->rkey);
    ibv_send_wr request{.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED};
    request.bind_mw = {
        window, window->rkey, {buffer.mr.get(), buffer.address(), kBytes, IBV_ACCESS_REMOTE_WRITE}};
    ibv_send_wr* refused = nullptr;
    check(ibv_post_send(side.qp(), &request, &refused), "cannot bind the window");
    await_in_turn(side.endpoint.send_cq.get(), 0, IBV_WC_SUCCESS);
}

// The first part goes through the window, which must be closed before it can be bound again.
void write_and_check(Connection& connection, ibv_mw* window, Dice& dice, Ledger& ledger) {
    bind_to_all(connection.b, window);
    fill_pattern(connection.a.buffer.bytes, dice.any());
    connection.b.post_receives(2);
    const size_t split = dice.below(kBytes);
    connection.expect(0, 0, split);
    connection.post_edited({.length = split},
                           [&](ibv_send_wr& request) { request.wr.rdma.rkey = window->rkey; });
    connection.post({.offset = split, .length = kBytes - split, .immediate = 1});
    connection.post_edited({}, [&](ibv_send_wr& request) {
        request.opcode = IBV_WR_SEND_WITH_INV;
        request.invalidate_rkey = window->rkey;
    });
    // The immediate alone must vouch for the data.
    connection.b.await_receive();
    const bool whole = std::ranges::equal(connection.a.buffer.bytes, connection.b.buffer.bytes);
    connection.b.await_receive();
    connection.complete();
    if (!whole || !connection.intact()) {
        std::cout << "# wrong bytes" << std::endl;
        ledger.faults++;
    }
    ledger.checked_buffers++;
}

// On these links a datagram may be lost for good, but none may be wrong or come twice.
class DatagramStream {
public:
    DatagramStream(const Place& from, const Place& to)
        : sender_(from, kOptions), receiver_(to, kOptions) {
        sender_.aim_at(receiver_);
        receiver_.post_receives(kOptions.slots);
    }

    void send_and_check(Ledger& ledger) {
        sender_.send(numbered(sent_++));
        while (const auto received = poll_completion(receiver_.recv_cq.get())) {
            check(received->status == IBV_WC_SUCCESS ? 0 : EIO, "a datagram's receive failed");
            const uint32_t number = be32toh(received->imm_data);
            if (number >= sent_ || !seen_.insert(number).second ||
                !receiver_.holds(*received, sender_, numbered(number))) {
                std::cout << "# wrong datagram" << std::endl;
                ledger.faults++;
            }
            ledger.checked_datagrams++;
        }
    }

private:
    static constexpr DatagramOptions kOptions{.slots = 64, .slot_bytes = kKiB};

    static Datagram numbered(uint32_t number) { return {500, number, number}; }

    DatagramQp sender_;
    DatagramQp receiver_;
    uint32_t sent_ = 0;
    std::set<uint32_t> seen_;
};

[[noreturn]] void run_application(uint64_t seed, Ledger& ledger) {
    for (Dice dice(seed);;) {
        const uint64_t outages = ledger.outages;
        try {
            const size_t from = dice.below(2);
            const Plan plan{.a = {kDevices[from]},
                            .b = {kDevices[1 - from]},
                            .bytes = kBytes,
                            .access = Buffer::kWritable | IBV_ACCESS_MW_BIND};
            Connection connection(plan);
            const Mw window(check(ibv_alloc_mw(connection.b.port.pd.get(), IBV_MW_TYPE_2),
                                  "cannot allocate a window"));
            DatagramStream datagrams(plan.a, plan.b);
            for (uint64_t left = 1 + dice.below(40); left > 0; left--) {
                datagrams.send_and_check(ledger);
                write_and_check(connection, window.get(), dice, ledger);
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
    await("a datagram", [&] { return ledger.checked_datagrams > 0; });

    for (std::optional<Child>& application : applications) {
        application.reset();
    }
    for (const char* device : kDevices) {
        await_no_objects(device);
    }
    std::cout << "# " << ledger.checked_buffers * kBytes / kMiB << " MiB and "
              << ledger.checked_datagrams << " datagrams checked" << std::endl;
}

}  // namespace
}  // namespace selftest
