// SPDX-License-Identifier: BSD-2-Clause
//
// A device holds its UDP port, and no other socket loses a datagram to it.

#include "network/subnet.h"

namespace selftest {
namespace {

// A program's socket in `here`.
class Listener {
public:
    Listener(int family, uint16_t port)
        : fd_(inside("here", [&] {
              return socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
          })) {
        const int yes = 1;
        setsockopt(fd_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
        setsockopt(fd_, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof(yes));
        // Either family's wildcard address is all zeros, behind the port.
        const sockaddr_in6 any{.sin6_family = sa_family_t(family), .sin6_port = htons(port)};
        error = bind(fd_, reinterpret_cast<const sockaddr*>(&any), sizeof(any)) ? errno : 0;
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() { close(fd_); }

    // Sends it a datagram that begins as a write does.
    void expect_to_receive(uint16_t port) const {
        const std::array<uint8_t, 64> sent{0xca, 0, 0xff, 0xff};
        sockaddr_in6 target{.sin6_family = AF_INET6, .sin6_port = htons(port)};
        inet_pton(AF_INET6, "fd00:1::1", &target.sin6_addr);
        const int sender = inside("there", [] { return socket(AF_INET6, SOCK_DGRAM, 0); });
        sendto(sender, sent.data(), sent.size(), 0, reinterpret_cast<const sockaddr*>(&target),
               sizeof(target));
        close(sender);
        std::array<uint8_t, 64> received{};
        await("the datagram", [&] { return recv(fd_, received.data(), received.size(), 0) > 0; });
        EXPECT_EQ(received, sent);
    }

    int error;

private:
    int fd_;
};

class HeldPort : public OnSubnet {
protected:
    static constexpr Plan kPlan{.a = {"mrc_t", "fd00:1::9"}, .b = {"mrc_h", "fd00:1::1"}};

    void SetUp() override {
        OnSubnet::SetUp();
        ip("here", addresses("h1", 1));
    }

    static void expect_bind(uint16_t port, int error) {
        EXPECT_EQ(Listener(AF_INET6, port).error, error) << port;
        EXPECT_EQ(Listener(AF_INET, port).error, error) << port;
    }

    static void expect_refusal(const std::string& command, const std::string& cause) {
        const Outcome outcome = try_run("ip netns exec here " + command);
        EXPECT_FALSE(outcome.succeeded) << command;
        EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, outcome.output);
    }
};

TEST_F(HeldPort, follows_the_setting_and_goes_with_the_last_device) {
    expect_bind(4971, 0);
    add_device("here", "mrc_h", "h1");
    add_device("here", "mrc_h2", "h2");
    expect_bind(4971, EADDRINUSE);

    on("here", "mrcctl device set mrc_h udp-port 5000");
    expect_bind(5000, EADDRINUSE);
    expect_bind(4971, EADDRINUSE);
    run("rdma link delete mrc_h2");
    expect_bind(4971, 0);
    run("rdma link delete mrc_h");
    expect_bind(5000, 0);
}

TEST_F(HeldPort, a_change_to_a_bound_one_is_refused) {
    add_device("here", "mrc_h", "h1");
    const Listener listener(AF_INET6, 5000);
    expect_refusal("mrcctl device set mrc_h udp-port 5000", "another socket has UDP port 5000");
    listener.expect_to_receive(5000);
    expect_bind(4971, EADDRINUSE);
    expect_transfer(kPlan);
}

TEST_F(HeldPort, a_new_device_is_refused_unless_it_starts_on_another) {
    const Listener listener(AF_INET, 4971);
    const std::string parameter = " >/sys/module/rdma_mrc/parameters/udp_port";
    expect_refusal("mrcctl link add mrc_h h1", "another socket has UDP port 4971");
    EXPECT_FALSE(try_run("echo 0" + parameter).succeeded);
    run("echo 5000" + parameter);
    EXPECT_NO_THROW(add_device("here", "mrc_h", "h1"));
    run("echo 4971" + parameter);
    on("there", "mrcctl device set mrc_t udp-port 5000");
    expect_transfer(kPlan);
}

TEST_F(HeldPort, a_netdev_that_moves_in_on_a_socket_waits_for_it) {
    std::optional<Listener> listener(std::in_place, AF_INET6, 4971);
    ip("here", "link set h1 netns there");
    add_device("there", "mrc_h", "h1");
    ip("there", "link set h1 netns here");
    ip("here", "link set h1 up\n" + addresses("h1", 1));
    fabric::await_gid("mrc_h", "fd00:1::1");
    listener->expect_to_receive(4971);
    EXPECT_EQ(try_connect(kPlan.b, "fd00:1::9"), EADDRINUSE);

    listener.reset();
    expect_transfer(kPlan);
    expect_bind(4971, EADDRINUSE);
}

TEST_F(HeldPort, roces_is_left_free_and_its_socket_loses_nothing) {
    add_device("here", "mrc_h", "h1");
    on("here", "mrcctl device set mrc_h udp-port 4791");
    on("there", "mrcctl device set mrc_t udp-port 4791");
    const Listener listener(AF_INET6, 4791);
    ASSERT_EQ(listener.error, 0);
    listener.expect_to_receive(4791);
    expect_transfer(kPlan);
}

}  // namespace
}  // namespace selftest
