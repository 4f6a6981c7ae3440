// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// A document as a tree, in which each part knows its line. Its users need no header of yaml-cpp.
namespace mrc::yaml {

struct Member;

// Its constructors are implicit, so that a report can be written as a literal.
// NOLINTBEGIN(google-explicit-constructor)
struct Value {
    // Every scalar that has been read is a string: its key says how to parse it.
    enum class Type : uint8_t { null, boolean, whole, real, string, list, map };

    Value();
    Value(bool flag);
    template <std::integral Number>
    Value(Number number);
    Value(std::string string);
    Value(std::string_view string);
    Value(const char* string);
    template <typename Inner>
    Value(const std::optional<Inner>& inner);

    static Value list();
    static Value map(std::initializer_list<Member> members);
    static Value real(std::string digits);
    static Value list_of(const auto& range, const auto& describe);

    void append(Value item);
    void add(std::string_view key, Value value);
    // Null if there is none.
    const Value* find(std::string_view key) const;
    bool is_scalar() const { return type < Type::list; }

    Type type = Type::null;
    int line = 0;  // from 1, if it comes from a file
    std::string text;
    std::vector<Value> items;
    std::vector<Member> members;
};
// NOLINTEND(google-explicit-constructor)

struct Member {
    std::string key;
    Value value;
    int line = 0;  // of the key
};

template <std::integral Number>
Value::Value(Number number) : type(Type::whole), text(std::to_string(number)) {}

template <typename Inner>
Value::Value(const std::optional<Inner>& inner) : Value(inner ? Value(*inner) : Value()) {}

Value Value::list_of(const auto& range, const auto& describe) {
    Value all = list();
    for (const auto& item : range) {
        all.append(describe(item));
    }
    return all;
}

// Something that the user wrote cannot be understood.
class BadInput : public std::invalid_argument {
public:
    explicit BadInput(const std::string& cause, int line = 0)
        : std::invalid_argument(cause), line(line) {}

    int line;  // 0 if it is not in a file
};

}  // namespace mrc::yaml
