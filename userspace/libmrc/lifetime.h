// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "libmrc/boundary.h"

// What keeps an object alive: its context, its users, and events that point at it.
namespace mrc::api {

// A context's objects of one kind.
template <typename Object>
class Owned {
public:
    explicit Owned(size_t limit = SIZE_MAX) : limit_(limit) {}

    Object* add(std::unique_ptr<Object> object) {
        const std::lock_guard lock(mutex_);
        require(objects_.size() < limit_, "the context has as many as it can", ENOMEM);
        Object* added = object.get();
        objects_.emplace(added, std::move(object));
        return added;
    }

    void erase(Object* object) {
        std::unique_lock lock(mutex_);
        const auto dying = objects_.extract(object);
        lock.unlock();
    }

private:
    size_t limit_;
    std::mutex mutex_;
    std::unordered_map<Object*, std::unique_ptr<Object>> objects_;
};

struct Used {
    std::atomic<size_t> users = 0;
};

struct EndUse {
    void operator()(Used* object) const noexcept { object->users--; }
};

// A pointer, perhaps null, that counts as a user of its object.
template <typename Object>
using Use = std::unique_ptr<Object, EndUse>;

template <typename Object>
Use<Object> use(Object* object) noexcept {
    if (object) {
        object->users++;
    }
    return Use<Object>(object);
}

class Acknowledgements {
public:
    // For each event that is handed to the program.
    void expect() noexcept { expected_++; }

    void add(uint32_t count) noexcept {
        // Under the lock, because the waiter goes on to destroy this object.
        const std::lock_guard lock(mutex_);
        count_ += count;
        changed_.notify_all();
    }

    // The kernel's count also covers an event that a thread has only just read, but a removed
    // device reports none. All counts wrap.
    void await(uint32_t kernel_count = 0) {
        const uint32_t events_given = kernel_count ? kernel_count : expected_.load();
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return static_cast<int32_t>(count_ - events_given) >= 0; });
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    uint32_t count_ = 0;
    std::atomic<uint32_t> expected_ = 0;
};

}  // namespace mrc::api
