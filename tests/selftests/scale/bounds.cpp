// SPDX-License-Identifier: BSD-2-Clause
//
// What the network feeds is bounded, even where one CPU has to do everything.

#include "paths/fixture.h"
#include "scale/witness.h"
#include "support/memory.h"

namespace selftest {
namespace {

using Bounds = OnDirectLink;

TEST_F(Bounds, busy_qp_on_one_cpu_starves_no_other_and_fills_neither_memory_nor_log) {
    const std::string other_cpus = "tee /sys/devices/system/cpu/cpu[1-9]*/online";
    fabric::extend("echo 0 | " + other_cpus, "echo 1 | " + other_cpus);
    fabric::alter("mrcctl device set mrc_b chaos-drop 1% chaos-duplicate 5% chaos-reorder 5%");
    Connection busy;
    Connection ping;
    const KernelLog log;
    const int64_t before = kernel_memory_kib();
    Traffic traffic(busy);

    for (size_t round = 0; round < 50; round++) {
        ping.write({.offset = round, .length = 1});
    }
    busy.b.counters.await_rise("rx_data_bytes", 16 * kMiB);
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(busy.intact());
    EXPECT_TRUE(ping.intact());
    EXPECT_LT(kernel_memory_kib() - before, kKernelNoiseKib);
    EXPECT_EQ(log.take("mrc_"), 0U);
}

TEST_F(Bounds, qp_waits_while_no_memory_is_left_for_its_records) {
    const std::string limit = "/sys/module/rdma_mrc/parameters/records_kib";
    const int64_t usual = std::stoll(run("cat " + limit));
    const std::string restore = "echo " + std::to_string(usual) + " >" + limit;
    EXPECT_NEAR(usual, labelled_number("/proc/meminfo", "MemTotal:") / 8.0, 1024);
    fabric::extend("echo 0 >" + limit, restore);

    Connection connection({.bytes = 64 * kKiB});
    connection.post({.length = 64 * kKiB});
    connection.a.counters.await_rise("tx_no_memory", 10);
    // The waits before the tenth attempt have doubled to their longest.
    const Clock::time_point start = Clock::now();
    connection.a.counters.await_rise("tx_no_memory", connection.a.counters["tx_no_memory"] + 3);
    EXPECT_GE(Clock::now() - start, 200ms);
    EXPECT_EQ(connection.a.counters["tx_data_packets"], 0U);
    run(restore);
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

// The sender has taken its records before the bound falls, and keeps them while it is busy.
TEST_F(Bounds, immediates_arrive_while_no_memory_is_left_for_the_responder) {
    constexpr uint32_t kMessages = 40;
    const std::string limit = "/sys/module/rdma_mrc/parameters/records_kib";
    fabric::extend("mrcctl device set mrc_b chaos-drop 100%",
                   "echo " + std::to_string(std::stoll(run("cat " + limit))) + " >" + limit);
    Connection connection({.path = {.first_psn = 0}});
    connection.b.post_receives(kMessages);
    for (uint32_t message = 0; message < kMessages; message++) {
        connection.post({.offset = size_t{message} * 8, .length = 8, .immediate = message});
    }
    connection.b.counters.await_rise("chaos_drops");
    run("echo 0 >" + limit + "; mrcctl device set mrc_b chaos-drop 0% chaos-reorder 50%");

    connection.complete();
    for (uint32_t message = 0; message < kMessages; message++) {
        ASSERT_EQ(be32toh(connection.b.await_receive().imm_data), message);
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rx_no_buffer"], 1U);
}

TEST_F(Bounds, endpoint_requests_past_the_rate_get_no_answer) {
    const std::string rate = "/sys/module/rdma_mrc/parameters/answer_rate";
    EXPECT_EQ(run("cat " + rate), "100000\n");
    fabric::extend("echo 10 >" + rate, "echo 100000 >" + rate);
    const Counters counters((Port("mrc_b")));
    const control::EndpointRequest probe{address_of("fd00:a::2"), address_of("fd00:b::2"),
                                         control::FormatMode::udp, Ev{.port = 1}};

    const Clock::time_point start = Clock::now();
    const size_t answers =
        control::Client()
            .send("mrc_a", {.timeout_us = 100000, .requests = std::vector(200, probe)})
            .size();
    EXPECT_GE(answers, 1U);
    EXPECT_LE(answers, 2 + (Clock::now() - start) / 100ms);
    EXPECT_EQ(counters["rx_rate_limited"], 200 - answers);
}

}  // namespace
}  // namespace selftest
