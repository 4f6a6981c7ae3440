// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <pthread.h>

#include <type_traits>

#include "core/error.h"

// Where exceptions become the error conventions of the C API.
namespace mrc::api {

// Cancelling a thread unwinds it, which would leave a change half made and end the process.
class Uncancellable {
public:
    Uncancellable() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    Uncancellable(const Uncancellable&) = delete;
    Uncancellable& operator=(const Uncancellable&) = delete;
    ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

private:
    int before_ = 0;
};

// Whether an environment variable is set to anything but nothing or 0.
bool is_switched_on(const char* variable) noexcept;

// Sets errno, logs the cause if the user has asked for that, and returns `error`.
int report(int error, const char* cause, const char* caller = __builtin_FUNCTION()) noexcept;
// The same for the exception that is being handled.
int report_exception(const char* caller) noexcept;

inline void require(bool condition, const char* cause, int error = EINVAL) {
    if (!condition) {
        fail(error, cause);
    }
}

inline constexpr const char* kNullArgument = "a required pointer is NULL";

template <typename... Pointees>
void require_all(Pointees*... pointers) {
    require((pointers && ...), kNullArgument);
}

inline void require_known(int mask, int known) {
    require(!(mask & ~known), "the mask has an unknown bit");
}

template <typename Action>
int zero_or_errno(Action&& action, const char* caller = __builtin_FUNCTION()) noexcept {
    const Uncancellable uncancellable;
    try {
        action();
        return 0;
    } catch (...) {
        return report_exception(caller);
    }
}

template <typename Action>
int zero_or_minus_one(Action&& action, const char* caller = __builtin_FUNCTION()) noexcept {
    return zero_or_errno(action, caller) ? -1 : 0;
}

template <typename Create>
auto pointer_or_null(Create&& create, const char* caller = __builtin_FUNCTION()) noexcept {
    decltype(create()) object = nullptr;
    zero_or_errno([&] { object = create(); }, caller);
    return object;
}

inline int minus_one(int error, const char* cause,
                     const char* caller = __builtin_FUNCTION()) noexcept {
    report(error, cause, caller);
    return -1;
}

// For an output that the caller may leave out.
template <typename Value>
void store(Value* output, const std::type_identity_t<Value>& value) noexcept {
    if (output) {
        *output = value;
    }
}

}  // namespace mrc::api
