// SPDX-License-Identifier: BSD-2-Clause
#include "verbs/buffer.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace mrc::verbs {

void fill_pattern(std::span<uint8_t> bytes, uint64_t seed) {
    constexpr uint64_t kTopBitOfEachByte = 0x8080808080808080;
    std::mt19937_64 random(seed);
    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(uint64_t)) {
        const uint64_t word = random() | kTopBitOfEachByte;
        if (bytes.size() - offset >= sizeof(word)) {
            std::memcpy(&bytes[offset], &word, sizeof(word));
        } else {
            std::memcpy(&bytes[offset], &word, bytes.size() - offset);
        }
    }
}

Buffer::Buffer(const Port& port, size_t size, size_t skew, int access)
    : storage_(kGuardBytes + skew + size + kGuardBytes, kBlank),
      bytes(storage_.data() + kGuardBytes + skew, size),
      mr(ibv_reg_mr(port.pd.get(), bytes.data(), size, access)) {
    if (mr) {
        return;
    }
    const int error = errno;
    std::string what = fmt::format("{}: cannot register {} bytes", port.name(), size);
    if (rlimit limit{}; error == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                        limit.rlim_cur != RLIM_INFINITY) {
        what += fmt::format(" (ulimit -l allows {} in all)", limit.rlim_cur);
    }
    check(error, what);
}

bool Buffer::guards_are_blank() const {
    const auto is_blank = [](uint8_t byte) { return byte == kBlank; };
    const uint8_t* first = bytes.data();
    return std::all_of(storage_.data(), first, is_blank) &&
           std::all_of(first + bytes.size(), storage_.data() + storage_.size(), is_blank);
}

}  // namespace mrc::verbs
