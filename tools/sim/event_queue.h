// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "units.h"

namespace mrc::sim {

struct Packet;

class Actor {
public:
    // The packet is the one that was scheduled, if any.
    virtual void fire(Packet* packet) = 0;

protected:
    ~Actor() = default;
};

// A radix heap, so that an event costs the same however many are waiting. An event is filed under
// the highest digit in which its time differs from now. Those of one instant run in the order in
// which they were scheduled.
class EventQueue {
public:
    Time now() const { return now_; }
    uint64_t fired() const { return fired_; }

    bool empty() const { return next_due_ == due_.size() && used_levels_ == 0; }

    void schedule(Time time, Actor& actor, Packet* packet = nullptr) {
        bucket_for(std::max(time, now_)).emplace_back(time, &actor, packet);
    }

    // Returns false if no event is left up to the deadline.
    bool step(Time deadline) {
        if (next_due_ == due_.size() && !advance(deadline)) {
            return false;
        }
        const Event event = due_[next_due_++];
        if (next_due_ + prefetch_distance < due_.size()) {
            prefetch(due_[next_due_ + prefetch_distance]);
        }
        fired_++;
        event.actor->fire(event.packet);
        return true;
    }

private:
    struct Event {
        // Built in place: copying one that has just been written stalls the CPU.
        Event(Time at, Actor* whose, Packet* with) : time(at), actor(whose), packet(with) {}

        Time time;
        Actor* actor;
        Packet* packet;
    };
    static constexpr unsigned digit_bits = 6;
    static constexpr unsigned digits = 1 << digit_bits;
    static constexpr unsigned levels = 11;
    // Each bucket of a high level in turn holds nearly all events, so it must give its room back.
    static constexpr size_t kept_events = 1 << 15;

    // A large fabric's packets and links do not fit the cache. Events of this level are due in 4
    // ns.
    static constexpr unsigned prefetch_level = 2;
    static constexpr size_t prefetch_distance = 4;

    [[gnu::always_inline]] static void prefetch(const Event& event) {
        __builtin_prefetch(event.packet);
        __builtin_prefetch(event.actor);
        __builtin_prefetch(reinterpret_cast<const char*>(event.actor) + 64);
    }

    // The caller must add an event to it.
    std::vector<Event>& bucket_for(Time time) {
        if (time == now_) {
            return due_;
        }
        const unsigned level = (63 - std::countl_zero<uint64_t>(time ^ now_)) / digit_bits;
        const unsigned digit = (time >> level * digit_bits) % digits;
        used_digits_[level] |= uint64_t{1} << digit;
        used_levels_ |= 1U << level;
        return buckets_[level][digit];
    }

    bool advance(Time deadline) {
        if (used_levels_ == 0) {
            return false;
        }
        const unsigned level = std::countr_zero(used_levels_);
        std::vector<Event>& bucket = buckets_[level][std::countr_zero(used_digits_[level])];
        Time earliest = never;
        for (const Event& event : bucket) {
            earliest = std::min(earliest, event.time);
        }
        if (earliest > deadline) {
            return false;
        }

        now_ = earliest;
        due_.clear();
        next_due_ = 0;
        used_digits_[level] &= used_digits_[level] - 1;
        if (used_digits_[level] == 0) {
            used_levels_ &= used_levels_ - 1;
        }
        // Each goes to a lower level, so the bucket stays as it is meanwhile.
        for (const Event& event : bucket) {
            bucket_for(event.time).emplace_back(event.time, event.actor, event.packet);
            if (level == prefetch_level) {
                prefetch(event);
            }
        }
        bucket.clear();
        if (bucket.capacity() > kept_events) {
            bucket.shrink_to_fit();
        }
        return true;
    }

    Time now_ = 0;
    uint64_t fired_ = 0;
    std::vector<Event> due_;
    size_t next_due_ = 0;
    unsigned used_levels_ = 0;
    std::array<uint64_t, levels> used_digits_{};
    std::array<std::array<std::vector<Event>, digits>, levels> buckets_;
};

}  // namespace mrc::sim
