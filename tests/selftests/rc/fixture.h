// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <algorithm>
#include <cstring>
#include <iostream>
#include <thread>

#include "control/fixture.h"
#include "support/extension_counters.h"

namespace selftest {

inline constexpr int kRemoteRights =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr int kAllRights = IBV_ACCESS_LOCAL_WRITE | kRemoteRights;
inline constexpr size_t kMtu = 1024;
inline constexpr size_t kWord = sizeof(uint64_t);

struct PairOptions {
    size_t bytes = 64 * kKiB;  // of each buffer
    int access = kAllRights;   // of each region
    unsigned int qp_access = kRemoteRights;
    PathOptions path{.mtu = IBV_MTU_1024};
    uint8_t rd_atomic = 16;
    uint8_t rnr_retry = 7;
    uint8_t rnr_timer = 14;  // 1.28 ms
    bool wr_calls = false;   // post through ibv_wr_*()
    bool connected = true;
};

struct Request {
    ibv_wr_opcode opcode;
    size_t local = 0;  // offsets in the two buffers
    size_t remote = 0;
    size_t length = 0;
    unsigned int flags = 0;  // each is signalled too
    uint32_t immediate = 0;
    uint64_t compare_add = 0;
    uint64_t swap = 0;
    std::optional<uint32_t> rkey;  // also the key to be invalidated, or to be given to the window
    std::vector<ibv_sge> sges;     // in place of local and length
    ibv_mw* window = nullptr;
    ibv_mw_bind_info binding{};
};

inline Request send_of(size_t length, size_t local = 0) {
    return {.opcode = IBV_WR_SEND, .local = local, .length = length};
}

inline Request read_of(size_t length, size_t offset = 0) {
    return {IBV_WR_RDMA_READ, offset, offset, length};
}

inline Request write_of(size_t length, size_t offset = 0) {
    return {IBV_WR_RDMA_WRITE, offset, offset, length};
}

inline Request fetch_add(uint64_t addend, size_t local = 0, size_t remote = 0) {
    return {IBV_WR_ATOMIC_FETCH_AND_ADD, local, remote, kWord, 0, 0, addend};
}

inline Request compare_swap(uint64_t compare, uint64_t swap, size_t local = 0) {
    return {IBV_WR_ATOMIC_CMP_AND_SWP, local, 0, kWord, 0, 0, compare, swap};
}

inline Request with_flags(Request request, unsigned int flags) {
    request.flags |= flags;
    return request;
}

// One end of a pair. Its buffer holds a pattern of its own, and `expected` is what it should hold.
class Peer : public Side {
public:
    Peer(const char* device, const PairOptions& options, Peer& other)
        : Side({device},
               {.bytes = options.bytes,
                .queues = {.cap = kCap, .with_channel = true},
                .access = options.access},
               0),
          extension(port),
          options_(options),
          other_(other) {
        fill_pattern(buffer.bytes, std::hash<std::string>()(device));
        expected.assign(buffer.bytes.begin(), buffer.bytes.end());
        if (options.wr_calls) {
            endpoint.qp = create_qp();
        }
    }

    ~Peer() {
        if (testing::Test::HasFailure() || std::uncaught_exceptions()) {
            std::cout << "# " << port.name() << ":" << extension.summary() << std::endl;
        }
    }

    // A further QP on the same CQs.
    Qp create_qp(ibv_srq* srq = nullptr) const {
        ibv_qp_init_attr_ex attr{
            .send_cq = endpoint.send_cq.get(),
            .recv_cq = endpoint.recv_cq.get(),
            .srq = srq,
            .cap = kCap,
            .qp_type = IBV_QPT_RC,
            .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
            .pd = port.pd.get(),
            .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                              IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
                              IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV |
                              IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW,
        };
        return Qp(check(ibv_create_qp_ex(port.context.get(), &attr), "cannot create a QP"));
    }

    // From RESET to RTR or RTS.
    void connect(ibv_qp* own, const ibv_qp* peer, ibv_qp_state last = IBV_QPS_RTS) const {
        const PathOptions& path = options_.path;
        for (Transition step :
             {to_init(path), to_rtr(port, {other_.port.source.gid, peer->qp_num}, path),
              to_rts(path)}) {
            step.attr.qp_access_flags = options_.qp_access;
            step.attr.max_rd_atomic = step.attr.max_dest_rd_atomic = options_.rd_atomic;
            step.attr.rnr_retry = options_.rnr_retry;
            step.attr.min_rnr_timer = options_.rnr_timer;
            if (step.attr.qp_state <= last) {
                check(ibv_modify_qp(own, &step.attr, step.mask), "cannot connect");
            }
        }
    }

