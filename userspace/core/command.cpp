// SPDX-License-Identifier: BSD-2-Clause
#include "core/command.h"

#include <sys/ioctl.h>

#include <cassert>
#include <cstring>
#include <string>

#include "core/error.h"

namespace mrc {
namespace {

// Adds the driver's own words, if it has any.
[[noreturn]] void fail_with_cause(int fd, int error, const char* what) {
    mrc_refusal_resp refusal{};
    Command command(UVERBS_OBJECT_DEVICE, MRC_METHOD_DEVICE_TAKE_REFUSAL);
    command.output(MRC_ATTR_TAKE_REFUSAL_RESP, refusal);
    if (command.try_run(fd) != 0 || refusal.cause[0] == '\0') {
        fail(error, what);
    }
    fail(error, (std::string(what) + ": " + refusal.cause).c_str());
}

}  // namespace

Command::Command(uint16_t object, uint16_t method) noexcept {
    new (storage_) ib_uverbs_ioctl_hdr{
        .length = sizeof(ib_uverbs_ioctl_hdr),
        .object_id = object,
        .method_id = method,
        .driver_id = MRC_DRIVER_ID,
    };
}

ib_uverbs_ioctl_hdr& Command::header() noexcept {
    return *std::launder(reinterpret_cast<ib_uverbs_ioctl_hdr*>(storage_));
}

ib_uverbs_attr& Command::add(uint16_t id, uint16_t length, uint64_t data) noexcept {
    assert(header().num_attrs < kMaxAttributes);
    auto* attribute = new (storage_ + header().length) ib_uverbs_attr{
        .attr_id = id,
        .len = length,
        .flags = UVERBS_ATTR_F_MANDATORY,
    };
    attribute->data = data;
    header().num_attrs++;
    header().length += sizeof(ib_uverbs_attr);
    return *attribute;
}

void Command::add_input(uint16_t id, const void* value, uint16_t length) noexcept {
    // An input that fits travels in place of its address.
    uint64_t data = 0;
    if (length <= sizeof(data)) {
        std::memcpy(&data, value, length);
    } else {
        data = reinterpret_cast<uintptr_t>(value);
    }
    add(id, length, data);
}

int Command::try_run(int fd) noexcept {
    if (ioctl(fd, RDMA_VERBS_IOCTL, storage_) == 0) {
        return 0;
    }
    // The kernel's word for an unknown method or attribute.
    return errno == EPROTONOSUPPORT ? EOPNOTSUPP : errno;
}

void Command::run(int fd, const char* what) {
    if (const int error = try_run(fd)) {
        fail_with_cause(fd, error, what);
    }
}

void Command::run_destroy(int fd, const char* what) {
    if (const int error = try_run(fd); error != 0 && error != EIO) {
        fail(error, what);
    }
}

}  // namespace mrc
