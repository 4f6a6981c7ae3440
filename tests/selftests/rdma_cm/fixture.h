// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <cstring>

#include "network/subnet.h"
#include "support/datagram_qp.h"

namespace selftest {

// For calls that return -1 with errno set.
inline void check_cm(int result, std::string_view what) {
    check(result == 0 ? 0 : errno, what);
}

inline void use_cm_fabric(const std::string& arguments) {
    static const std::string loaded = run("modprobe rdma_ucm");
    fabric::use(arguments + " --ipv4");
}

// Where a client goes, and the namespaces of both ends unless they are in ours.
struct Service {
    const char* address = "fd00:b::2";
    const char* client_host = nullptr;
    const char* server_host = nullptr;
    rdma_port_space space = RDMA_PS_TCP;
};
inline constexpr Service kOverIpv6;
inline constexpr Service kOverIpv4{"198.18.11.2"};

// An event that has been acknowledged.
struct CmEvent : rdma_cm_event {
    std::string text;  // the private data, up to its first zero
};

// One end of a service: an event channel with an ID, and later a QP and its memory.
class CmEnd {
public:
    static constexpr size_t kHalf = 32 * kKiB;

    CmEnd(const char* host, rdma_port_space space)
        : channel_(check(rdma_create_event_channel(), "cannot create an event channel")) {
        const auto create = [&] {
            rdma_cm_id* made = nullptr;
            check_cm(rdma_create_id(channel_.get(), &made, nullptr, space), "cannot create an ID");
            return made;
        };
        id.reset(host ? inside(host, create) : create());
    }

    // Throws if another comes first.
    CmEvent await(rdma_cm_event_type type) const {
        const std::string wanted = rdma_event_str(type);
        selftest::await(wanted, [&] { return is_readable(channel_->fd); });
        rdma_cm_event* event = nullptr;
        check_cm(rdma_get_cm_event(channel_.get(), &event), "cannot read " + wanted);
        CmEvent copy{*event};
        if (const auto* data = static_cast<const char*>(event->param.conn.private_data)) {
            copy.text.assign(data, strnlen(data, event->param.conn.private_data_len));
        }
        rdma_ack_cm_event(event);
        if (copy.event != type) {
            throw std::runtime_error(rdma_event_str(copy.event) +
                                     (" with status " + std::to_string(copy.status)) +
                                     " came in place of " + wanted);
        }
        return copy;
    }

    // Its first half holds a pattern, and a receive awaits the second.
    void create_qp() {
        ibv_qp_init_attr attr{.cap = {4, 4, 1, 1}, .qp_type = id->qp_type, .sq_sig_all = 1};
        check_cm(rdma_create_qp(id.get(), nullptr, &attr), "cannot create a QP");
        fill_pattern(std::span(bytes).first(kHalf), reinterpret_cast<uintptr_t>(this));
        mr.reset(check(ibv_reg_mr(id->pd, bytes.data(), bytes.size(),
                                  Buffer::kWritable | IBV_ACCESS_REMOTE_READ),
                       "cannot register memory"));
        ibv_sge room = sge(kHalf, kHalf);
        ibv_recv_wr receive{.sg_list = &room, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(id->qp, &receive, &refused), "cannot post a receive");
    }

    ibv_sge sge(size_t offset, size_t length) const {
        return {reinterpret_cast<uintptr_t>(&bytes[offset]), static_cast<uint32_t>(length),
                mr->lkey};
    }

    void perform(ibv_send_wr request, ibv_sge buffer) const {
        request.sg_list = &buffer;
        request.num_sge = 1;
        ibv_send_wr* refused = nullptr;
        check(ibv_post_send(id->qp, &request, &refused), "cannot post a request");
        await_in_turn(id->send_cq, 0, IBV_WC_SUCCESS);
    }

    ibv_wc await_receive(ibv_wc_status status = IBV_WC_SUCCESS) const {
        return await_in_turn(id->recv_cq, 0, status);
    }

    bool has_copy_of(const CmEnd& other, size_t length = kHalf, size_t skipped = 0) const {
        return std::memcmp(&bytes[kHalf + skipped], other.bytes.data(), length) == 0;
    }

