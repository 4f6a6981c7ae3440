// SPDX-License-Identifier: BSD-2-Clause
//
// What any user can repeat tells that user its cause each time, and leaves the kernel log alone.

#include "guest/pair.h"

namespace selftest {
namespace {

using Refusals = OnDirectLink;

constexpr uint32_t kRepeats = 100;

size_t kernel_log_lines() {
    return std::stoul(run("dmesg | wc -l"));
}

// What the action prints on standard error.
std::string printed_by(const std::function<void()>& action) {
    testing::internal::CaptureStderr();
    action();
    return testing::internal::GetCapturedStderr();
}

TEST_F(Refusals, a_module_of_another_abi_is_named_with_both_versions) {
    const Port port("mrc_a");
    ibv_context* verbs = port.context.get();
    const std::string file = std::string(verbs->device->dev_path) + "/abi_version";
    const std::string ours = std::to_string(std::stoul(run("cat " + file)));
    const auto refusal_by = [&](const std::string& part) {
        return "mrc_a: the module has ABI version 7 and " + part + " has " + ours +
               "; install the module and user space from one release, and reload the module\n";
    };
    mrc_device_attr attr{};
    int supported = 0;

    run("echo 7 >/run/abi && mount --bind /run/abi " + file);
    EXPECT_EQ(printed_by([&] { EXPECT_NULL(ibv_open_device(verbs->device), EPROTO); }),
              refusal_by("the provider"));
    EXPECT_EQ(printed_by([&] { EXPECT_NULL(mrc_create_context(verbs, nullptr), EPROTO); }),
              refusal_by("libmrc"));
    EXPECT_EQ(printed_by([&] { EXPECT_EQ(mrc_query_device(verbs, &attr, &supported), -1); }),
              refusal_by("libmrc"));
    run("umount " + file);

    EXPECT_EQ(mrc_destroy_context(mrc_create_context(verbs, nullptr)), 0);
}

TEST_F(Refusals, each_names_its_cause_and_few_are_logged) {
    const size_t before = kernel_log_lines();
    Child user([](const Line&) {
        become_nobody();
        setenv("VERBS_LOG_LEVEL", "1", 1);
        const Port port("mrc_a");
        const Cq cq(ibv_create_cq(port.context.get(), 1, nullptr, nullptr, 0));
        const auto cause_for = [&](ibv_qp_type type, uint32_t inline_bytes) {
            ibv_qp_init_attr attr{.send_cq = cq.get(),
                                  .recv_cq = cq.get(),
                                  .cap = {.max_inline_data = inline_bytes},
                                  .qp_type = type};
            return printed_by([&] { EXPECT_FALSE(Qp(ibv_create_qp(port.pd.get(), &attr))); });
        };
        for (uint32_t bytes = 1000; bytes < 1000 + kRepeats; bytes++) {
            EXPECT_EQ(cause_for(IBV_QPT_RC, bytes),
                      "mrc: create QP: " + std::to_string(bytes) +
                          " inline bytes were asked for; the limit is 512: Invalid argument\n");
        }
        EXPECT_EQ(cause_for(IBV_QPT_UC, 0).find("inline"), std::string::npos);
    });
    EXPECT_TRUE(user.succeeded());
    EXPECT_LE(kernel_log_lines() - before, 8U);
}

TEST_F(Refusals, wide_psns_and_port_queries_are_not_logged) {
    // It has the operation that tells a speed, and passes it on to a netdev that has none.
    fabric::extend(
        "ip link add lower0 type dummy; ip link add upper0 link lower0 type macvlan; "
        "rdma link add mrc_upper type mrc netdev upper0; ip link set lower0 up; "
        "ip link set upper0 up",
        "ip link delete lower0");
    const Port stacked("mrc_upper");
    const Pair pair;
    const size_t before = kernel_log_lines();
    for (uint32_t round = 0; round < 10; round++) {
        stacked.attributes();
        Step ready = pair.a.step_to_rtr(pair.b);
        ready.verbs.rq_psn = 0xff000005;
        ready.verbs_mask |= IBV_QP_RQ_PSN;
        pair.a.modify(step_to(IBV_QPS_RESET));
        pair.a.modify(step_to(IBV_QPS_INIT));
        pair.a.modify(ready);
    }
    EXPECT_EQ(pair.a.query().verbs.rq_psn, 5U);
    EXPECT_EQ(kernel_log_lines(), before) << run("dmesg | tail -n 3");
}

}  // namespace
}  // namespace selftest
