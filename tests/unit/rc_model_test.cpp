// SPDX-License-Identifier: BSD-2-Clause
//
// Seeded runs in which two RC QPs send each other a mix of all operations over a hostile fabric.
// What their programs see is compared with a model that executes the requests in order.
// MRC_FIRST_SEED and MRC_SEEDS in the environment choose other runs.

#include <gtest/gtest.h>

#include "support/rc_pair.h"
#include "support/seeds.h"

namespace mrc::test {
namespace {

enum class Ending { success, bad_key, send_too_long, no_receive, region_gone };

bool has(const Work& work, mrc_opcode_flag flag) {
    return mrc_operation_has(static_cast<mrc_operation>(work.operation), flag);
}

bool is_write(const Work& work) {
    return !has(work, MRC_OPCODE_IN_TURN);
}

bool is_atomic(const Work& work) {
    return has(work, MRC_OPCODE_ATOMIC);
}

bool takes_receive(const Work& work) {
    return has(work, MRC_OPCODE_SOLICITS);
}

// One QP's requests, and what RC lets them do to its peer. It departs from their order in two
// ways, neither of which crosses a fence. A Read may return what a later request has stored. A
// Write to a relaxed region may land before earlier requests, but not before an atomic.
class Model {
public:
    Model(RcQp& initiator, RcQp& target)
        : initiator_(initiator), target_(target), memory_(target.memory) {
        initiator.on_completion = [this](u32 index) { on_completion(index); };
        target.on_receive = [this] { on_receive(); };
    }

    // Only the first executed + 1 requests, and relaxed Writes, may have touched the memory.
    void expect_memory(size_t executed) const {
        expect_bytes(target_.memory, 0, done_, [&](u32 va, u8 value) {
            for (size_t i = done_; i < works().size(); i++) {
                if ((i <= executed || works()[i].rkey == relaxed_key) && stores(i, va, value)) {
                    return true;
                }
            }
            return false;
        });
    }

    bool has_receives_ahead() const { return target_.received.size() > receives_done_; }

private:
    const std::vector<Work>& works() const { return initiator_.works; }

    bool touches(size_t index, u32 va) const {
        const Work& work = works()[index];
        return (is_write(work) || is_atomic(work)) && work.rkey != bad_key &&
               va - work.va < work.length;
    }

    static Bytes stored_by(const Work& work) {
        if (!is_atomic(work)) {
            return work.buffer;
        }
        return bytes_of(
            atomic_result(work.operation, word_at(work.buffer), work.swap_add, work.compare));
    }

    // What an atomic stores is unknown until it has completed.
    bool stores(size_t index, u32 va, u8 value) const {
        const Work& work = works()[index];
        if (!touches(index, va)) {
            return false;
        }
        if (!is_atomic(work)) {
            return work.buffer[va - work.va] == value;
        }
        return index >= done_ || stored_by(work)[va - work.va] == value;
    }

    // Whether the last store before this request is a relaxed Write that has passed the value's.
    bool was_passed(size_t index, u32 va, u8 value) const {
        while (index > 0 && !touches(index - 1, va)) {
            index--;
        }
        if (index == 0 || !is_write(works()[--index]) || works()[index].rkey != relaxed_key) {
            return false;
        }
        for (; index > 0 && !works()[index].fenced && !is_atomic(works()[index - 1]); index--) {
            if (stores(index - 1, va, value)) {
                return true;
            }
        }
        return false;
    }

    bool is_stored_later(size_t index, u32 va, u8 value) const {
        while (++index < works().size() && !works()[index].fenced) {
            if (stores(index, va, value)) {
                return true;
            }
        }
        return false;
    }

    template <typename Excuse>
    void expect_bytes(const Bytes& seen, u32 first, size_t index, Excuse excuse) const {
        if (std::equal(seen.begin(), seen.end(), memory_.begin() + first)) {
            return;
        }
        const u8* expected = memory_.data();
        u32 va = first;
        for (const u8 value : seen) {
            if (value != expected[va] && !was_passed(index, va, value) && !excuse(va, value)) {
                FAIL() << "byte " << va << " is wrong after " << index << " requests";
            }
            va++;
        }
    }

    void on_completion(u32 index) {
        const Work& work = works()[index];
        ASSERT_EQ(index, done_);
        receives_done_ += takes_receive(work);
        EXPECT_LE(receives_done_, target_.received.size()) << "completed before its receive";
        if (has(work, MRC_OPCODE_ANSWERED)) {
            expect_bytes(work.buffer, work.va, index, [&](u32 va, u8 value) {
                return !is_atomic(work) && is_stored_later(index, va, value);
            });
        }
        if (is_write(work) || is_atomic(work)) {
            const Bytes stored = stored_by(work);
            std::copy(stored.begin(), stored.end(), memory_.begin() + work.va);
        }
        done_++;
    }