    void post(const Request& request) { post(request, qp()); }

    void post(Request request, ibv_qp* on) {
        if (request.sges.empty() && request.length) {
            request.sges = {buffer.sge(request.local, request.length)};
        }
        request.flags |= IBV_SEND_SIGNALED;
        const RemoteAddress target{other_.buffer.address(request.remote),
                                   request.rkey ? *request.rkey : other_.buffer.mr->rkey};
        check(options_.wr_calls ? call_wr(ibv_qp_to_qp_ex(on), request, target)
                                : post_send(on, request, target),
              "cannot post a request");
        posted_++;
        if (request.window && request.window->type == IBV_MW_TYPE_2) {
            request.window->rkey = target.rkey;
        }
    }

    // Awaits the oldest request, and throws if another completes or the status differs.
    ibv_wc complete(ibv_wc_status status = IBV_WC_SUCCESS) {
        return await_in_turn(endpoint.send_cq.get(), completed_++, status, scaled(15s));
    }

    void complete_all(ibv_wc_status status = IBV_WC_SUCCESS) {
        while (completed_ != posted_) {
            complete(status);
        }
    }

    ibv_wc perform(const Request& request, ibv_wc_status status = IBV_WC_SUCCESS) {
        post(request);
        return complete(status);
    }

    void post_receive(std::vector<ibv_sge> sges) {
        ibv_recv_wr request{receives_++, nullptr, sges.data(), static_cast<int>(sges.size())};
        ibv_recv_wr* refused = nullptr;
        check(qp()->srq ? ibv_post_srq_recv(qp()->srq, &request, &refused)
                        : ibv_post_recv(qp(), &request, &refused),
              "cannot post a receive");
    }

    void post_receive(size_t length, size_t offset = 0) {
        post_receive({buffer.sge(offset, length)});
    }

    // Resets the QP, and forgets what was outstanding.
    void reset() {
        endpoint.modify(to_state(IBV_QPS_RESET));
        while (poll_completion(endpoint.send_cq.get())) {
        }
        completed_ = posted_;
    }

    // Some bytes of the other end's are to be copied here.
    void expect(size_t length, size_t to = 0, size_t from = 0) {
        std::memcpy(expected.data() + to, other_.expected.data() + from, length);
    }

    uint64_t word(size_t offset = 0) const {
        return *reinterpret_cast<const volatile uint64_t*>(&buffer.bytes[offset]);
    }

    void expect_word(uint64_t value, size_t offset = 0) {
        std::memcpy(&expected[offset], &value, kWord);
    }

    void set_word(uint64_t value, size_t offset = 0) {
        std::memcpy(&buffer.bytes[offset], &value, kWord);
        expect_word(value, offset);
    }

    [[nodiscard]] testing::AssertionResult intact() const {
        if (std::memcmp(expected.data(), buffer.bytes.data(), expected.size()) != 0) {
            const auto wrong = std::ranges::mismatch(expected, buffer.bytes).in1;
            return testing::AssertionFailure()
                   << port.name() << ": byte " << wrong - expected.begin() << " is wrong";
        }
        if (!buffer.guards_are_blank()) {
            return testing::AssertionFailure() << port.name() << ": a guard was overwritten";
        }
        return testing::AssertionSuccess();
    }

    ExtensionCounters extension;
    std::vector<uint8_t> expected;

private:
    static constexpr ibv_qp_cap kCap{128, 128, 4, 4, 64};

    int post_send(ibv_qp* on, Request& request, const RemoteAddress& target) const {
        if (request.window && request.window->type == IBV_MW_TYPE_1) {
            ibv_mw_bind bind{posted_, request.flags, request.binding};
            return ibv_bind_mw(on, request.window, &bind);
        }
        ibv_send_wr posted{
            .wr_id = posted_,
            .sg_list = request.sges.data(),
            .num_sge = static_cast<int>(request.sges.size()),
            .opcode = request.opcode,
            .send_flags = request.flags,
            .imm_data = htobe32(request.immediate),
            .wr = {.rdma = {target.address, target.rkey}},
        };
        if (request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
            request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
            posted.wr.atomic = {target.address, request.compare_add, request.swap, target.rkey};
        } else if (request.opcode == IBV_WR_SEND_WITH_INV || request.opcode == IBV_WR_LOCAL_INV) {
            posted.invalidate_rkey = target.rkey;
        } else if (request.window) {
            posted.bind_mw = {request.window, target.rkey, request.binding};
        }
        ibv_send_wr* refused = nullptr;
        return ibv_post_send(on, &posted, &refused);
    }

