// SPDX-License-Identifier: BSD-2-Clause
//
// mrcctl and the netlink family: what is set reads back, and what is refused changes nothing.

#include "control/fixture.h"

namespace selftest {
namespace {

using Settings = WithSettings;

constexpr const char* kNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";

// As `mrcctl device set` takes them.
std::string settings_in_json(const std::string& device) {
    return run("mrcctl --json device show " + device +
               R"sh( | jq -j '.devices[0].settings | to_entries | map("\(.key) \(.value)"))sh" +
               R"sh( | map(select(startswith("default-") | not)) | join(" ")')sh");
}

std::string shown_names(const std::string& prefix = "") {
    return run(prefix + R"(mrcctl --json | jq -j '[.devices[].name] | join(" ")')");
}

void expect_refusal(const std::string& command, const std::string& complaint) {
    const Outcome outcome = try_run(command);
    EXPECT_FALSE(outcome.succeeded) << command;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, complaint, outcome.output) << command;
}

TEST_F(Settings, start_at_their_defaults) {
    EXPECT_EQ(settings_in_json("mrc_a"),
              "udp-port 4971 dscp-no-trim 255 dscp-trimmable 255 dscp-resend 255 dscp-trimmed 49 "
              "dscp-trimmed-lasthop 50 dscp-control 48 trim-nacks 1 sack-threshold 16384 "
              "mpr-limit 0 window-penalty 0 restore-window 0 chaos-seed 0 chaos-drop 0 "
              "chaos-duplicate 0 chaos-reorder 0 chaos-delay-us 1000 chaos-nack 0 "
              "chaos-nack-reason 7 mrc-only 0");
}

TEST_F(Settings, each_reads_back_on_its_own_device_alone) {
    const std::string changed =
        "udp-port 65535 dscp-no-trim 1 dscp-trimmable 2 dscp-resend 3 dscp-trimmed 4 "
        "dscp-trimmed-lasthop 5 dscp-control 63 trim-nacks 0 sack-threshold 1073741824 "
        "mpr-limit 255 window-penalty 127 restore-window 1 chaos-seed 4294967295 "
        "chaos-drop 1000000 chaos-duplicate 11 chaos-reorder 12 chaos-delay-us 13 chaos-nack 14 "
        "chaos-nack-reason 25 mrc-only 1";
    const auto others = settings_of("mrc_b");
    configure("mrc_a", changed);
    EXPECT_EQ(settings_in_json("mrc_a"), changed);
    EXPECT_EQ(settings_of("mrc_b"), others);

    configure("mrc_a", "udp-port 1");
    EXPECT_EQ(settings_in_json("mrc_a"), "udp-port 1" + changed.substr(changed.find(" dscp")));
}

TEST_F(Settings, friendly_forms_mean_the_numbers) {
    configure("mrc_a", "dscp-resend 9 dscp-no-trim 0x10");
    configure("mrc_a",
              "dscp-resend unset trim-nacks off restore-window on chaos-drop 1% chaos-nack 100% "
              "chaos-duplicate 0.0001% chaos-reorder 12.34% chaos-nack-reason PSN_OOR_WINDOW");
    configure("mrc_b",
              "dscp-no-trim 16 trim-nacks 0 restore-window 1 chaos-drop 10000 chaos-nack 1000000 "
              "chaos-duplicate 1 chaos-reorder 123400 chaos-nack-reason 11");
    EXPECT_EQ(settings_of("mrc_a"), settings_of("mrc_b"));
}

TEST_F(Settings, shown_text_can_be_set_again) {
    configure("mrc_a", "chaos-drop 1 chaos-reorder 999999 chaos-nack-reason 6 trim-nacks 0");
    const std::string text = run("mrcctl device show mrc_a");
    EXPECT_TRUE(text.starts_with("mrc_a: netdev a0\n")) << text;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, " 99.9999%\n", text);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, " no-bitmap\n", text);
    configure("mrc_b", "$(mrcctl device show mrc_a | sed 1d)");
    EXPECT_EQ(settings_of("mrc_b"), settings_of("mrc_a"));
}

TEST_F(Settings, no_arguments_show_every_device) {
    EXPECT_EQ(run("mrcctl device"),
              run("mrcctl device show mrc_a; echo; mrcctl device show mrc_b"));
    EXPECT_EQ(run("mrcctl device show --json | jq -c '[.devices[].ports[] | .port, .netdev]'"),
              "[1,\"a0\",1,\"b0\"]\n");
}

