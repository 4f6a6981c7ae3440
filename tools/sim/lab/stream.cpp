// SPDX-License-Identifier: BSD-2-Clause

#include "stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace mrc::sim::lab {
namespace {

constexpr int all_access =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
// A message starts at one of this many words of the pattern. It is a prime above the deepest
// queue, so two that follow each other in one slot never start at the same.
constexpr uint64_t pattern_starts = 32771;
constexpr uint32_t max_reads = 128;

uint64_t messages_in(const Workload& workload, uint64_t bytes) {
    return (bytes - 1) / workload.message + 1;
}

uint32_t slots_for(const Workload& workload, Stream::Share share) {
    return std::min<uint64_t>(workload.queue_depth,
                              messages_in(workload, share.bytes_per_step) * share.steps);
}

verbs::QueueOptions queues_of(uint32_t slots) {
    return {.cap = {.max_send_wr = slots,
                    .max_recv_wr = 2 * slots,
                    .max_send_sge = 1,
                    .max_recv_sge = 1},
            .cq_entries = static_cast<int>(2 * slots),
            .with_channel = true};
}

void connect(const Host& host, const verbs::Endpoint& end, const verbs::Endpoint& peer,
             verbs::PathOptions path) {
    path.access = all_access;
    verbs::Transition receiving = verbs::to_rtr(host.port, peer.address(), path);
    verbs::Transition sending = verbs::to_rts(path);
    receiving.attr.max_dest_rd_atomic = sending.attr.max_rd_atomic = max_reads;
    end.modify(verbs::to_init(path));
    verbs::check(end.try_modify(receiving), fmt::format("{} cannot connect to {}", host.port.name(),
                                                        verbs::to_string(peer.address().gid)));
    end.modify(sending);
}

bool take(const verbs::Cq& cq, ibv_wc& completion) {
    const int count = ibv_poll_cq(cq.get(), 1, &completion);
    verbs::check(std::max(-count, 0), "cannot poll");
    return count > 0;
}

}  // namespace

Host::Host(const std::string& device, const std::string& address, uint64_t message, uint64_t seed)
    : port(device, address),
      pattern(port, message + pattern_starts * sizeof(uint64_t), 0, all_access) {
    verbs::fill_pattern(pattern.bytes, seed);
}

uint64_t Stream::room(const Workload& workload, Share share) {
    return slots_for(workload, share) * std::min(workload.message, share.bytes_per_step);
}

// With relaxed ordering, writes are placed as they come, as the simulator's are.
Stream::Stream(const Workload& workload, const Host& from, const Host& to, Share share,
               const verbs::PathOptions& path)
    : workload_(workload),
      from_(from),
      share_(share),
      messages_per_step_(messages_in(workload, share.bytes_per_step)),
      slots_(slots_for(workload, share)),
      target_(to.port, room(workload, share), 0, all_access | IBV_ACCESS_RELAXED_ORDERING),
      sender_(from.port, queues_of(slots_)),
      receiver_(to.port, queues_of(slots_)) {
    connect(from, sender_, receiver_, path);
    connect(to, receiver_, sender_, path);
    verbs::check(ibv_req_notify_cq(requester().send_cq.get(), 0), "cannot arm a CQ");
}

uint32_t Stream::length_of(uint64_t message) const {
    const uint64_t before = message % messages_per_step_ * workload_.message;
    return std::min(workload_.message, share_.bytes_per_step - before);
}

size_t Stream::source_of(uint64_t message) const {
    return (uint64_t{sending_qpn()} * 1021 + message) % pattern_starts * sizeof(uint64_t);
}

void Stream::post(uint64_t message) {
    ibv_sge source = from_.pattern.sge(source_of(message), length_of(message));
    ibv_sge target = target_.sge(target_of(message), length_of(message));
    if (workload_.operation == Operation::send) {
        ibv_recv_wr receive{.sg_list = &target, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        verbs::check(ibv_post_recv(receiver_.qp.get(), &receive, &refused), "cannot post");
    }
    constexpr ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ};
    const bool reads = workload_.operation == Operation::read;
    const verbs::RemoteAddress remote =
        reads ? from_.pattern.remote(source_of(message)) : target_.remote(target_of(message));
    ibv_send_wr request{
        .sg_list = reads ? &target : &source,
        .num_sge = 1,
        .opcode = opcodes[static_cast<int>(workload_.operation)],
        .send_flags = IBV_SEND_SIGNALED,
        .wr = {.rdma = {.remote_addr = remote.address, .rkey = remote.rkey}},
    };
    ibv_send_wr* refused = nullptr;
    verbs::check(ibv_post_send(requester().qp.get(), &request, &refused), "cannot post");
}

void Stream::post_allowed() {
    while (!failed_ && posted_ < released_ && posted_ - completed_ < slots_) {
        post(posted_++);
    }
}

void Stream::release_step() {
    released_ += messages_per_step_;
    post_allowed();
}

uint32_t Stream::check(uint64_t message) const {
    const uint32_t length = length_of(message);
    if (std::memcmp(&target_.bytes[target_of(message)], &from_.pattern.bytes[source_of(message)],
                    length) != 0) {
        throw std::runtime_error(fmt::format("message {} of QP {} of {} arrived with wrong bytes",
                                             message, sending_qpn(), from_.port.name()));
    }
    return length;
}

uint64_t Stream::advance() {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    verbs::check(ibv_get_cq_event(requester().channel.get(), &cq, &context) ? errno : 0,
                 "cannot wait for a CQ");
    ibv_ack_cq_events(cq, 1);
    verbs::check(ibv_req_notify_cq(cq, 0), "cannot arm a CQ");

    uint64_t bytes = 0;
    ibv_wc completion{};
    while (take(requester().send_cq, completion)) {
        failed_ |= completion.status != IBV_WC_SUCCESS;
        bytes += failed_ ? 0 : check(completed_++);
    }
    while (take(receiver_.recv_cq, completion)) {
        failed_ |= completion.status != IBV_WC_SUCCESS;
    }
    post_allowed();
    return bytes;
}

}  // namespace mrc::sim::lab
