// SPDX-License-Identifier: BSD-2-Clause
//
// Two RC QPs that drive the engine as the driver's datapath does, joined by parallel paths on a
// virtual clock. Wherever the driver drops its lock to copy, other events go on here too.

#pragma once

#include <deque>
#include <set>

#include "support/connection.h"

extern "C" {
#include "proto/response.h"
}

namespace mrc::test {

using Bytes = std::vector<u8>;

// The regions all cover the whole of a QP's memory. Each key from window_key on can be invalidated.
enum Key : u32 { ordered_key, relaxed_key, mortal_key, bad_key, window_key };

struct Work {
    u8 operation;
    u32 va = 0;
    u32 length = MRC_ATOMIC_SIZE;
    u32 rkey = ordered_key;
    u32 immediate = 0;
    bool fenced = false;
    u64 swap_add = 0;
    u64 compare = 0;
    Bytes buffer;  // what it sends, or what its response has brought
};

struct Receive {
    u8 operation;
    u32 length;
    u32 immediate;
    Bytes buffer;
};

struct Datagram {
    u8 opcode() const { return headers[0]; }

    std::array<u8, MRC_MAX_HEADERS> headers;
    Bytes payload;
    u16 udp_length;
    u32 entropy;
    bool marked;
    u8 refusal;
};

struct RcScenario : Scenario {
    u32 first_response_psn = 0;
    u8 max_rd_atomic = 16;
    u8 rnr_retry = MRC_RNR_RETRY_FOREVER;
    u8 rnr_timer = 14;
    bool extension = true;  // of the responders
    bool target_in_rtr = false;
    u32 memory_size = 4096;
    bool bursts = false;
    // If not 0, data waits up to so long to be taken in one run with what follows it.
    u64 gather_time = 0;
};

class RcPair;

class RcQp {
public:
    RcQp(RcPair& pair, bool in_rtr);
    ~RcQp();

    void post(Work work);
    void receive(const Datagram& datagram);
    u32 completed() const { return mrc_requester_completed(&requester); }
    auto failure() const { return mrc_requester_failure(&requester); }
    u64 count(mrc_counter counter) const { return host.counters[counter]; }
    bool is_idle() const;

    Host host;
    mrc_requester requester{};
    bool in_error = false;
    Bytes memory;
    std::vector<Work> works;
    std::deque<u32> receive_capacities;
    std::vector<Receive> received;
    std::set<u32> invalidated;
    // The mortal region goes once this many packets have been read from it.
    u32 mortal_packets = UINT32_MAX;
    u32 spans = 0;
    u32 deferred_replies = 0;
    std::function<void(u32 index)> on_completion = [](u32) {};
    std::function<void()> on_receive = [] {};

private:
    struct Arrival;
    struct Held;
    using Shared = std::shared_ptr<Arrival>;
    using Then = std::function<void(mrc_fault)>;

    bool sends() const { return !in_error && !in_rtr_; }
    bool answers() const { return !in_error && sender_; }
    bool allows(u32 rkey) const;
    mrc_requester_config requester_config(std::vector<mrc_message>& ring);
    mrc_responder_config responder_config();

    void kick();
    void settle();
    void arm_timer();
    void fetch();
    void try_responses();
    void try_requests(bool more);
    void send_run(std::vector<mrc_output> run, std::function<void()> then);
    Bytes payload_of(mrc_output& output);
    void transmit(const mrc_replies& replies);

    void gather(const Shared& arrival);
    void hand_up();
    void take_data(const Shared& arrival);
    bool claim(mrc_responder& responder, Arrival& arrival);
    void finish(const Shared& arrival);

    void take_reply(const mrc_packet& packet);
    void take_request(const Shared& arrival);
    bool prepare_to_answer(const mrc_packet& packet);
    bool must_hold(const Arrival& arrival) const;
    void hold(const Shared& arrival);
    void execute(const Shared& arrival, const Then& then);
    mrc_fault open_receive(const mrc_packet& packet);
    void place_send(const Arrival& arrival);
    mrc_fault answer(const Arrival& arrival);
    void deliver_due(mrc_request& request);
    void resume(const Shared& arrival, u32 budget);
    void resume_later();
    void reply(mrc_request& request);

    void take_response(const Shared& arrival);
    void reply_to_response(mrc_request& request, bool ends_run);

    RcPair& pair_;
    const RcScenario& scenario_;
    const bool in_rtr_;
    mrc_responder responder_{};
    std::unique_ptr<mrc_requester> sender_;
    std::unique_ptr<mrc_responder> receiver_;
    std::vector<mrc_message> ring_;
    std::vector<mrc_message> response_ring_;
    std::map<const mrc_held*, std::unique_ptr<Held>> held_;
    Shared gathered_;
    Bytes incoming_;  // the Send that has begun
    u64 timer_ = MRC_NEVER;
    bool transmitting_ = false;
};

class RcPair {
public:
    explicit RcPair(const RcScenario& given) : scenario(given), random_(given.seed) {}

    u64 now() const { return a.host.now; }
    void after(u64 wait, std::function<void()> event);
    void after_copy(std::function<void()> event) {
        after(up_to(scenario.copy_time), std::move(event));
    }
    // Returns false once nothing is left to happen.
    bool step();
    void run_for(u64 duration);
    void transmit(const RcQp& from, const mrc_output& output, Bytes payload);

    bool chance(double probability);
    u64 up_to(u64 limit) { return limit > 0 ? random_() % limit : 0; }

    RcScenario scenario;
    // It sees each packet as it is sent, and loses it by returning false.
    std::function<bool(const RcQp& from, Datagram&)> tap;

private:
    std::mt19937 random_;
    std::multimap<u64, std::function<void()>> events_;
    std::vector<std::array<u64, 2>> path_free_at_{scenario.paths.size()};

public:
    // They come last, as their open claims live in the events.
    RcQp a{*this, false};
    RcQp b{*this, scenario.target_in_rtr};
};

inline u64 word_at(const Bytes& bytes, size_t offset = 0) {
    u64 word;
    memcpy(&word, &bytes.at(offset), sizeof(word));
    return word;
}

inline Bytes bytes_of(u64 word) {
    Bytes bytes(sizeof(word));
    memcpy(bytes.data(), &word, sizeof(word));
    return bytes;
}

inline u64 atomic_result(u8 operation, u64 original, u64 swap_add, u64 compare) {
    if (operation == MRC_FETCH_ADD) {
        return original + swap_add;
    }
    return original == compare ? swap_add : original;
}

}  // namespace mrc::test