    int call_wr(ibv_qp_ex* on, const Request& request, const RemoteAddress& target) const {
        ibv_wr_start(on);
        on->wr_id = posted_;
        on->wr_flags = request.flags & ~IBV_SEND_INLINE;
        switch (request.opcode) {
        case IBV_WR_SEND:
            ibv_wr_send(on);
            break;
        case IBV_WR_SEND_WITH_IMM:
            ibv_wr_send_imm(on, htobe32(request.immediate));
            break;
        case IBV_WR_SEND_WITH_INV:
            ibv_wr_send_inv(on, target.rkey);
            break;
        case IBV_WR_LOCAL_INV:
            ibv_wr_local_inv(on, target.rkey);
            return ibv_wr_complete(on);
        case IBV_WR_BIND_MW:
            ibv_wr_bind_mw(on, request.window, target.rkey, &request.binding);
            return ibv_wr_complete(on);
        case IBV_WR_RDMA_READ:
            ibv_wr_rdma_read(on, target.rkey, target.address);
            break;
        case IBV_WR_ATOMIC_CMP_AND_SWP:
            ibv_wr_atomic_cmp_swp(on, target.rkey, target.address, request.compare_add,
                                  request.swap);
            break;
        case IBV_WR_ATOMIC_FETCH_AND_ADD:
            ibv_wr_atomic_fetch_add(on, target.rkey, target.address, request.compare_add);
            break;
        case IBV_WR_RDMA_WRITE_WITH_IMM:
            ibv_wr_rdma_write_imm(on, target.rkey, target.address, htobe32(request.immediate));
            break;
        default:
            ibv_wr_rdma_write(on, target.rkey, target.address);
        }
        if (request.flags & IBV_SEND_INLINE) {
            const ibv_sge& sge = request.sges.at(0);
            ibv_wr_set_inline_data(on, reinterpret_cast<void*>(sge.addr), sge.length);
        } else {
            ibv_wr_set_sge_list(on, request.sges.size(), request.sges.data());
        }
        return ibv_wr_complete(on);
    }

    const PairOptions options_;
    Peer& other_;
    uint64_t posted_ = 0;
    uint64_t completed_ = 0;
    uint64_t receives_ = 0;
};

// Two QPs, either of which can post any operation.
struct Pair {
    explicit Pair(const PairOptions& options = {})
        : a("mrc_a", options, b), b("mrc_b", options, a) {
        if (options.connected) {
            connect();
        }
    }

    void connect() const { connect(a.qp(), b.qp()); }

    void connect(ibv_qp* of_a, ibv_qp* of_b) const {
        a.connect(of_a, of_b);
        b.connect(of_b, of_a);
    }

    [[nodiscard]] testing::AssertionResult intact() const {
        const testing::AssertionResult first = a.intact();
        return first ? b.intact() : first;
    }

    Peer a;
    Peer b;
};

struct PostingWay {
    const char* name;
    bool wr_calls;
};
inline constexpr PostingWay kPostingWays[] = {{"post_send", false}, {"wr_calls", true}};
using EachPostingWay = With<OnDirectLink, PostingWay>;

inline constexpr size_t kLengths[] = {0, 1, kMtu - 1, kMtu, kMtu + 1, 2 * kMtu, 40 * kMtu + 3};

// Requests, responses and replies are all lost, copied and delayed.
class UnderChaos : public WithSettings {
protected:
    void SetUp() override {
        WithSettings::SetUp();
        for (const char* device : {"mrc_a", "mrc_b"}) {
            configure(device,
                      "chaos-drop 5% chaos-duplicate 10% chaos-reorder 25% chaos-delay-us 3000");
        }
    }

    static void expect_chaos(const Pair& pair) {
        for (const char* counter : {"chaos_drops", "chaos_duplicates", "chaos_reorders"}) {
            EXPECT_GT(pair.a.counters[counter], 0U) << counter;
            EXPECT_GT(pair.b.counters[counter], 0U) << counter;
        }
    }
};

// A Read of many windows, each of which takes a delayed round trip, so that a case can interrupt
// it.
class WithLongRead : public WithSettings {
protected:
    static constexpr PairOptions kLong{.bytes = 4 * kMiB, .path = {.mtu = IBV_MTU_256}};

    static void begin_read(Pair& pair) {
        configure("mrc_b", "chaos-reorder 100% chaos-delay-us 30000");
        const uint64_t before = pair.a.word();
        pair.a.post(read_of(kLong.bytes));
        await("the first response", [&] { return pair.a.word() != before; });
    }
};

}  // namespace selftest
