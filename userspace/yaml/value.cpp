// SPDX-License-Identifier: BSD-2-Clause
#include "yaml/value.h"

namespace mrc::yaml {

Value::Value() = default;
Value::Value(bool flag) : type(Type::boolean), text(flag ? "true" : "false") {}
Value::Value(std::string string) : type(Type::string), text(std::move(string)) {}
Value::Value(std::string_view string) : Value(std::string(string)) {}
Value::Value(const char* string) : Value(std::string(string)) {}

Value Value::list() {
    Value value;
    value.type = Type::list;
    return value;
}

Value Value::map(std::initializer_list<Member> members) {
    Value value;
    value.type = Type::map;
    value.members = members;
    return value;
}

Value Value::real(std::string digits) {
    Value value(std::move(digits));
    value.type = Type::real;
    return value;
}

void Value::append(Value item) {
    items.push_back(std::move(item));
}

void Value::add(std::string_view key, Value value) {
    members.push_back({std::string(key), std::move(value)});
}

const Value* Value::find(std::string_view key) const {
    for (const Member& member : members) {
        if (member.key == key) {
            return &member.value;
        }
    }
    return nullptr;
}

}  // namespace mrc::yaml
