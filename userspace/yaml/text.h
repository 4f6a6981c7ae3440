// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "yaml/value.h"

// Between YAML and a tree of values.
namespace mrc::yaml {

// Of one document, in which each use of an anchor counts anew against most_values. Throws BadInput,
// also for a duplicate key.
Value parse(std::string text, size_t most_values);

using FitsOneLine = bool (*)(const Value& list_or_map);

// It ends with a newline.
std::string emit(const Value& value, FitsOneLine fits_one_line);

}  // namespace mrc::yaml
