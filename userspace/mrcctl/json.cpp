// SPDX-License-Identifier: BSD-2-Clause
#include <nlohmann/json.hpp>

#include "mrcctl/value.h"

namespace mrc::ctl {
namespace {

using Json = nlohmann::ordered_json;

Json convert(const Value& value) {
    Json json;
    switch (value.type) {
    case Value::Type::null:
        break;
    case Value::Type::boolean:
        return value.text == "true";
    case Value::Type::whole:
        return std::stoull(value.text);
    case Value::Type::real:
        return std::stod(value.text);
    case Value::Type::string:
        return value.text;
    case Value::Type::list:
        json = Json::array();
        for (const Value& item : value.items) {
            json.push_back(convert(item));
        }
        break;
    case Value::Type::map:
        json = Json::object();
        for (const Member& member : value.members) {
            json[member.key] = convert(member.value);
        }
        break;
    }
    return json;
}

}  // namespace

std::string to_json(const Value& value, Layout layout) {
    const int indent = layout == Layout::indented ? 2 : -1;
    // The kernel does not require names to be UTF-8.
    return convert(value).dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace mrc::ctl
