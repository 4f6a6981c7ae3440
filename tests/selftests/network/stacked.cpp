// SPDX-License-Identifier: BSD-2-Clause
//
// Devices on netdevs that stand on others.

#include "support/fixture.h"

namespace selftest {
namespace {

constexpr Plan kOverTheStack{.a = {"mrc_upper", "fe80::a"}, .b = {"mrc_far", "fe80::b"}};

struct Stack {
    const char* name;
    const char* commands;  // for `ip`: they put `upper` on lower1
};

// Two veth pairs, whose far ends are joined by a bridge.
void build(const std::string& stack) {
    fabric::extend(
        "ip -batch - <<END\n"
        "link add far up type bridge\n"
        "link add lower1 type veth peer name far1\n"
        "link add lower2 type veth peer name far2\n"
        "link set far1 up master far\n"
        "link set far2 up master far\n" +
            stack +
            "\naddress add fe80::a/64 dev upper nodad\n"
            "address add fe80::b/64 dev far nodad\n"
            "END\n"
            "rdma link add mrc_upper type mrc netdev upper; rdma link add mrc_far type mrc netdev "
            "far",
        "for netdev in upper far lower1 lower2; do ip link delete $netdev; done");
    fabric::await_gid("mrc_upper", "fe80::a");
    fabric::await_gid("mrc_far", "fe80::b");
}

constexpr Stack kBond{"bond",
                      "link add upper up type bond mode active-backup miimon 10\n"
                      "link set lower1 master upper\nlink set lower2 master upper"};
constexpr Stack kStacks[] = {
    kBond,
    {"bridge", "link add upper up type bridge\nlink set lower1 up master upper"},
    {"macvlan", "link set lower1 up\nlink add upper link lower1 up type macvlan"},
};

using Stacked = With<OnDirectLink, Stack>;

TEST_P(Stacked, carries_writes_both_ways) {
    build(GetParam().commands);
    expect_transfer(kOverTheStack);
    expect_transfer({.a = kOverTheStack.b, .b = kOverTheStack.a});
}

INSTANTIATE_TEST_SUITE_P(, Stacked, testing::ValuesIn(kStacks), ByName());

using Bond = OnDirectLink;

TEST_F(Bond, failover_is_only_loss) {
    build(kBond.commands);
    const std::string active = "cat /sys/class/net/upper/bonding/active_slave";
    Connection connection(kOverTheStack);
    Traffic traffic(connection);
    ASSERT_EQ(run(active), "lower1\n");

    run("ip link set far1 down");
    await("the failover", [&] { return run(active) == "lower2\n"; });
    traffic.await_progress();
    EXPECT_EQ(traffic.finish(), Traffic::Result{});
    EXPECT_TRUE(connection.intact());
}

}  // namespace
}  // namespace selftest
