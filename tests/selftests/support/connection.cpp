// SPDX-License-Identifier: BSD-2-Clause
#include "support/connection.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <stdexcept>

namespace selftest {
namespace {

constexpr size_t kStreamDepth = 16;

void check_order(const ibv_wc& completion, uint64_t due) {
    if (completion.wr_id != due) {
        throw std::runtime_error("request " + std::to_string(completion.wr_id) + " completed (" +
                                 ibv_wc_status_str(completion.status) + ") in place of " +
                                 std::to_string(due));
    }
}

void check_status(const ibv_wc& completion, ibv_wc_status status) {
    if (completion.status != status) {
        throw std::runtime_error("request " + std::to_string(completion.wr_id) + " ended in '" +
                                 ibv_wc_status_str(completion.status) + "', not '" +
                                 ibv_wc_status_str(status) + "'");
    }
}

}  // namespace

Side::Side(const Place& place, const Plan& plan, size_t skew)
    : port(place.device, place.gid),
      buffer(port, plan.bytes, skew, plan.access),
      endpoint(port, plan.queues),
      counters(port) {}

Side::~Side() {
    if (testing::Test::HasFailure() || std::uncaught_exceptions() > exceptions_at_start_) {
        std::cout << "# " << port.name() << ":" << counters.summary() << std::endl;
    }
}

ibv_qp_attr Side::query(int mask) const {
    ibv_qp_attr attr{};
    ibv_qp_init_attr init_attr{};
    check(ibv_query_qp(qp(), &attr, mask, &init_attr), "cannot query the QP");
    return attr;
}

int Side::try_post_receive() {
    ibv_recv_wr request{.wr_id = receives_posted_};
    ibv_recv_wr* refused = nullptr;
    const int error = ibv_post_recv(qp(), &request, &refused);
    receives_posted_ += error == 0;
    return error;
}

void Side::post_receives(size_t count) {
    for (size_t index = 0; index < count; index++) {
        check(try_post_receive(), "cannot post a receive");
    }
}

ibv_wc Side::await_receive(ibv_wc_status status) {
    const ibv_wc completion = await_completion(endpoint.recv_cq.get());
    check_order(completion, receives_completed_++);
    check_status(completion, status);
    return completion;
}

// Unequal odd addresses leave no copy conveniently aligned.
Connection::Connection(const Plan& plan)
    : a(plan.a, plan, 1), b(plan.b, plan, 3), expected_(plan.bytes, Buffer::kBlank) {
    fill_pattern(a.buffer.bytes, a.qp()->qp_num);
    if (plan.connected) {
        connect(plan.path);
    }
}

void Connection::connect(const PathOptions& path) {
    a.endpoint.connect(b.endpoint.address(), path);
    b.endpoint.connect(a.endpoint.address(), path);
}

void Connection::reset() {
    a.endpoint.modify(to_state(IBV_QPS_RESET));
    b.endpoint.modify(to_state(IBV_QPS_RESET));
    while (poll_completion(a.endpoint.send_cq.get())) {
    }
    due_.clear();
}

ibv_send_wr Connection::request(const Write& write, ibv_sge& sge) const {
    sge = a.buffer.sge(write.offset, write.length);
    const RemoteAddress target = b.buffer.remote(write.offset);
    return {
        .wr_id = next_id_,
        .sg_list = &sge,
        .num_sge = write.length ? 1 : 0,
        .opcode = write.immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
        .send_flags = write.flags,
        .imm_data = htobe32(write.immediate.value_or(0)),
        .wr = {.rdma = {.remote_addr = target.address, .rkey = target.rkey}},
    };
}

int Connection::try_post(const Write& write, const Edit& edit) {
    ibv_sge sge{};
    ibv_send_wr posted = request(write, sge);
    if (edit) {
        edit(posted);
    }
    ibv_send_wr* refused = nullptr;
    if (const int error = ibv_post_send(a.qp(), &posted, &refused)) {
        EXPECT_EQ(refused, &posted);
        return error;
    }
    if (posted.send_flags & IBV_SEND_SIGNALED) {
        due_.push_back(next_id_);
    }
    next_id_++;
    return 0;
}

void Connection::post_edited(const Write& write, const Edit& edit) {
    check(try_post(write, edit), "cannot post a write");
}

void Connection::post(const Write& write) {
    expect(write.offset, write.offset, write.length);
    post_edited(write);
}

void Connection::expect(size_t target_offset, size_t source_offset, size_t length) {
    std::memcpy(expected_.data() + target_offset, a.buffer.bytes.data() + source_offset, length);
}

ibv_wc Connection::await_next(Duration timeout) {
    const ibv_wc completion = await_completion(a.endpoint.send_cq.get(), timeout);
    check_order(completion, due_.at(0));
    due_.pop_front();
    return completion;
}

void Connection::complete_one(ibv_wc_status status) {
    check_status(await_next(), status);
}

void Connection::complete(ibv_wc_status status) {
    while (!due_.empty()) {
        complete_one(status);
    }
}

ibv_wc_status Connection::await_first_failure(Duration timeout) {
    ibv_wc_status status = IBV_WC_SUCCESS;
    while (status == IBV_WC_SUCCESS && !due_.empty()) {
        status = await_next(timeout).status;
    }
    complete(IBV_WC_WR_FLUSH_ERR);
    return status;
}

void Connection::write(const Write& write) {
    post(write);
    complete();
}

void Connection::stream(size_t count, size_t length) {
    const size_t slots = expected_.size() / length;
    for (size_t message = 0; message < count; message++) {
        if (due_.size() == kStreamDepth) {
            complete_one(IBV_WC_SUCCESS);
        }
        post({.offset = message % slots * length, .length = length});
    }
    complete();
}

testing::AssertionResult Connection::intact() const {
    if (std::memcmp(expected_.data(), b.buffer.bytes.data(), expected_.size()) != 0) {
        const auto [wanted, found] =
            std::mismatch(expected_.begin(), expected_.end(), b.buffer.bytes.begin());
        return testing::AssertionFailure() << "byte " << wanted - expected_.begin() << " is "
                                           << int{*found} << ", not " << int{*wanted};
    }
    if (!a.buffer.guards_are_blank() || !b.buffer.guards_are_blank()) {
        return testing::AssertionFailure() << "a guard was overwritten";
    }
    if (const auto extra = poll_completion(a.endpoint.send_cq.get())) {
        return testing::AssertionFailure() << "request " << extra->wr_id << " completed unasked";
    }
    return testing::AssertionSuccess();
}

void expect_transfer(const Plan& plan) {
    Connection connection(plan);
    connection.write({.length = plan.bytes});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["tx_data_bytes"], plan.bytes);
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], plan.bytes);
}

}  // namespace selftest
