// SPDX-License-Identifier: BSD-2-Clause
//
// Most changes of bytes break the syntax, and so test only yaml-cpp. Changes of whole words and
// lines reach the code behind it.

#include <random>
#include <string>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace mrc::test {
namespace {

struct Stretch {
    size_t start;
    size_t size;
};

Stretch around(const std::string& text, size_t at, const char* separators) {
    const size_t start = text.find_last_of(separators, at) + 1;
    return {start, std::min(text.find_first_of(separators, start), text.size()) - start};
}

std::string mutated(std::string text, size_t most) {
    const size_t size = text.size();
    text.resize(std::max(size, most));
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
    return text;
}

std::string edited(std::string text, size_t most, std::minstd_rand& random) {
    const auto any = [&](const char* separators) {
        return around(text, random() % (text.size() + 1), separators);
    };
    const auto copy = [&](Stretch part) { return text.substr(part.start, part.size); };
    const Stretch word = any(" \n,:[]{}");
    const Stretch line = any("\n");
    const size_t digit = text.find_first_of("0123456789", word.start);
    const uint64_t near_a_power = (uint64_t{1} << random() % (1 + random() % 64)) - random() % 2;
    switch (random() % 8) {
    case 0:
        return text.erase(line.start, line.size + 1);
    case 1:
        return text.insert(line.start, copy(any("\n")) + "\n");
    case 2:
        return text.replace(word.start, word.size, copy(any(" \n,:[]{}")));
    case 3:
        return text.replace(word.start, word.size, mutated(copy(word), 64));
    case 4:
    case 5:
        if (digit != std::string::npos) {
            const size_t end = text.find_first_not_of("0123456789", digit);
            return text.replace(digit, end - digit, std::to_string(near_a_power));
        }
        [[fallthrough]];
    default:
        return mutated(text, most);
    }
}

}  // namespace
}  // namespace mrc::test

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
    std::minstd_rand random(seed);
    char* text = reinterpret_cast<char*>(data);
    return mrc::test::edited({text, size}, most, random).copy(text, most);
}
