// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <net/if.h>

#include <optional>

#include "control/device.h"

namespace mrc::ctl {

enum class Format { text, json };

std::string to_text(std::span<const control::Device> devices);
// Later releases add members, and never remove one or change its meaning.
std::string to_json(std::span<const control::Device> devices);

// None if the netdev has gone meanwhile.
inline std::optional<std::string> netdev_name(uint32_t ifindex) {
    char name[IF_NAMESIZE];
    return if_indextoname(ifindex, name) ? std::optional<std::string>(name) : std::nullopt;
}

}  // namespace mrc::ctl
