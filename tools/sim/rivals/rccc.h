// SPDX-License-Identifier: BSD-2-Clause
//
// RCCC, Ultra Ethernet's receiver credits. A sender may send one window unasked, and tells the
// receiver how much credit it could use. A host grants credit to its senders in turn, at just under
// the rate of its links. All counts are of bytes since the start, so a later one repairs a lost
// one.

#pragma once

#include <deque>

#include "event_queue.h"

namespace mrc::sim::rival {

// Counts travel as their low 32 bits. Returns whether this one was news.
inline bool advance(uint64_t& count, uint32_t on_wire) {
    const auto ahead = static_cast<int32_t>(on_wire - static_cast<uint32_t>(count));
    count += std::max(ahead, 0);
    return ahead > 0;
}

// The sender's side.
class Credit {
public:
    Credit(uint32_t unasked, Time now) : unasked_(unasked), granted_at_(now) {}

    bool covers(uint32_t bytes) const { return spent_ + bytes <= unasked_ + granted_; }
    void spend(uint32_t bytes) { spent_ += bytes; }
    // The receiver has granted all that it was asked for, and will send no more.
    bool must_ask() const { return granted_ >= asked_; }

    uint32_t ask(uint64_t backlog) {
        const uint64_t usable = spent_ + std::min(backlog, unasked_);
        asked_ = std::max(asked_, usable - std::min(usable, unasked_));
        return static_cast<uint32_t>(asked_);
    }

    void on_grant(Time now, uint32_t granted) {
        if (advance(granted_, granted)) {
            gap_ = now - granted_at_;
            granted_at_ = now;
        }
    }

    // Among many senders a turn comes seldom, and asking again would only load the receiver's link.
    Time patience(Time now) const { return std::max(2 * gap_, now - granted_at_); }

private:
    const uint64_t unasked_;
    uint64_t spent_ = 0;
    uint64_t granted_ = 0;
    uint64_t asked_ = 0;
    Time granted_at_;
    Time gap_ = 0;
};

// The receiver's side.
class Account {
public:
    virtual void send_grant() = 0;

    uint64_t asked = 0;
    uint64_t granted = 0;

protected:
    ~Account() = default;
};

// One for each host that receives.
class CreditPacer final : public Actor {
public:
    CreditPacer(EventQueue& events, uint32_t mtu, double time_per_byte)
        : events_(events), quantum_(packets_per_grant * mtu), time_per_byte_(time_per_byte) {}

    void on_ask(Account& account, uint32_t asked) {
        const bool was_waiting = account.asked > account.granted;
        if (advance(account.asked, asked) && !was_waiting) {
            waiting_.push_back(&account);
            if (!running_) {
                fire(nullptr);
            }
        }
    }

    void forget(Account& account) {
        if (account.asked > account.granted) {
            std::erase(waiting_, &account);
        }
    }

private:
    static constexpr uint32_t packets_per_grant = 2;
    // The rest lets a queue drain.
    static constexpr double share_of_link = 0.99;

    void fire(Packet*) override {
        running_ = !waiting_.empty();
        if (!running_) {
            return;
        }
        Account& account = *waiting_.front();
        waiting_.pop_front();
        const uint32_t bytes = std::min<uint64_t>(account.asked - account.granted, quantum_);
        account.granted += bytes;
        if (account.asked > account.granted) {
            waiting_.push_back(&account);
        }
        account.send_grant();
        const auto wait = static_cast<Time>(bytes * time_per_byte_ / share_of_link);
        events_.schedule(events_.now() + wait, *this);
    }

    EventQueue& events_;
    const uint32_t quantum_;
    const double time_per_byte_;
    std::deque<Account*> waiting_;
    bool running_ = false;
};

}  // namespace mrc::sim::rival