    void on_receive() {
        while (!takes_receive(works().at(next_receive_))) {
            next_receive_++;
        }
        const Work& work = works()[next_receive_++];
        const Receive& receive = target_.received.back();
        EXPECT_TRUE(receive.operation == work.operation && receive.length == work.length &&
                    receive.immediate == work.immediate &&
                    (is_write(work) || receive.buffer == work.buffer))
            << "the receive of request " << next_receive_ - 1 << " is wrong";
        EXPECT_TRUE(work.operation != MRC_SEND_INV || target_.invalidated.contains(work.rkey));
        for (in_place_ = std::max(in_place_, done_); in_place_ < next_receive_; in_place_++) {
            expect_in_place(in_place_);
        }
    }

    // A receive tells the target's program that every earlier Write has landed.
    void expect_in_place(size_t index) const {
        const Work& work = works()[index];
        const u8* memory = target_.memory.data();
        if (!is_write(work) ||
            std::equal(work.buffer.begin(), work.buffer.end(), memory + work.va)) {
            return;
        }
        for (u32 va = work.va; va < work.va + work.length; va++) {
            size_t other = index;
            while (other < works().size() && !stores(other, va, memory[va])) {
                other++;
            }
            if (other == works().size() && !was_passed(index + 1, va, memory[va])) {
                FAIL() << "a receive came before byte " << va << " of request " << index;
            }
        }
    }

    RcQp& initiator_;
    RcQp& target_;
    Bytes memory_;  // after the requests that are done
    size_t done_ = 0;
    size_t receives_done_ = 0;
    size_t next_receive_ = 0;
    size_t in_place_ = 0;
};

// Each fault is absent from half of the runs, so that none hides another.
RcScenario random_scenario(u32 seed, std::mt19937& random) {
    const auto either = [&] { return random() % 2 == 0; };
    const auto perhaps = [&](u64 most) { return either() ? 1 + random() % most : 0; };
    RcScenario scenario{{.seed = seed}};
    scenario.paths.resize(1 + random() % 4);
    for (Path& path : scenario.paths) {
        path.bits_per_second = 10'000'000ULL << random() % 8;
        path.delay = 10 * us << random() % 8;
        path.loss = static_cast<double>(perhaps(15)) / 100;
        path.duplication = static_cast<double>(perhaps(30)) / 100;
        path.jitter = perhaps(3 * ms);
        path.queue = either() ? 1 + random() % 8 : path.queue;
        path.mark_above = either() ? path.queue / 2 : SIZE_MAX;
        path.trims = either();
    }
    scenario.first_psn = MRC_PSN_MASK - random() % 20;
    scenario.first_response_psn = MRC_PSN_MASK - random() % 10;
    scenario.path_mtu = 256 << (random() % 4 == 0 ? random() % 5 : 0);
    scenario.memory_size = 4 * scenario.path_mtu;
    scenario.mpr = 1 + random() % 3;
    scenario.max_immediates = 1 + random() % 4;
    scenario.blocks = either() ? random() % 5 : 64;
    scenario.timestamps = either();
    scenario.dynamic_mpr = either();
    scenario.listed_paths = either();
    scenario.copy_time = perhaps(ms);
    scenario.held_limit = either() ? random() % 8 : scenario.held_limit;
    scenario.max_rd_atomic = either() ? random() % 4 : MRC_MAX_RD_ATOMIC;
    scenario.rnr_timer = 10 + random() % 12;
    scenario.target_in_rtr = random() % 4 == 0;
    scenario.bursts = either();
    scenario.gather_time = perhaps(ms);
    return scenario;
}

class Trial {
public:
    explicit Trial(u32 seed) : random_(seed), pair_(random_scenario(seed, random_)) {
        add_faults();
        const auto ending = static_cast<Ending>(seed % 3 == 0 ? 1 + seed / 3 % 4 : 0);
        if (!pair_.scenario.target_in_rtr) {
            post(pair_.b, pair_.a, Ending::success);
        }
        post(pair_.a, pair_.b, ending);
        while (!pair_.a.in_error && pair_.now() < 600 * second && pair_.step()) {
        }
        if (ending == Ending::success) {
            expect_success();
        } else {
            expect_failure(ending);
        }
    }

