// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "yaml/text.h"

// JSON, YAML and the words of a command all pass through one tree of values, which gives the file
// and the command line one vocabulary.
namespace mrc::ctl {

using yaml::BadInput;
using yaml::Member;
using yaml::Value;

// Room for the export of a device that has as many EVs as it can, each of the longest form.
constexpr size_t kLargestFile = size_t{128} << 20;
constexpr size_t kMostValues = size_t{4} << 20;

enum class Layout { indented, one_line };

// Both end with a newline.
std::string to_json(const Value& value, Layout layout = Layout::indented);

// A list of numbers takes one line, and so does a field of an EV format.
inline std::string to_yaml(const Value& value) {
    return yaml::emit(value, [](const Value& part) {
        if (part.type == Value::Type::map) {
            return part.find("width") != nullptr;
        }
        return part.items.empty() || part.items[0].type == Value::Type::whole;
    });
}

}  // namespace mrc::ctl
