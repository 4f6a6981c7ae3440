// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <system_error>

// Commands throw std::system_error. Posting and polling never throw: they return an errno.
namespace mrc {

[[noreturn]] inline void fail(int error, const char* what) {
    throw std::system_error(error, std::generic_category(), what);
}

// The variable is that of rdma-core's own providers, for which level 1 means errors.
inline void log_for_verbs(const char* cause) noexcept {
    const char* level = secure_getenv("VERBS_LOG_LEVEL");
    if (level && std::strtol(level, nullptr, 0) > 0) {
        std::fprintf(stderr, "mrc: %s\n", cause);
    }
}

// For C calls that return 0 or an errno. Some callers read errno instead, so it is set too.
template <typename Action>
int errno_of(Action&& action) noexcept {
    int error = 0;
    try {
        action();
        return 0;
    } catch (const std::system_error& failure) {
        log_for_verbs(failure.what());
        error = failure.code().value();
    } catch (const std::bad_alloc&) {
        error = ENOMEM;
    }
    return errno = error;
}

// For C calls that return an object, or null with errno set.
template <typename Create>
auto object_or_null(Create&& create) noexcept {
    decltype(create()) object = nullptr;
    errno_of([&] { object = create(); });
    return object;
}

}  // namespace mrc