    u64 count(size_t counter) const {
        return pair_.a.host.counters[counter] + pair_.b.host.counters[counter];
    }
    u32 spans() const { return pair_.a.spans + pair_.b.spans; }
    u32 deferred_replies() const { return pair_.a.deferred_replies + pair_.b.deferred_replies; }

private:
    u32 below(u32 limit) { return random_() % limit; }

    Bytes random_bytes(u32 length) {
        Bytes bytes(length + sizeof(u64));
        u64 word = random_();
        for (u32 i = 0; i < length; i += sizeof(word)) {
            word = word * 6364136223846793005 + 1442695040888963407;
            memcpy(bytes.data() + i, &word, sizeof(word));
        }
        bytes.resize(length);
        return bytes;
    }

    void add_faults() {
        std::vector<Path>& paths = pair_.scenario.paths;
        if (paths.size() > 1 && below(4) == 0) {
            pair_.after(below(5 * ms), [&paths] { paths[0].loss = 1; });
        }
        if (below(4) == 0) {
            pair_.a.host.out_of_memory = [this] { return below(4) == 0; };
            pair_.b.host.out_of_memory = pair_.a.host.out_of_memory;
        }
        const bool refuses = below(4) == 0;
        const u64 dark_from = pair_.now() + below(10 * ms);
        const u64 dark_for = below(16) == 0 ? below(200 * ms) : 0;
        pair_.tap = [=, this](const RcQp&, Datagram& datagram) {
            if (refuses && mrc_opcode_kind(datagram.opcode()) == MRC_PACKET_DATA && below(8) == 0) {
                datagram.refusal = MRC_NACK_NO_RESOURCE;
            }
            return pair_.now() - dark_from >= dark_for || pair_.b.in_error;
        };
    }

    // A stream has none that wait for others, so it can outgrow a tracker's own bitmap.
    u8 random_operation(bool streams) {
        if (streams) {
            return std::array<u8, 3>{MRC_WRITE, MRC_SEND, MRC_READ}[below(3)];
        }
        return below(8) == 0 ? u32{MRC_SEND_INV} : below(MRC_FETCH_ADD + 1);
    }

    // Lengths gather at the edges of a packet, and addresses where the atomics are.
    Work random_work(u8 operation) {
        const u32 mtu = pair_.scenario.path_mtu;
        Work work{.operation = operation, .fenced = below(fence_odds_) == 0};
        // A request that met its key invalidated would fail the run.
        work.rkey = operation == MRC_SEND_INV ? window_++ : (below(2) == 0 ? window_ : work.rkey);
        if (is_atomic(work)) {
            work.va = below(2) * MRC_ATOMIC_SIZE;
            work.swap_add = below(2) == 0 ? 1 : word_at(random_bytes(sizeof(u64)));
            work.compare = below(2);
            return work;
        }
        work.length = below(2) == 0 ? 0 : below(4) * mtu;
        work.length += std::array<u32, 5>{0, 1, 19, mtu - 1, below(mtu)}[below(5)];
        work.va = below(4) == 0 ? 0 : below(pair_.scenario.memory_size - work.length);
        work.rkey = is_write(work) && below(3) == 0 ? relaxed_key : work.rkey;
        if (operation == MRC_WRITE_IMM || operation == MRC_SEND_IMM) {
            work.immediate = random_();
        }
        return work;
    }

    Work doomed_work(Ending ending) {
        const auto one_of = [this](std::initializer_list<u8> operations) {
            Work work = random_work(operations.begin()[below(operations.size())]);
            work.length = std::max(work.length, 1U);
            return work;
        };
        if (ending == Ending::send_too_long) {
            return one_of({MRC_SEND, MRC_SEND_IMM, MRC_SEND_INV});
        }
        if (ending == Ending::no_receive) {
            mrc_requester_set_rc_limits(&pair_.a.requester, pair_.scenario.max_rd_atomic, below(7));
            return one_of({MRC_SEND, MRC_SEND_IMM, MRC_SEND_INV, MRC_WRITE_IMM});
        }
        if (ending == Ending::bad_key) {
            Work work = one_of({MRC_WRITE, MRC_WRITE_IMM, MRC_READ, MRC_FETCH_ADD});
            work.rkey = bad_key;
            return work;
        }
        const u32 mtu = pair_.scenario.path_mtu;
        pair_.b.mortal_packets = 1 + below(3);
        return {.operation = MRC_READ,
                .length = pair_.b.mortal_packets * mtu + 1 + below(mtu),
                .rkey = mortal_key};
    }

