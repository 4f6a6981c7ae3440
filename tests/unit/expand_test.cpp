// SPDX-License-Identifier: BSD-2-Clause

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "support/host.h"

namespace mrc::test {
namespace {

using Ev = std::array<u8, MRC_EV_SIZE>;

mrc_ev_layout layout_of(const std::vector<u8>& widths, const std::vector<mrc_ev_field>& fields) {
    mrc_ev_layout layout{.field_count = static_cast<u8>(fields.size())};
    std::copy(widths.begin(), widths.end(), layout.widths);
    std::copy(fields.begin(), fields.end(), layout.fields);
    return layout;
}

Ev expanded(const mrc_ev_layout& layout, const Ev& value) {
    Ev wire;
    mrc_ev_expand(&layout, value.data(), wire.data());
    return wire;
}

std::multiset<Ev> generated(const mrc_ev_layout& layout, u32 count, u32 seed = 0) {
    std::multiset<Ev> evs;
    for (u32 index = 0; index < count; index++) {
        Ev wire;
        mrc_ev_generate(&layout, seed, index, wire.data());
        evs.insert(wire);
    }
    return evs;
}

TEST(Expand, deposits_bits_in_order_around_the_constant_ones) {
    const auto layout = layout_of({16, 16}, {{.init = 0xffff, .mask = 0x0a05, .width = 16},
                                             {.init = 0xc000, .mask = 0x00f0, .width = 16}});
    // 1001 goes to bits 11, 9, 2 and 0; 0110 to bits 7 to 4.
    EXPECT_EQ(expanded(layout, {0b1001'0110}), (Ev{0xfd, 0xfb, 0xc0, 0x60}));
}

TEST(Expand, extends_a_narrow_field_on_the_left_and_packs_from_the_top) {
    const auto layout =
        layout_of({10, 8, 4}, {{.mask = 0x7, .width = 3}, {.init = 0x81, .width = 8}});
    EXPECT_EQ(expanded(layout, {0b1010'0000}), (Ev{0b0000'0001, 0b0110'0000, 0b0100'0000}));
}

TEST(Expand, fills_all_256_bits) {
    const auto layout =
        layout_of(std::vector<u8>(8, 32), std::vector<mrc_ev_field>(8, {.mask = ~0U, .width = 32}));
    Ev value;
    for (size_t i = 0; i < value.size(); i++) {
        value[i] = 37 * i + 129;
    }
    EXPECT_EQ(expanded(layout, value), value);
    const auto evs = generated(layout, 1000);
    EXPECT_EQ(std::set(evs.begin(), evs.end()).size(), 1000U);
}

TEST(Generate, uses_every_value_in_range_before_repeating_one) {
    const auto layout = layout_of(
        {8, 8},
        {{.init = 0x80, .mask = 0x70, .low = 2, .high = 4, .width = 8}, {.mask = 0x3, .width = 8}});
    std::multiset<Ev> all;
    for (const u8 first : {0xa0, 0xb0, 0xc0}) {
        for (const u8 second : {0, 1, 2, 3}) {
            all.insert({first, second});
        }
    }
    for (u32 seed = 0; seed < 5; seed++) {
        EXPECT_EQ(generated(layout, 12, seed), all);
    }
    EXPECT_EQ(generated(layout, 36).count({0xb0, 2}), 3U);
}

TEST(Generate, repeats_with_its_seed_alone) {
    const auto layout = layout_of({32}, {{.mask = ~0U, .width = 32}});
    EXPECT_EQ(generated(layout, 64, 7), generated(layout, 64, 7));
    EXPECT_NE(generated(layout, 64, 7), generated(layout, 64, 8));
}

TEST(Field, names_what_is_wrong_with_it) {
    const auto fault = [](const mrc_ev_field& field) {
        const char* text = mrc_ev_field_fault(&field, 8);
        return std::string(text ? text : "");
    };
    EXPECT_EQ(fault({.init = 0xff, .mask = 0x0f, .low = 15, .high = 15, .width = 8}), "");
    EXPECT_EQ(fault({.width = 0}), "its width must be 1 to 32 bits");
    EXPECT_EQ(fault({.width = 9}), "it is wider than the format's field");
    EXPECT_EQ(fault({.init = 0x10, .width = 4}), "init is wider than the field");
    EXPECT_EQ(fault({.mask = 0x10, .width = 4}), "mask is wider than the field");
    EXPECT_EQ(fault({.mask = 0x9, .high = 4, .width = 4}),
              "high needs more bits than mask has set");
    EXPECT_EQ(fault({.mask = 0xf, .low = 1, .width = 4}), "low is above high");
}

}  // namespace
}  // namespace mrc::test