    std::string device() const { return ibv_get_device_name(id->verbs->device); }

private:
    std::unique_ptr<rdma_event_channel, Releaser<rdma_destroy_event_channel>> channel_;

public:
    using Id = std::unique_ptr<rdma_cm_id, Releaser<rdma_destroy_ep>>;
    Id listener;
    Id id;
    std::vector<uint8_t> bytes = std::vector<uint8_t>(2 * kHalf);
    Mr mr;
};

// A server that listens on a free port, and a client that has its route there.
struct CmCall {
    explicit CmCall(const Service& service = {})
        : server(service.server_host, service.space), client(service.client_host, service.space) {
        const addrinfo hints{.ai_flags = AI_NUMERICHOST};
        addrinfo* found = nullptr;
        check(getaddrinfo(service.address, nullptr, &hints, &found) ? EINVAL : 0, service.address);
        const std::unique_ptr<addrinfo, Releaser<freeaddrinfo>> address(found);
        server.listener = std::move(server.id);
        rdma_cm_id* listener = server.listener.get();
        check_cm(rdma_bind_addr(listener, address->ai_addr), "cannot bind");
        check_cm(rdma_listen(listener, 1), "cannot listen");

        const int timeout_ms = static_cast<int>(scaled(kPatience) / 1ms);
        check_cm(
            rdma_resolve_addr(client.id.get(), nullptr, rdma_get_local_addr(listener), timeout_ms),
            "cannot resolve the address");
        client.await(RDMA_CM_EVENT_ADDR_RESOLVED);
        check_cm(rdma_resolve_route(client.id.get(), timeout_ms), "cannot resolve the route");
        client.await(RDMA_CM_EVENT_ROUTE_RESOLVED);
        client.create_qp();
    }

    static rdma_conn_param saying(std::string_view text) {
        return {.private_data = text.data(),
                .private_data_len = static_cast<uint8_t>(text.size()),
                .responder_resources = 1,
                .initiator_depth = 1,
                .retry_count = 7,
                .rnr_retry_count = 7};
    }

    void ask() const {
        rdma_conn_param request = saying("request");
        check_cm(rdma_connect(client.id.get(), &request), "cannot connect");
    }

    void take_request() {
        const CmEvent event = server.await(RDMA_CM_EVENT_CONNECT_REQUEST);
        server.id.reset(event.id);
        EXPECT_EQ(event.text, "request");
    }

    // Returns the client's event.
    CmEvent establish() {
        ask();
        take_request();
        server.create_qp();
        rdma_conn_param reply = saying("reply");
        check_cm(rdma_accept(server.id.get(), &reply), "cannot accept");
        CmEvent event = client.await(RDMA_CM_EVENT_ESTABLISHED);
        EXPECT_EQ(event.text, "reply");
        if (server.id->qp_type == IBV_QPT_RC) {
            server.await(RDMA_CM_EVENT_ESTABLISHED);
        }
        return event;
    }

    // The client sends to the server, and reads from it.
    void expect_bytes_to_move() const {
        client.perform({.opcode = IBV_WR_SEND}, client.sge(0, CmEnd::kHalf));
        EXPECT_EQ(server.await_receive().byte_len, CmEnd::kHalf);
        EXPECT_TRUE(server.has_copy_of(client));
        client.perform(
            {.opcode = IBV_WR_RDMA_READ, .wr = {.rdma = {server.sge(0, 0).addr, server.mr->rkey}}},
            client.sge(CmEnd::kHalf, CmEnd::kHalf));
        EXPECT_TRUE(client.has_copy_of(server));
    }

    void disconnect() const {
        check_cm(rdma_disconnect(client.id.get()), "cannot disconnect");
        server.await(RDMA_CM_EVENT_DISCONNECTED);
        check_cm(rdma_disconnect(server.id.get()), "cannot answer a disconnection");
        client.await(RDMA_CM_EVENT_DISCONNECTED);
    }

    CmEnd server;
    CmEnd client;
};

// Connects from mrc_a to mrc_b, moves bytes both ways and disconnects.
inline void expect_service(const Service& service = {}) {
    SCOPED_TRACE(service.address);
    const Counters counters((Port("mrc_b")));
    CmCall call(service);
    call.establish();
    EXPECT_EQ(call.client.device(), "mrc_a");
    EXPECT_EQ(call.server.device(), "mrc_b");
    call.expect_bytes_to_move();
    call.disconnect();
    EXPECT_EQ(counters["rx_data_bytes"], CmEnd::kHalf);
}

class Cm : public testing::Test {
    void SetUp() override { use_cm_fabric("direct"); }
};

}  // namespace selftest
