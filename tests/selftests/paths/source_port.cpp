// SPDX-License-Identifier: BSD-2-Clause
//
// EVs that leave the source port alone, which is all the entropy that IPv4 has.

#include "paths/fixture.h"
#include "support/trace.h"

namespace selftest {
namespace {

class SourcePort : public WithProfiles {
protected:
    static constexpr Place kA4{"mrc_a", "198.18.10.2"};
    static constexpr Place kB4{"mrc_b", "198.18.11.2"};

    void SetUp() override { fabric::use("direct --ipv4"); }

    // Sixteen EVs, of which the first is 0.
    void install_8_4_4() {
        add_format("mrc_a", control::FormatMode::structured, {8, 4, 4});
        install("mrc_a",
                {.source = control::EvSource::generated,
                 .format = kId,
                 .count = 16,
                 .fields = {{{.width = 8, .mask = 0x3}, {.width = 4, .mask = 0x3}, {.width = 4}}},
                 .policy = PathPolicy::skip});
    }

    // The flow labels and source ports of all that A sends meanwhile.
    static Entropies sent_during(const std::function<void()>& action) {
        const Trace trace("mrc_send");
        action();
        Entropies found;
        for (const Trace::Event& event : trace.events("mrc_send", "mrc_a")) {
            found.insert(event["ev"]);
        }
        return found;
    }

    static Entropies transfer(const Plan& plan = {}) {
        return sent_during([&] { expect_transfer(plan); });
    }
};

TEST_F(SourcePort, carries_a_format_of_16_bits_over_ipv4) {
    install_8_4_4();
    const Entropies used = transfer({.a = kA4, .b = kB4});
    EXPECT_EQ(used, (Entropies{0x001, 0x010, 0x020, 0x030, 0x100, 0x110, 0x120, 0x130, 0x200, 0x210,
                               0x220, 0x230, 0x300, 0x310, 0x320, 0x330}));
    EXPECT_EQ(sent_during([] { run("mrcctl probe 198.18.11.2 --device mrc_a --timeout 5"); }),
              used);
}

TEST_F(SourcePort, is_not_0_beside_a_format_of_16_bits_over_ipv6) {
    install_8_4_4();
    const Entropies used = transfer();
    Entropies labels;
    for (const uint32_t entropy : used) {
        labels.insert(entropy >> 16);
        EXPECT_GE(entropy & 0xffff, 0xc000U);
    }
    EXPECT_EQ(labels.size(), 16U);
    EXPECT_EQ(*labels.rbegin(), 0x330U);
    EXPECT_EQ(sent_during([] { run("mrcctl probe fd00:b::2 --device mrc_a --timeout 5"); }), used);
}

TEST_F(SourcePort, varies_over_ipv4_where_only_the_labels_do) {
    install("mrc_a", {.policy = PathPolicy::skip}, {structured(0x1'c000), structured(0x2'c000)});
    EXPECT_EQ(transfer({.a = kA4, .b = kB4}), (Entropies{0xc001, 0xc002}));
    EXPECT_EQ(transfer(), (Entropies{0x1'c000, 0x2'c000}));

    change({.ev = structured(0x2'c000), .replacement = structured(0x2'c007)});
    EXPECT_EQ(transfer({.a = kA4, .b = kB4}), (Entropies{0xc000, 0xc007}));
}

TEST_F(SourcePort, keeps_the_bits_of_a_field_that_reaches_into_it) {
    add_format("mrc_a", control::FormatMode::structured, {10, 8, 4});
    install("mrc_a", {.format = kId, .policy = PathPolicy::skip},
            {structured(0x40'0000), structured(0x40'0400)});
    const Entropies used = transfer();
    ASSERT_EQ(used.size(), 2U);
    EXPECT_GT(*used.begin(), 0x40'0000U);
    EXPECT_LT(*used.begin(), 0x40'0400U);
    EXPECT_EQ(*used.rbegin(), 0x40'0400U);
}

}  // namespace
}  // namespace selftest
