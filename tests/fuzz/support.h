// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "require.h"
#include "support/host.h"

extern "C" {
#include "proto/response.h"
}

namespace mrc::test {

// Decisions, drawn from the fuzzer's bytes.
class Choices : public FuzzedDataProvider {
public:
    using FuzzedDataProvider::FuzzedDataProvider;

    bool flag() { return ConsumeBool(); }
    bool rarely() { return any<u8>() == 255; }
    u32 between(u32 least, u32 most) { return ConsumeIntegralInRange(least, most); }
    template <typename Number>
    Number any() {
        return ConsumeIntegral<Number>();
    }
    // As likely to be small as large.
    u64 of_bits(u32 most) { return ConsumeIntegralInRange<u64>(0, 1ULL << between(0, most)); }
    // Most are close, as others are refused before they reach any state.
    u32 psn_near(u32 psn) {
        const auto distance = static_cast<u32>(of_bits(rarely() ? 24 : 15));
        return (between(0, 7) == 7 ? psn - distance : psn + distance) & MRC_PSN_MASK;
    }
};

inline std::array<u8, MRC_MAX_HEADERS> built(const mrc_packet& packet) {
    std::array<u8, MRC_MAX_HEADERS> headers{};
    mrc_wire_build(&packet, headers.data());
    return headers;
}

// Leaves of a packet what its headers can carry.
inline mrc_packet through_the_wire(const mrc_packet& sent) {
    const u32 length = mrc_wire_udp_length(&sent) - MRC_UDP_SIZE;
    mrc_packet received;
    require(mrc_wire_parse(&received, built(sent).data(), length) == MRC_PARSED,
            "what was built can be parsed");
    return received;
}

// Gives one input to an end of the engine, on a fresh host.
inline void fuzz_engine(const u8* data, size_t size, void (*run)(Choices&, Host&)) {
    Choices choices(data, size);
    Host host;
    run(choices, host);
    require(host.bytes_taken == 0 && host.blocks.used == 0, "all memory is returned");
}

}  // namespace mrc::test
