// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <pthread.h>

namespace mrc {

// Guards a ring. Unlike a mutex it never enters the kernel.
class SpinLock {
public:
    SpinLock() noexcept { pthread_spin_init(&lock_, PTHREAD_PROCESS_PRIVATE); }
    SpinLock(const SpinLock&) = delete;
    SpinLock& operator=(const SpinLock&) = delete;
    ~SpinLock() { pthread_spin_destroy(&lock_); }

    void lock() noexcept { pthread_spin_lock(&lock_); }
    void unlock() noexcept { pthread_spin_unlock(&lock_); }

private:
    pthread_spinlock_t lock_;
};

}  // namespace mrc
