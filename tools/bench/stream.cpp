// SPDX-License-Identifier: BSD-2-Clause
//
// Streams messages between two devices of one host, and prints the time for each packet. Unlike
// perftest's writes it sleeps on its CQ, so that on one CPU all that time is the transport's.

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <map>

#include "verbs/endpoint.h"

namespace mrc::stream {
namespace {

constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr uint32_t kMaxDepth = 64;

struct Options {
    std::string device_a;
    std::string device_b;
    ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
    ibv_mtu mtu = IBV_MTU_4096;
    uint32_t bytes = 65536;
    uint32_t messages = 1000;
    uint32_t depth = 16;
    unsigned int seconds = 120;
};

struct Side {
    Side(const std::string& device, uint32_t bytes)
        : port(device),
          buffer(port, bytes, 0, kAccess | IBV_ACCESS_RELAXED_ORDERING),
          endpoint(port, {.with_channel = true}) {}

    void connect(const Side& peer, const Options& options) const {
        const verbs::PathOptions path{.mtu = options.mtu, .access = kAccess};
        verbs::Transition receiving = verbs::to_rtr(port, peer.endpoint.address(), path);
        verbs::Transition sending = verbs::to_rts(path);
        receiving.attr.max_dest_rd_atomic = sending.attr.max_rd_atomic = options.depth;
        endpoint.modify(verbs::to_init(path));
        endpoint.modify(receiving);
        endpoint.modify(sending);
    }

    verbs::Port port;
    verbs::Buffer buffer;
    verbs::Endpoint endpoint;
};

uint32_t poll(ibv_cq* cq) {
    std::array<ibv_wc, kMaxDepth> completions;
    const int count = ibv_poll_cq(cq, completions.size(), completions.data());
    verbs::check(std::max(-count, 0), "cannot poll");
    for (const ibv_wc& completion : std::span(completions).first(count)) {
        if (completion.status != IBV_WC_SUCCESS) {
            throw std::runtime_error(ibv_wc_status_str(completion.status));
        }
    }
    return count;
}

uint32_t await_completions(const verbs::Endpoint& endpoint) {
    ibv_cq* cq = endpoint.send_cq.get();
    uint32_t count = poll(cq);
    while (count == 0) {
        verbs::check(ibv_req_notify_cq(cq, 0), "cannot arm the CQ");
        if ((count = poll(cq)) == 0) {
            void* context = nullptr;
            verbs::check(ibv_get_cq_event(endpoint.channel.get(), &cq, &context) ? errno : 0,
                         "cannot wait for the CQ");
            ibv_ack_cq_events(cq, 1);
            count = poll(cq);
        }
    }
    return count;
}

void post(const Side& a, const Side& b, const Options& options) {
    if (options.opcode == IBV_WR_SEND) {
        ibv_sge room = b.buffer.sge(0, options.bytes);
        ibv_recv_wr receive{.sg_list = &room, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        verbs::check(ibv_post_recv(b.endpoint.qp.get(), &receive, &refused), "cannot post");
    }
    ibv_sge local = a.buffer.sge(0, options.bytes);
    ibv_send_wr request{
        .sg_list = &local,
        .num_sge = 1,
        .opcode = options.opcode,
        .send_flags = IBV_SEND_SIGNALED,
        .wr = {.rdma = {.remote_addr = b.buffer.address(), .rkey = b.buffer.mr->rkey}},
    };
    ibv_send_wr* refused = nullptr;
    verbs::check(ibv_post_send(a.endpoint.qp.get(), &request, &refused), "cannot post");
}

void transfer(const Side& a, const Side& b, const Options& options, uint32_t messages) {
    for (uint32_t posted = 0, done = 0; done < messages;) {
        for (; posted < messages && posted - done < options.depth; posted++) {
            post(a, b, options);
        }
        done += await_completions(a.endpoint);
        poll(b.endpoint.recv_cq.get());
    }
}

void run(const Options& options) {
    alarm(options.seconds);
    const Side a(options.device_a, options.bytes);
    const Side b(options.device_b, options.bytes);
    a.connect(b, options);
    b.connect(a, options);
    const bool reads = options.opcode == IBV_WR_RDMA_READ;
    const verbs::Buffer& source = reads ? b.buffer : a.buffer;
    const verbs::Buffer& target = reads ? a.buffer : b.buffer;

    // The first messages open the window, and move other bytes than those that are checked.
    transfer(a, b, options, options.messages / 4);
    verbs::fill_pattern(source.bytes, 1);
    const auto begun = std::chrono::steady_clock::now();
    transfer(a, b, options, options.messages);
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - begun;
    if (!std::ranges::equal(source.bytes, target.bytes)) {
        throw std::runtime_error("the bytes that arrived are not those that were sent");
    }

    const uint32_t mtu_bytes = 128U << options.mtu;
    const uint32_t packets = (options.bytes + mtu_bytes - 1) / mtu_bytes;
    fmt::print("{{\"ns_per_packet\": {:.1f}}}\n", took.count() / options.messages / packets);
}

int parse_and_run(int argc, char** argv) {
    const std::map<std::string, ibv_wr_opcode> operations{
        {"write", IBV_WR_RDMA_WRITE}, {"send", IBV_WR_SEND}, {"read", IBV_WR_RDMA_READ}};
    const std::map<std::string, ibv_mtu> mtus{{"256", IBV_MTU_256},
                                              {"512", IBV_MTU_512},
                                              {"1024", IBV_MTU_1024},
                                              {"2048", IBV_MTU_2048},
                                              {"4096", IBV_MTU_4096}};
    Options options;
    CLI::App app("Streams messages from one device to another, and prints ns for each packet.");
    app.add_option("a", options.device_a, "The device that posts")->required();
    app.add_option("b", options.device_b, "Its peer")->required();
    app.add_option("--operation", options.opcode)->transform(CLI::CheckedTransformer(operations));
    app.add_option("--mtu", options.mtu)->transform(CLI::CheckedTransformer(mtus));
    app.add_option("--bytes", options.bytes, "Of each message")->check(CLI::Range(1, 1 << 26));
    app.add_option("--messages", options.messages)->check(CLI::Range(1, 1 << 24));
    app.add_option("--depth", options.depth, "Messages in flight")
        ->check(CLI::Range(1U, kMaxDepth));
    app.add_option("--limit", options.seconds, "Seconds to give up after")
        ->check(CLI::Range(1, 3600));
    CLI11_PARSE(app, argc, argv);
    run(options);
    return 0;
}

}  // namespace
}  // namespace mrc::stream

int main(int argc, char** argv) {
    try {
        return mrc::stream::parse_and_run(argc, argv);
    } catch (const std::exception& failure) {
        fmt::print(stderr, "mrc-bench-stream: {}\n", failure.what());
        return 1;
    }
}