TEST_F(Settings, each_bad_value_is_named_and_changes_nothing) {
    const std::pair<std::string, const char*> refusals[] = {
        {"udp-port 0", "mrc_a: udp-port must be 1 to 65535"},
        {"udp-port 65536", "bad udp-port '65536'"},
        {"udp-port -1", "bad udp-port '-1'"},
        {"udp-port 12x", "bad udp-port '12x'"},
        {"udp-port ''", "bad udp-port ''"},
        {"udp-port", "udp-port needs a value"},
        {"udp-port 1 udp-port 2", "udp-port is given twice"},
        {"port 1", "no setting 'port'"},
        {"dscp-no-trim 64", "a data DSCP must be 0 to 63"},
        {"dscp-trimmable 254", "a data DSCP must be 0 to 63"},
        {"dscp-resend 64", "a data DSCP must be 0 to 63"},
        {"dscp-trimmed 64", "dscp-trimmed must be 0 to 63"},
        {"dscp-trimmed-lasthop 255", "dscp-trimmed-lasthop must be 0 to 63"},
        {"dscp-control 64", "dscp-control must be 0 to 63"},
        {"dscp-control unset", "bad dscp-control 'unset'"},
        {"dscp-control 49", "must differ from the trimmed ones"},
        {"dscp-resend 50", "must differ from the trimmed ones"},
        {"dscp-trimmed 0", "until dscp-no-trim is set"},
        {"trim-nacks 2", "trim-nacks must be 0 to 1"},
        {"mrc-only 2", "mrc-only must be 0 to 1"},
        {"restore-window maybe", "bad restore-window 'maybe'; use on, off"},
        {"sack-threshold 1073741825", "sack-threshold must be at most"},
        {"mpr-limit 256", "bad mpr-limit '256'"},
        {"window-penalty 128", "window-penalty must be 0 to 127"},
        {"chaos-drop 1000001", "a chaos rate must be at most"},
        {"chaos-duplicate 100.0001%", "a chaos rate must be at most"},
        {"chaos-reorder 0.00001%", "bad chaos-reorder '0.00001%'"},
        {"chaos-nack 4294967296", "bad chaos-nack '4294967296'"},
        {"chaos-delay-us 0", "chaos-delay-us must be 1 to 1000000"},
        {"chaos-delay-us 1000001", "chaos-delay-us must be 1 to 1000000"},
        {"chaos-nack-reason 1", "chaos-nack-reason must be"},
        {"chaos-nack-reason trimmed", "use no-bitmap, "},
    };
    const auto before = settings_of("mrc_a");
    for (const auto& [words, complaint] : refusals) {
        expect_refusal("mrcctl device set mrc_a chaos-seed 5 " + words, complaint);
        EXPECT_EQ(settings_of("mrc_a"), before) << words;
    }
}

TEST_F(Settings, anyone_reads_but_only_an_administrator_changes) {
    const auto before = settings_of("mrc_a");
    // Opened here, as the checkout may be closed to others.
    const std::string tool =
        std::string("exec 3<\"$(command -v mrcctl)\"; ") + kNobody + "/dev/fd/3";
    EXPECT_EQ(run(tool), run("mrcctl"));
    expect_refusal(tool + " device set mrc_a udp-port 5", "need CAP_NET_ADMIN");
    expect_refusal("setpriv --bounding-set -net_admin mrcctl device set mrc_a udp-port 5",
                   "need CAP_NET_ADMIN");
    EXPECT_EQ(settings_of("mrc_a"), before);
}

TEST_F(Settings, names_stay_text) {
    fabric::extend(R"(rdma dev set mrc_a name 'a"{}\')", R"(rdma dev set 'a"{}\' name mrc_a)");
    EXPECT_EQ(shown_names(), R"(a"{}\ mrc_b)");
    expect_refusal("mrcctl device show '{0}'", "{0}: no such MRC device");
    expect_refusal("mrcctl device show " + std::string(64, 'x'), "no such MRC device");
}

TEST_F(Settings, other_drivers_devices_and_a_missing_module_are_named) {
    fabric::alter("modprobe rdma_rxe; fabric attach rxe");
    EXPECT_EQ(shown_names(), "mrc_a mrc_b");
    expect_refusal("mrcctl device set rxe_a udp-port 5", "rxe_a: no such MRC device");
    fabric::alter("rmmod rdma_mrc");
    expect_refusal("mrcctl", "rdma_mrc is not loaded");
}

TEST(SettingsInNamespaces, a_device_is_seen_from_that_of_its_netdev) {
    fabric::use("direct --host-namespaces");
    EXPECT_EQ(shown_names(), "");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "no MRC device", run("mrcctl"));
    EXPECT_EQ(shown_names("ip netns exec hosta "), "mrc_a");
    EXPECT_EQ(shown_names("ip netns exec hostb "), "mrc_b");

    const std::string before = run("ip netns exec hostb mrcctl");
    for (const std::string outsider : {"", "ip netns exec hosta "}) {
        expect_refusal(outsider + "mrcctl device set mrc_b udp-port 5",
                       "no such MRC device in this network namespace");
    }
    EXPECT_EQ(run("ip netns exec hostb mrcctl"), before);
    fabric::alter("ip netns exec hostb mrcctl device set mrc_b udp-port 5");
    EXPECT_NE(run("ip netns exec hostb mrcctl"), before);
}

}  // namespace
}  // namespace selftest
