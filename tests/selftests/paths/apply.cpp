// SPDX-License-Identifier: BSD-2-Clause
//
// QPs that connect while `mrcctl apply` replaces the default profiles.

#include <unistd.h>

#include <fstream>
#include <future>

#include "paths/fixture.h"

namespace selftest {
namespace {

class Apply : public WithProfiles {
protected:
    static constexpr const char* kFile = "/tmp/mrc-selftest-apply.yaml";

    void SetUp() override { fabric::use("direct"); }

    // Another count cannot be set online. The profile is large, so that rebuilding takes a while.
    static void describe(uint32_t count, const std::string& more = "") {
        std::ofstream(kFile) << "version: 1\n"
                                "devices:\n"
                                "- name: mrc_a\n"
                                "  settings: {default-ev-profile: 1, default-cc-profile: 1}\n"
                                "  cc-profiles: [{id: 1, algorithm: "
                             << (count % 2 ? "none" : "measured") << "}]\n"
                             << "  ev-profiles:\n"
                                "  - {id: 1, fields: [{width: 16, mask: 0xffff}], count: "
                             << count << more << "}\n";
    }

    static Outcome apply() { return try_run(std::string("mrcctl apply ") + kFile); }

    uint64_t default_profile() {
        return client.device("mrc_a").settings.at(MRC_A_DEVICE_DEFAULT_EV_PROFILE);
    }

    // Returns 0 or an errno.
    int connect_and_check(Connection& connection) {
        connection.a.endpoint.modify(to_init());
        const int error = connection.a.endpoint.try_modify(
            to_rtr(connection.a.port, connection.b.endpoint.address()));
        if (!error) {
            const control::Qp qp = sender();
            EXPECT_EQ(std::pair(qp.ev_profile, qp.cc_profile), std::pair(1UL, 1UL));
        }
        connection.a.endpoint.modify(to_state(IBV_QPS_RESET));
        return error;
    }

    // A QP that has the old profile would make it busy. So this connects in a loop only from the
    // moment at which that is withdrawn, and repeats it all until it has seen such a moment.
    Outcome race(const std::function<void(int attempt)>& prepare) {
        Connection connection({.connected = false});
        Outcome outcome;
        int attempt = 0;
        await(
            "a QP to connect during apply",
            [&] {
                prepare(attempt++);
                std::future<Outcome> applying = std::async(std::launch::async, apply);
                bool raced = false;
                while (applying.wait_for(1ms) != std::future_status::ready && !HasFailure()) {
                    raced = raced || (!client.cc_profiles("mrc_a").empty() && !default_profile());
                    EXPECT_EQ(raced ? connect_and_check(connection) : 0, 0);
                }
                outcome = applying.get();
                return raced;
            },
            scaled(4 * kPatience));
        EXPECT_EQ(connect_and_check(connection), 0);
        return outcome;
    }

    static void install_first() {
        describe(4096);
        ASSERT_TRUE(apply().succeeded);
    }
};

TEST_F(Apply, no_qp_gets_profile_0_while_the_default_is_rebuilt) {
    install_first();
    const Outcome outcome = race([](int attempt) { describe(4097 + attempt); });
    EXPECT_TRUE(outcome.succeeded) << outcome.output;
}

TEST_F(Apply, no_qp_gets_profile_0_while_a_failure_is_undone) {
    install_first();
    // No generated EV has this source port, which only the kernel can tell.
    const Outcome outcome = race([](int) { describe(4097, ", denied: ['0x1:7']"); });
    EXPECT_TRUE(outcome.output.ends_with("the profile has no EV 0x0001:7\n")) << outcome.output;
    EXPECT_EQ(client.ev_profile("mrc_a", 1).count, 4096U);
}

TEST_F(Apply, no_qp_gets_profile_0_while_the_first_default_is_built) {
    describe(4096);
    // The default is set after all of these.
    for (int id = 2; id < 512; id++) {
        std::ofstream(kFile, std::ios::app)
            << "  - {id: " << id << ", source: auto, state: offline}\n";
    }
    const Outcome outcome = race([&](int) { WithProfiles::TearDown(); });
    EXPECT_TRUE(outcome.succeeded) << outcome.output;
}

TEST_F(Apply, after_a_kill_qps_fail_with_the_cause_until_it_is_run_again) {
    install_first();
    uint32_t count = MRC_MAX_PROFILE_EVS;
    await("apply to be killed half-way", [&] {
        describe(--count);
        {
            const Child applying([](const Line&) {
                std::ignore = freopen("/dev/null", "w", stdout);
                execlp("mrcctl", "mrcctl", "apply", kFile, nullptr);
            });
            await("apply to begin", [&] {
                return default_profile() == 0 || client.ev_profile("mrc_a", 1).count == count;
            });
        }
        return default_profile() == 0;
    });

    Connection connection({.connected = false});
    run("mrcctl format add mrc_a 7 mode udp");
    EXPECT_EQ(connect_and_check(connection), EAGAIN);
    EXPECT_NE(try_run("mrcctl doctor --device mrc_a").output.find("is unfinished"),
              std::string::npos);
    EXPECT_TRUE(apply().succeeded);
    EXPECT_EQ(connect_and_check(connection), 0);
}

}  // namespace
}  // namespace selftest
