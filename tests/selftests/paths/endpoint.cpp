// SPDX-License-Identifier: BSD-2-Clause
//
// An endpoint request that waits for its answer holds nothing up.

#include <future>

#include "paths/fixture.h"

namespace selftest {
namespace {

class WaitingRequest : public WithProfiles {
protected:
    void SetUp() override {
        fabric::use("direct");
        fabric::shape("cut all");
        const Port port("mrc_a", "");
        const Counters counters(port);
        refusal = std::async(std::launch::async, [] {
            const control::EndpointBatch batch{
                .timeout_us = MRC_MAX_ENDPOINT_TIMEOUT_US,
                .requests = {{address_of("fd00:a::2"), address_of("fd00:b::2"),
                              control::FormatMode::structured, structured(0x1'c000)}}};
            return refusal_of([&] { control::Client().send("mrc_a", batch); });
        });
        counters.await_rise("tx_endpoint_requests");
    }

    void TearDown() override {}

    const std::pair<int, std::string> kCancelled{ENODEV, "the device has been deleted"};
    std::future<std::pair<int, std::string>> refusal;
};

TEST_F(WaitingRequest, ends_with_its_device) {
    client.delete_link("mrc_a");
    EXPECT_FALSE(fabric::has_device("mrc_a"));
    EXPECT_EQ(refusal.get(), kCancelled);
    fabric::alter("true");
}

TEST_F(WaitingRequest, ends_with_the_module) {
    fabric::alter(R"(rmmod rdma_mrc; insmod "$MRC_MODULE")");
    EXPECT_EQ(refusal.get(), kCancelled);
}

}  // namespace
}  // namespace selftest