    void post(RcQp& initiator, RcQp& target, Ending ending) {
        const bool streams = below(100) == 0;
        const u32 count = streams ? 120 : 1 + below(12);
        const bool late_receives = ending != Ending::no_receive && below(2) == 0;
        const bool pauses = !streams && below(2) == 0;
        fence_odds_ = !streams && below(2) == 0 ? 6 : 200;
        u64 post_at = 0;
        u64 receive_at = 0;
        doomed_ = ending == Ending::success ? count : below(count);
        for (u32 i = 0; i < count; i++) {
            Work work = i == doomed_ ? doomed_work(ending) : random_work(random_operation(streams));
            work.buffer = random_bytes(work.length);
            if (takes_receive(work) && (ending != Ending::no_receive || i < doomed_)) {
                const bool too_short = ending == Ending::send_too_long && i == doomed_;
                const u32 capacity = too_short ? work.length - 1 : work.length + below(2);
                receive_at += late_receives ? below(4 * ms) : 0;
                pair_.after(receive_at,
                            [&target, capacity] { target.receive_capacities.push_back(capacity); });
            }
            post_at += pauses && below(3) == 0 ? below(3 * ms) : 0;
            pair_.after(post_at, [&initiator, work = std::move(work)] { initiator.post(work); });
        }
    }

    void expect_success() {
        for (const RcQp* qp : {&pair_.a, &pair_.b}) {
            EXPECT_FALSE(qp->in_error);
            EXPECT_EQ(qp->completed(), qp->works.size());
            EXPECT_TRUE(qp->receive_capacities.empty());
            EXPECT_TRUE(qp->is_idle());
        }
        EXPECT_FALSE(pair_.step()) << "an idle QP kept its timer";
        forward_.expect_memory(0);
        backward_.expect_memory(0);
    }

    void expect_failure(Ending ending) {
        auto failure = MRC_REQUESTER_REMOTE_ACCESS;
        if (ending == Ending::send_too_long) {
            failure = MRC_REQUESTER_INVALID_REQUEST;
        } else if (ending == Ending::no_receive) {
            failure = MRC_REQUESTER_RNR_RETRY_EXCEEDED;
        }
        // A request that is still being copied completes after the failure.
        pair_.run_for(pair_.scenario.copy_time);
        EXPECT_EQ(pair_.a.failure(), failure);
        EXPECT_EQ(pair_.a.completed(), doomed_);
        // The target goes on executing while it sends the response to a Read.
        forward_.expect_memory(ending == Ending::region_gone ? SIZE_MAX : doomed_);
        backward_.expect_memory(SIZE_MAX);
        EXPECT_TRUE(ending == Ending::region_gone || !forward_.has_receives_ahead())
            << "a request after the failed one took a receive";
    }

    std::mt19937 random_;
    RcPair pair_;
    Model forward_{pair_.a, pair_.b};
    Model backward_{pair_.b, pair_.a};
    u32 fence_odds_ = 1;
    u32 window_ = window_key;  // the next to be invalidated
    u32 doomed_ = 0;           // the request that is to fail
};

TEST(RcModel, matches_rc_through_every_fault_at_once) {
    const u32 first = from_environment("MRC_FIRST_SEED", 1);
    const u32 seeds = from_environment("MRC_SEEDS", 1500);
    std::array<u64, MRC_COUNTERS> total{};
    u64 spans = 0;
    u64 deferred_replies = 0;
    for (u32 seed = first; seed - first < seeds && !HasFailure(); seed++) {
        SCOPED_TRACE(testing::Message() << "MRC_FIRST_SEED=" << seed << " MRC_SEEDS=1");
        const Trial trial(seed);
        for (size_t i = 0; i < total.size(); i++) {
            total[i] += trial.count(i);
        }
        spans += trial.spans();
        deferred_replies += trial.deferred_replies();
    }
    if (seeds < 1000 || HasFailure()) {
        return;
    }
    for (const mrc_counter counter :
         {MRC_CNT_LOSSES_INFERRED, MRC_CNT_TIMEOUTS, MRC_CNT_RX_DUPLICATES, MRC_CNT_RX_TRIM_NACKS,
          MRC_CNT_RX_HELD, MRC_CNT_RX_NO_BUFFER, MRC_CNT_RX_NO_BITMAP, MRC_CNT_TX_NO_MEMORY,
          MRC_CNT_EXT_RX_RNR_NAKS, MRC_CNT_EXT_RX_DENIED_RESPONSES}) {
        EXPECT_GT(total[counter], 0U) << "counter " << counter;
    }
    EXPECT_GT(spans, 0U);
    EXPECT_GT(deferred_replies, 0U);
}

}  // namespace
}  // namespace mrc::test
