// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/boundary.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "control/error.h"

namespace mrc::api {

bool is_switched_on(const char* variable) noexcept {
    const char* value = secure_getenv(variable);
    return value && *value && std::strcmp(value, "0") != 0;
}

int report(int error, const char* cause, const char* caller) noexcept {
    static const bool logging = is_switched_on("LIBMRC_LOG");
    if (logging) {
        const Uncancellable uncancellable;
        std::fprintf(stderr, "libmrc: %s: %s [%s]\n", caller, cause, strerrorname_np(error));
    }
    return errno = error;
}

int report_exception(const char* caller) noexcept {
    try {
        throw;
    } catch (const std::system_error& failure) {
        return report(failure.code().value(), failure.what(), caller);
    } catch (const control::Error& failure) {
        // Netlink's policies have their own word for a value out of range.
        return report(failure.code == ERANGE ? EINVAL : failure.code, failure.what(), caller);
    } catch (const std::bad_alloc&) {
        return report(ENOMEM, "out of memory", caller);
    } catch (const std::exception& failure) {
        return report(EIO, failure.what(), caller);
    }
}

}  // namespace mrc::api
