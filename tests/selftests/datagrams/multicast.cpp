// SPDX-License-Identifier: BSD-2-Clause
//
// Datagrams to a multicast group.

#include "datagrams/fixture.h"
#include "network/subnet.h"

namespace selftest {
namespace {

constexpr uint32_t kMulticastQpn = 0xffffff;

ibv_gid group_named(const std::string& address) {
    ibv_gid gid{};
    std::ranges::copy(parse_address(address), gid.raw);
    return gid;
}

// A QP cannot be destroyed while it is in a group.
class Membership {
public:
    Membership(const DatagramQp& member, const ibv_gid& group)
        : qp_(member.qp.get()), group_(group) {
        check(ibv_attach_mcast(qp_, &group_, 0), "cannot join a group");
    }
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;
    ~Membership() { EXPECT_EQ(ibv_detach_mcast(qp_, &group_, 0), 0); }

private:
    ibv_qp* qp_;
    ibv_gid group_;
};

void expect_each_member_to_get_one(const Place& from, const Place& to, const std::string& address) {
    const ibv_gid group = group_named(address);
    DatagramQp sender(from);
    DatagramQp neighbour(from);
    DatagramQp first(to);
    DatagramQp second(to);
    DatagramQp outsider(to);
    const Membership memberships[] = {{neighbour, group}, {first, group}, {second, group}};
    for (DatagramQp* receiver : {&neighbour, &first, &second, &outsider}) {
        receiver->post_receives(2);
    }

    const Datagram datagram{.length = 300, .immediate = 7};
    sender.aim_at(group, kMulticastQpn);
    sender.send(datagram);
    for (DatagramQp* member : {&neighbour, &first, &second}) {
        const ibv_wc received = member->await_receive();
        EXPECT_TRUE(member->holds(received, sender, datagram));
        EXPECT_EQ(received.src_qp, sender.qp->qp_num);
    }
    EXPECT_EQ(first.extension["ext_rx_datagrams"], 2U);
    EXPECT_EQ(sender.extension["ext_datagram_resends"], 0U);
}

TEST(Multicast, reaches_the_members_on_both_hosts_and_nobody_else) {
    fabric::use("direct --ipv4 --host-namespaces");
    expect_each_member_to_get_one({"mrc_a"}, {"mrc_b"}, "ff0e::4d52");
    expect_each_member_to_get_one({"mrc_a", "198.18.10.2"}, {"mrc_b", "198.18.11.2"},
                                  "::ffff:239.1.2.3");
}

TEST(Multicast, netdev_is_in_a_group_while_a_qp_is) {
    fabric::use("direct --ipv4 --host-namespaces");
    const auto is_joined = [] {
        return run("ip -n hostb maddress show dev b0").find("ff0e::4d52") != std::string::npos;
    };
    const DatagramQp member({"mrc_b"});
    {
        const Membership membership(member, group_named("ff0e::4d52"));
        EXPECT_TRUE(is_joined());
    }
    EXPECT_FALSE(is_joined());
}

}  // namespace
}  // namespace selftest
