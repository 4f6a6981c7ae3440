// SPDX-License-Identifier: BSD-2-Clause
//
// mrc_ctl.h. What it sets is also read back through the client that mrcctl uses.

#include <net/if.h>
#include <sched.h>
#include <sys/resource.h>

#include <cmath>
#include <numeric>
#include <set>

#include "guest/pair.h"

namespace selftest {
namespace {

using mrc::control::Client;
using Entries = std::vector<mrc_ctl_ev_op_entry>;

constexpr auto kInit = MRC_CTL_PROFILE_INIT;
constexpr auto kOffline = MRC_CTL_PROFILE_OFFLINE;
constexpr auto kOnline = MRC_CTL_PROFILE_ONLINE;
constexpr uint64_t kFormat = 13;
constexpr uint64_t kProfile = 0xfedcba9876543210;
constexpr int kState = MRC_CTL_EV_PROFILE_STATE;
constexpr int kShape =
    MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_FMT_ID | MRC_CTL_EV_PROFILE_COUNT;
constexpr int kAlgorithm = MRC_CTL_CC_PROFILE_ALGORITHM;
constexpr int kConfig = MRC_CTL_CC_PROFILE_CONFIG;

mrc_ctl_ev ev_of(uint32_t value) {
    mrc_ctl_ev ev{.port = 1};
    value = htobe32(value);
    std::memcpy(ev.val, &value, sizeof(value));
    return ev;
}

uint32_t value_of(const mrc_ctl_ev& ev) {
    uint32_t value = 0;
    std::memcpy(&value, ev.val, sizeof(value));
    return be32toh(value);
}

// Calls on mrc_a. Those that return int pass on the library's result.
struct Control {
    int format(mrc_ctl_ev_fmt_profile_attr attr, int mask) const {
        return mrc_ctl_modify_ev_fmt_profile(context, kFormat, &attr, mask);
    }

    int profile(mrc_ctl_ev_profile_attr attr, int mask) const {
        return mrc_ctl_modify_ev_profile(context, kProfile, &attr, mask);
    }

    int cc(mrc_ctl_cc_profile_attr attr, int mask) const {
        return mrc_ctl_modify_cc_profile(context, kProfile, &attr, mask);
    }

    int operate(mrc_ctl_ev_op op, Entries entries) const {
        return profile({.ev_op = {op, entries.data(), static_cast<int>(entries.size())}},
                       MRC_CTL_EV_PROFILE_EV_OP);
    }

    int set_state(uint32_t value, mrc_ctl_ev_state state, uint32_t flags = 0) const {
        return operate(MRC_CTL_EV_OP_MODIFY_EV_STATE,
                       {{.ev = ev_of(value), .state = state, .flags = flags}});
    }

    void install_format(mrc_ctl_ev_fmt_mode mode, std::vector<mrc_ctl_ev_fmt_field> fields) const {
        const int count = static_cast<int>(fields.size());
        ASSERT_EQ(
            format({kOffline, kInit, mode, {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, fields.data(), count}},
                   kState | MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP),
            0);
        ASSERT_EQ(format({kOnline}, kState), 0);
    }

    // Leaves it offline, with empty slots.
    void begin_explicit(uint32_t count) const {
        install_format(MRC_CTL_EV_FMT_MODE_STEV, {{16}, {16}});
        ASSERT_EQ(profile({kOffline, kInit, MRC_CTL_EV_MODE_EXP, kFormat, count}, kState | kShape),
                  0);
    }

    // Fills the slots and goes online in one call.
    void install_explicit(const std::vector<uint32_t>& values) const {
        begin_explicit(values.size());
        Entries entries;
        for (const uint32_t value : values) {
            entries.push_back({.ev = MRC_CTL_EV_UNPOPULATED, .ev_new = ev_of(value)});
        }
        const int count = static_cast<int>(entries.size());
        ASSERT_EQ(profile({.profile_state = kOnline,
                           .ev_event_mask = MRC_CTL_EV_GOOD | MRC_CTL_EV_ASSUMED_BAD,
                           .ev_op = {MRC_CTL_EV_OP_REPLACE_EV, entries.data(), count}},
                          kState | MRC_CTL_EV_PROFILE_EVENT_MASK | MRC_CTL_EV_PROFILE_EV_OP),
                  0);
    }

    Entries slots(int room) const {
        Entries entries(room);
        mrc_ctl_ev_profile_attr attr{.ev_op = {MRC_CTL_EV_OP_QUERY_EV_ARRAY, entries.data(), room}};
        EXPECT_EQ(mrc_ctl_query_ev_profile(context, kProfile, &attr, MRC_CTL_EV_PROFILE_EV_OP), 0);
        entries.resize(attr.ev_op.entry_count);
        return entries;
    }

    // An EV that is allowed again reports that it is good.
    void raise_event(uint32_t value) const {
        ASSERT_EQ(operate(MRC_CTL_EV_OP_MODIFY_EV_STATE,
                          {{.ev = ev_of(value), .state = MRC_CTL_EV_DENIED},
                           {.ev = ev_of(value), .state = MRC_CTL_EV_GOOD}}),
                  0);
    }

    mrc_context* context;
};

mrc_ctl_ev_event await_ev_event(mrc_cq* cq) {
    mrc_ctl_ev_event event{};
    await("an EV event", [&] { return mrc_ctl_poll_ev_event(cq, 1, &event) == 1; });
    return event;
}

mrc_ctl_ep_req probe(const Pair& pair, uint16_t id) {
    return {id, pair.a.port.source.gid, pair.b.port.source.gid, MRC_CTL_EV_FMT_MODE_STEV,
            ev_of(0x1c000 + id)};
}

class Controller : public OnDirectLink {
protected:
    void SetUp() override {
        OnDirectLink::SetUp();
        pair.emplace();
        control.context = pair->a.context.get();
    }

    // Profiles outlive their controller, and the next case has the same device.
    void TearDown() override {
        pair.reset();
        const Node node("mrc_a");
        control.context = node.context.get();
        for (const mrc_ctl_profile_state state : {kOffline, kInit}) {
            control.profile({state}, kState);
            control.cc({state}, kState);
        }
        control.format({kOffline}, kState);
        control.format({kInit}, kState);
        Client client;
        EXPECT_EQ(client.formats("mrc_a").size() + client.ev_profiles("mrc_a").size() +
                      client.cc_profiles("mrc_a").size(),
                  0U);
    }

    mrc_ctl_device_attr device() const {
        mrc_ctl_device_attr attr{};
        EXPECT_EQ(mrc_ctl_query_device(pair->a.port.context.get(), &attr), 0);
        return attr;
    }

    void connect_a(int mask, mrc_qp_hint* hint = nullptr) const {
        connect(pair->a, pair->b,
                {.attr = {.profile = {kProfile, kProfile}, .qp_hint = hint}, .init_mask = mask});
        connect(pair->b, pair->a);
    }

    std::optional<Pair> pair;
    Control control{};
};

TEST_F(Controller, describes_the_device) {
    const mrc_ctl_device_attr attr = device();
    EXPECT_EQ(attr.phy_port_mask, 0x2U);
    EXPECT_EQ(attr.ev.ev_count_align, 1U);
    EXPECT_EQ(attr.ev.ev_max_width, 256U);
    EXPECT_EQ(attr.opt_attr, 0x37U);
    EXPECT_STREQ(attr.cc.algorithms[0], "uet-1.0-nscc");
    EXPECT_STREQ(attr.cc.algorithms[1], "soft-mrc-measured");
    EXPECT_EQ(attr.cc.algorithms[2], nullptr);
    control.begin_explicit(100);
    EXPECT_EQ(device().ev.ev_free_count, attr.ev.ev_max_count - 100);
}

TEST_F(Controller, needs_privilege_for_all_but_the_device_query) {
    Child child([](const Line&) {
        become_nobody();
        const Node node("mrc_a");
        const Control nobody{node.context.get()};
        mrc_ctl_device_attr device{};
        int count = 0;
        EXPECT_EQ(mrc_ctl_query_device_ex(node.port.context.get(), nobody.context, &device, &count),
                  0);
        EXPECT_EQ(count, 1);
        mrc_ctl_port_attr port{};
        mrc_ctl_ev_fmt_profile_attr format{};
        mrc_ctl_ev_profile_attr profile{};
        mrc_ctl_cc_profile_attr cc{};
        mrc_ctl_ep_req request{};
        mrc_ctl_ep_rsp response{};
        EXPECT_MINUS_ONE(mrc_ctl_query_port(nobody.context, 1, &port, 1), EPERM);
        EXPECT_MINUS_ONE(mrc_ctl_modify_port(nobody.context, 1, &port, 1), EPERM);
        EXPECT_MINUS_ONE(mrc_ctl_query_ev_fmt_profile(nobody.context, 0, &format, kState), EPERM);
        EXPECT_MINUS_ONE(mrc_ctl_query_ev_profile(nobody.context, 0, &profile, kState), EPERM);
        EXPECT_MINUS_ONE(mrc_ctl_query_cc_profile(nobody.context, 0, &cc, kState), EPERM);
        EXPECT_MINUS_ONE(nobody.format(format, kState), EPERM);
        EXPECT_MINUS_ONE(nobody.profile(profile, kState), EPERM);
        EXPECT_MINUS_ONE(nobody.cc(cc, kState), EPERM);
        EXPECT_NULL(mrc_ctl_create_ev_event_cq(nobody.context, 1, nullptr, nullptr, 0), EPERM);
        EXPECT_MINUS_ONE(mrc_ctl_ep_batch_send_wait(nobody.context, 0, MRC_CTL_EP_OP_EV_PROBE,
                                                    &request, 1, 1, &response, &count),
                         EPERM);
    });
    EXPECT_TRUE(child.succeeded());
}

template <typename Id, typename Attr>
void expect_bad_arguments_refused(mrc_context* context, int (*call)(mrc_context*, Id, Attr*, int)) {
    Attr attr{};
    EXPECT_MINUS_ONE(call(nullptr, 1, &attr, 1), EINVAL);
    EXPECT_MINUS_ONE(call(context, 1, nullptr, 1), EINVAL);
    EXPECT_MINUS_ONE(call(context, 1, &attr, 1 << 20), EINVAL);
}

TEST_F(Controller, refuses_null_pointers_and_unknown_bits) {
    mrc_context* context = control.context;
    expect_bad_arguments_refused(context, mrc_ctl_query_port);
    expect_bad_arguments_refused(context, mrc_ctl_modify_port);
    expect_bad_arguments_refused(context, mrc_ctl_query_ev_fmt_profile);
    expect_bad_arguments_refused(context, mrc_ctl_modify_ev_fmt_profile);
    expect_bad_arguments_refused(context, mrc_ctl_query_ev_profile);
    expect_bad_arguments_refused(context, mrc_ctl_modify_ev_profile);
    expect_bad_arguments_refused(context, mrc_ctl_query_cc_profile);
    expect_bad_arguments_refused(context, mrc_ctl_modify_cc_profile);

    mrc_ctl_device_attr device{};
    mrc_ctl_ev_event event{};
    ibv_wc wc{};
    mrc_cq* cq = mrc_ctl_create_ev_event_cq(context, 1, nullptr, nullptr, 0);
    EXPECT_MINUS_ONE(mrc_ctl_query_device(nullptr, &device), EINVAL);
    EXPECT_MINUS_ONE(mrc_ctl_query_device_ex(pair->a.port.context.get(), context, &device, nullptr),
                     EINVAL);
    EXPECT_NULL(mrc_ctl_create_ev_event_cq(nullptr, 1, nullptr, nullptr, 0), EINVAL);
    EXPECT_FAILURE(mrc_ctl_poll_ev_event(nullptr, 1, &event), -EINVAL, EINVAL);
    EXPECT_FAILURE(mrc_ctl_poll_ev_event(cq, 1, nullptr), -EINVAL, EINVAL);
    EXPECT_FAILURE(mrc_ctl_poll_ev_event(pair->a.send_cq, 1, &event), -EINVAL, EINVAL);
    EXPECT_MINUS_ONE(mrc_poll_cq(cq, 1, &wc), EINVAL);
    EXPECT_MINUS_ONE(
        control.format({.ev_fmt_op = {.fmt_field_count = 1}}, MRC_CTL_EV_FMT_PROFILE_OP), EINVAL);
    EXPECT_MINUS_ONE(control.profile({.ev_op = {.entry_count = -1}}, MRC_CTL_EV_PROFILE_EV_OP),
                     EINVAL);
    EXPECT_MINUS_ONE(
        control.profile({}, MRC_CTL_EV_PROFILE_EV_OP | MRC_CTL_EV_PROFILE_EV_FIELDS_OP), EINVAL);
    EXPECT_MINUS_ONE(control.profile({mrc_ctl_profile_state(3)}, kState), EINVAL);
    EXPECT_MINUS_ONE(control.profile({}, MRC_CTL_EV_PROFILE_MODE), EINVAL);
}

TEST_F(Controller, disables_and_enables_a_port) {
    mrc_ctl_port_attr attr{MRC_CTL_PORT_ADMIN_DISABLED};
    for (const uint8_t absent : {0, 2, 200}) {
        EXPECT_MINUS_ONE(mrc_ctl_modify_port(control.context, absent, &attr, 1), EINVAL);
        EXPECT_MINUS_ONE(mrc_ctl_query_port(control.context, absent, &attr, 1), EINVAL);
    }
    for (const auto state : {MRC_CTL_PORT_ADMIN_DISABLED, MRC_CTL_PORT_ADMIN_ENABLED}) {
        attr.port_admin_state = state;
        ASSERT_EQ(mrc_ctl_modify_port(control.context, 1, &attr, MRC_CTL_PORT_ADMIN_STATE), 0);
        mrc_ctl_port_attr queried{mrc_ctl_port_admin_state(!state)};
        ASSERT_EQ(mrc_ctl_query_port(control.context, 1, &queried, MRC_CTL_PORT_ADMIN_STATE), 0);
        EXPECT_EQ(queried.port_admin_state, state);
        EXPECT_EQ(pair->a.port.attributes().state, state ? IBV_PORT_ACTIVE : IBV_PORT_DOWN);

        const ibv_event_type type = state ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR;
        EXPECT_EQ(take_async_event(pair->a, type).element.port_num, 1);
        await_event(pair->a.port, type);
    }
    pair->connect();
    pair->expect_transfer();
}

TEST_F(Controller, a_format_moves_step_by_step_and_reads_back) {
    constexpr int kMode = MRC_CTL_EV_FMT_PROFILE_MODE;
    constexpr int kOperation = MRC_CTL_EV_FMT_PROFILE_OP;
    constexpr int kVendor = MRC_CTL_EV_FMT_VENDOR_CFG;
    std::vector<mrc_ctl_ev_fmt_field> fields(40, {16});
    fields[0].width = fields[7].width = 32;
    mrc_ctl_ev_fmt_profile_attr attr{kOnline,
                                     kOffline,
                                     MRC_CTL_EV_FMT_MODE_STEV,
                                     {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, fields.data(), 12},
                                     {5}};
    EXPECT_MINUS_ONE(control.format(attr, kState | kMode), EINVAL);
    attr.profile_state = kOffline;
    EXPECT_MINUS_ONE(control.format(attr, kState | kMode | MRC_CTL_EV_FMT_PROFILE_CUR_STATE),
                     EINVAL);
    EXPECT_MINUS_ONE(control.format(attr, kState | kMode | kOperation), E2BIG);
    EXPECT_MINUS_ONE(mrc_ctl_modify_ev_fmt_profile(control.context, 0, &attr, kState), EINVAL);
    attr.ev_fmt_mode = MRC_CTL_EV_FMT_MODE_SRV6;
    attr.ev_fmt_op.fmt_field_count = 40;
    EXPECT_MINUS_ONE(control.format(attr, kState | kMode | kOperation), E2BIG);
    attr.ev_fmt_op.fmt_field_count = 12;
    ASSERT_EQ(control.format(attr, kState | kMode | kOperation | kVendor), 0);
    ASSERT_EQ(control.format({kOnline}, kState), 0);
    EXPECT_EQ(Client().format("mrc_a", kFormat).widths->at(7), 32);

    // From another context, as the state is the driver's.
    const Node other("mrc_a");
    const auto query = [&](int mask) {
        return mrc_ctl_query_ev_fmt_profile(other.context.get(), kFormat, &attr, mask);
    };
    EXPECT_MINUS_ONE(query(kOperation), EINVAL);
    fields.assign(40, {});
    attr = {.ev_fmt_op = {MRC_CTL_EV_FMT_OP_QUERY_FIELDS, nullptr, 0}};
    EXPECT_MINUS_ONE(query(kOperation), E2BIG);
    EXPECT_EQ(attr.ev_fmt_op.fmt_field_count, 12);
    attr.ev_fmt_op = {MRC_CTL_EV_FMT_OP_QUERY_FIELDS, fields.data(), 40};
    ASSERT_EQ(query(kState | kMode | kOperation | kVendor), 0);
    EXPECT_EQ(std::tuple(attr.profile_state, attr.cur_profile_state, attr.ev_fmt_mode,
                         attr.vendor_cfg[0]),
              std::tuple(kOnline, kOnline, MRC_CTL_EV_FMT_MODE_SRV6, 5));
    EXPECT_EQ(std::tuple(attr.ev_fmt_op.fmt_field_count, fields[7].width, fields[11].width),
              std::tuple(12, 32, 16));
}

TEST_F(Controller, an_explicit_profile_is_filled_one_call_at_a_time_and_used) {
    constexpr int kCount = 64;
    control.begin_explicit(kCount);
    // It uses every EV in turn. The API knows no policies, and must leave this one alone.
    constexpr auto kPolicy = mrc::control::PathPolicy::skip;
    mrc::control::EvProfile walking{.policy = kPolicy};
    walking.id = kProfile;
    Client().set_ev_profile("mrc_a", walking);
    EXPECT_EQ(control.slots(kCount).back().state, MRC_CTL_EV_UNKNOWN);
    EXPECT_MINUS_ONE(control.profile({kOnline}, kState), EINVAL);
    for (uint32_t index = 0; index < kCount; index++) {
        ASSERT_EQ(control.operate(MRC_CTL_EV_OP_REPLACE_EV,
                                  {{MRC_CTL_EV_UNPOPULATED, ev_of(index << 16 | index)}}),
                  0);
    }
    ASSERT_EQ(control.profile({kOnline}, kState), 0);
    connect_a(MRC_QP_EV_PROFILE_ID);
    EXPECT_EQ(pair->a.query().attr.profile.ev_profile_id, kProfile);

    for (uint32_t index = 13; index <= 42; index++) {
        ASSERT_EQ(control.set_state(index << 16 | index, MRC_CTL_EV_DENIED), 0);
    }
    pair->expect_transfer();
    const Entries slots = control.slots(kCount + 1);
    ASSERT_EQ(slots.size(), kCount);
    for (const mrc::control::Path& path : Client().paths("mrc_a", pair->a.qpn())) {
        const bool denied = path.slot >= 13 && path.slot <= 42;
        EXPECT_EQ(value_of(slots[path.slot].ev), path.slot << 16 | path.slot);
        EXPECT_EQ(slots[path.slot].state, denied ? MRC_CTL_EV_DENIED : MRC_CTL_EV_GOOD);
        EXPECT_EQ(path.packets == 0, denied) << path.slot;
    }
    EXPECT_MINUS_ONE(control.profile({kOffline}, kState), EBUSY);
    EXPECT_MINUS_ONE(control.format({kOffline}, kState), EBUSY);
    EXPECT_MINUS_ONE(control.profile({.ev_count = 8}, MRC_CTL_EV_PROFILE_COUNT), EINVAL);
    EXPECT_EQ(control.profile({.ev_min_active = 2}, MRC_CTL_EV_PROFILE_MIN_ACTIVE), 0);
    EXPECT_EQ(Client().ev_profile("mrc_a", kProfile).policy, kPolicy);
}

TEST_F(Controller, the_largest_profile_is_filled_and_read_in_one_call_each) {
    std::vector<uint32_t> values(device().ev.ev_max_count_profile);
    std::iota(values.begin(), values.end(), 0);
    control.install_explicit(values);
    const Entries slots = control.slots(static_cast<int>(values.size()));
    EXPECT_TRUE(
        std::equal(slots.begin(), slots.end(), values.begin(), values.end(),
                   [](const auto& slot, uint32_t value) { return value_of(slot.ev) == value; }));
}

TEST_F(Controller, an_operation_stops_at_its_first_failure) {
    control.install_explicit({1, 2, 2, 2, 3});
    const auto denied = [&] {
        return std::ranges::count(control.slots(5), MRC_CTL_EV_DENIED, &mrc_ctl_ev_op_entry::state);
    };
    const auto deny = [](uint32_t value) {
        return mrc_ctl_ev_op_entry{.ev = ev_of(value), .state = MRC_CTL_EV_DENIED};
    };
    EXPECT_MINUS_ONE(control.operate(MRC_CTL_EV_OP_MODIFY_EV_STATE, {deny(1), deny(9), deny(3)}),
                     ENOENT);
    EXPECT_EQ(denied(), 1);
    EXPECT_MINUS_ONE(control.operate(MRC_CTL_EV_OP_MODIFY_EV_STATE,
                                     {deny(2), {ev_of(3), {}, MRC_CTL_EV_ASSUMED_BAD}, deny(3)}),
                     EINVAL);
    EXPECT_EQ(denied(), 2);
    EXPECT_MINUS_ONE(control.set_state(2, MRC_CTL_EV_DENIED, 2), EINVAL);
    ASSERT_EQ(control.set_state(2, MRC_CTL_EV_DENIED, MRC_CTL_EV_OP_F_ALL_COPIES), 0);
    EXPECT_EQ(denied(), 4);
    ASSERT_EQ(control.operate(
                  MRC_CTL_EV_OP_REPLACE_EV,
                  {{.ev = ev_of(2), .ev_new = ev_of(7), .flags = MRC_CTL_EV_OP_F_ALL_COPIES}}),
              0);
    EXPECT_EQ(denied(), 1);

    Entries asked{{ev_of(1)}, {ev_of(7)}, {ev_of(2)}};
    mrc_ctl_ev_profile_attr attr{.ev_op = {MRC_CTL_EV_OP_QUERY_EV_STATE, asked.data(), 3}};
    const auto query = [&] {
        return mrc_ctl_query_ev_profile(control.context, kProfile, &attr, MRC_CTL_EV_PROFILE_EV_OP);
    };
    EXPECT_MINUS_ONE(query(), ENOENT);
    EXPECT_EQ(asked[0].state, MRC_CTL_EV_DENIED);
    EXPECT_EQ(asked[1].state, MRC_CTL_EV_GOOD);
    attr.ev_op.op = MRC_CTL_EV_OP_QUERY_EV_ARRAY;
    EXPECT_MINUS_ONE(query(), E2BIG);
    EXPECT_EQ(attr.ev_op.entry_count, 5);
    attr.ev_op = {MRC_CTL_EV_OP_REPLACE_EV, asked.data(), 1};
    EXPECT_MINUS_ONE(query(), EINVAL);
}

TEST_F(Controller, a_generated_profile_reads_back_and_a_hint_divides_it) {
    constexpr uint32_t kCount = 4096;
    constexpr int kFields = MRC_CTL_EV_PROFILE_EV_FIELDS_OP;
    constexpr int kLimits = MRC_CTL_EV_PROFILE_MIN_ACTIVE | MRC_CTL_EV_PROFILE_EVENT_MASK;
    control.install_format(MRC_CTL_EV_FMT_MODE_STEV, {{8}, {4}, {4}});
    mrc_ctl_ev_field fields[3] = {{8, 0, 10, 179, 0xff}, {4, 0, 0, 15, 0xf}, {4, 8, 0, 7, 0x7}};
    mrc_ctl_ev_profile_attr attr{kOffline, kInit,      MRC_CTL_EV_MODE_GEN,   kFormat,
                                 kCount,   kCount / 4, MRC_CTL_EV_ASSUMED_BAD};
    attr.ev_fields_op = {MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, fields, 3};
    ASSERT_EQ(control.profile(attr, kState | kShape | kLimits | kFields), 0);
    ASSERT_EQ(control.profile({kOnline}, kState), 0);

    mrc_ctl_ev_field queried[10]{};
    attr = {.ev_fields_op = {MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS, queried, 10}};
    ASSERT_EQ(mrc_ctl_query_ev_profile(control.context, kProfile, &attr,
                                       kState | kShape | kLimits | kFields),
              0);
    EXPECT_EQ(std::tuple(attr.profile_state, attr.ev_mode, attr.ev_fmt_profile_id, attr.ev_count,
                         attr.ev_min_active, attr.ev_event_mask, attr.ev_fields_op.field_count),
              std::tuple(kOnline, MRC_CTL_EV_MODE_GEN, kFormat, kCount, kCount / 4,
                         MRC_CTL_EV_ASSUMED_BAD, 3));
    EXPECT_EQ(std::memcmp(queried, fields, sizeof(fields)), 0);

    const Entries slots = control.slots(kCount);
    EXPECT_EQ(std::ranges::count_if(slots,
                                    [](const mrc_ctl_ev_op_entry& slot) {
                                        return slot.ev.val[0] >= 10 && slot.ev.val[0] <= 179 &&
                                               (slot.ev.val[1] & 8);
                                    }),
              kCount);

    mrc_qp_hint_init_attr hint{{.num_qps_per_peer = 16}};
    connect_a(MRC_QP_EV_PROFILE_ID | MRC_QP_HINT, mrc_create_qp_hint(control.context, &hint));
    EXPECT_EQ(driver_view(pair->a).ev_count, kCount / 16);
    pair->expect_transfer();
    pair->a.modify(step_to(IBV_QPS_RESET));
    pair->b.modify(step_to(IBV_QPS_RESET));
    connect_a(MRC_QP_EV_PROFILE_ID);
    EXPECT_EQ(driver_view(pair->a).ev_count, kCount);
}

TEST_F(Controller, a_cc_profile_reads_back_and_sets_the_window) {
    mrc_ctl_cc_nscc_cfg config = {1,    32768, 50000, 200000, 614.4F, 20480.0F, 0.25F,
                                  0.8F, 0.5F,  50000, 2,      900000, 150000};
    mrc_ctl_cc_profile_attr attr{kOffline, kInit, "uet-1.0-dcqcn", &config};
    EXPECT_MINUS_ONE(control.cc(attr, kState | kAlgorithm), EINVAL);
    attr.algorithm = device().cc.algorithms[0];
    EXPECT_MINUS_ONE(control.cc({kOffline, kInit, attr.algorithm}, kState | kAlgorithm | kConfig),
                     EINVAL);
    for (const float gamma : {-0.5F, 1.5F, NAN, INFINITY}) {
        mrc_ctl_cc_nscc_cfg bad = config;
        bad.gamma = gamma;
        EXPECT_MINUS_ONE(
            control.cc({kOffline, kInit, attr.algorithm, &bad}, kState | kAlgorithm | kConfig),
            EINVAL);
    }
    ASSERT_EQ(control.cc(attr, kState | kAlgorithm | kConfig), 0);
    ASSERT_EQ(control.cc({kOnline}, kState), 0);
    connect_a(MRC_QP_CC_PROFILE_ID);
    EXPECT_EQ(driver_view(pair->a).window, config.max_cwnd);
    pair->expect_transfer();
    EXPECT_MINUS_ONE(control.cc({kOffline}, kState), EBUSY);

    config.target_delay = 250000;
    config.disable_qa = 0x80;
    ASSERT_EQ(control.cc(attr, kConfig), 0);
    config.disable_qa = 1;
    EXPECT_EQ(
        Client().cc_profile("mrc_a", kProfile).parameters.at(MRC_A_CC_PROFILE_TARGET_DELAY_NS),
        250000U);
    mrc_ctl_cc_nscc_cfg ours{};
    for (const void* storage : {static_cast<void*>(&ours), static_cast<void*>(nullptr)}) {
        attr = {.cc_config = storage};
        ASSERT_EQ(mrc_ctl_query_cc_profile(control.context, kProfile, &attr, kAlgorithm | kConfig),
                  0);
        EXPECT_STREQ(attr.algorithm, "uet-1.0-nscc");
        const auto members = [](const mrc_ctl_cc_nscc_cfg& each) {
            const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = each;
            return std::tuple(a, b, c, d, e, f, g, h, i, j, k, l, m);
        };
        EXPECT_EQ(members(*static_cast<const mrc_ctl_cc_nscc_cfg*>(attr.cc_config)),
                  members(config));
    }
    EXPECT_EQ(ours.max_cwnd, config.max_cwnd);
}

TEST_F(Controller, the_built_in_cc_profile_is_measured_and_can_be_copied) {
    mrc_ctl_cc_nscc_cfg config{};
    mrc_ctl_cc_profile_attr attr{.cc_config = &config};
    ASSERT_EQ(mrc_ctl_query_cc_profile(control.context, 0, &attr, kAlgorithm | kConfig), 0);
    EXPECT_STREQ(attr.algorithm, "soft-mrc-measured");
    EXPECT_EQ(config.gamma, 0.8F);
    EXPECT_EQ(config.qa_gate, 3);

    ASSERT_EQ(control.cc({kOffline, kInit, attr.algorithm, &config}, kState | kAlgorithm | kConfig),
              0);
    EXPECT_EQ(Client().cc_profile("mrc_a", kProfile).algorithm,
              mrc::control::CcAlgorithm::measured);
}

TEST_F(Controller, a_null_algorithm_turns_congestion_control_off) {
    ASSERT_EQ(control.cc({kOffline}, kState | kAlgorithm | kConfig), 0);
    ASSERT_EQ(control.cc({kOnline}, kState), 0);
    mrc_ctl_cc_profile_attr attr{.algorithm = ""};
    ASSERT_EQ(mrc_ctl_query_cc_profile(control.context, kProfile, &attr, kAlgorithm | kConfig), 0);
    EXPECT_EQ(attr.algorithm, nullptr);
    EXPECT_EQ(Client().cc_profile("mrc_a", kProfile).algorithm, mrc::control::CcAlgorithm::none);
    connect_a(MRC_QP_CC_PROFILE_ID);
    pair->expect_transfer();
}

TEST_F(Controller, ev_events_share_a_channel_with_completions) {
    control.install_explicit({1, 2});
    int tag = 0;
    mrc_cq* cq = mrc_ctl_create_ev_event_cq(control.context, 8, &tag, pair->a.channel, 0);
    mrc_cq* on_b =
        mrc_ctl_create_ev_event_cq(pair->b.context.get(), 8, nullptr, pair->b.channel, 0);
    for (mrc_cq* each : {cq, on_b, pair->a.send_cq}) {
        ASSERT_EQ(mrc_req_notify_cq(each, 0), 0);
    }
    control.raise_event(2);
    control.raise_event(1);
    mrc_ctl_ev_event event = await_ev_event(cq);
    EXPECT_EQ(std::tuple(event.profile_id, value_of(event.ev), event.ev.port, event.drop_count,
                         event.state),
              std::tuple(kProfile, 2U, 1, 0U, MRC_CTL_EV_GOOD));
    EXPECT_EQ(value_of(await_ev_event(cq).ev), 1U);
    pair->connect();
    pair->expect_transfer();

    std::map<mrc_cq*, void*> woken;
    while (is_readable(channel_fd(pair->a))) {
        std::pair<mrc_cq*, void*> taken;
        ASSERT_EQ(mrc_get_cq_event(pair->a.channel, &taken.first, &taken.second), 0);
        EXPECT_TRUE(woken.insert(taken).second);
        mrc_ack_cq_events(taken.first, 1);
    }
    EXPECT_EQ(woken, (std::map<mrc_cq*, void*>{{cq, &tag}, {pair->a.send_cq, &pair->a.send_cq}}));
    EXPECT_FALSE(is_readable(channel_fd(pair->b)));
    EXPECT_EQ(mrc_ctl_poll_ev_event(on_b, 1, &event), 0);

    // An event that nobody took goes with its CQ.
    ASSERT_EQ(mrc_req_notify_cq(cq, 0), 0);
    control.raise_event(1);
    await("the channel to be readable", [&] { return is_readable(channel_fd(pair->a)); });
    EXPECT_EQ(mrc_destroy_cq(cq), 0);
    EXPECT_FALSE(is_readable(channel_fd(pair->a)));
}

TEST_F(Controller, every_ev_event_is_delivered_or_counted) {
    constexpr uint32_t kRaised = 40;
    control.install_explicit({1, 2});
    mrc_cq* cq = mrc_ctl_create_ev_event_cq(control.context, 4, nullptr, nullptr, 0);
    for (uint32_t count = 0; count < kRaised; count++) {
        control.raise_event(1);
    }
    // Drops show in the next event that fits, so raise more until the newest has come.
    uint32_t raised = kRaised;
    uint32_t delivered = 0;
    uint32_t dropped = 0;
    await("the counts to add up", [&] {
        for (mrc_ctl_ev_event event{}; mrc_ctl_poll_ev_event(cq, 1, &event) == 1; delivered++) {
            dropped += event.drop_count;
        }
        if (delivered + dropped == raised) {
            return true;
        }
        control.raise_event(2);
        raised++;
        std::this_thread::sleep_for(20ms);
        return false;
    });
    EXPECT_GT(dropped, 0U);
}

TEST_F(Controller, an_ev_event_cq_is_refused_in_another_namespace) {
    Child child([](const Line&) {
        const Node node("mrc_a");
        ASSERT_EQ(unshare(CLONE_NEWNET), 0);
        EXPECT_NULL(mrc_ctl_create_ev_event_cq(node.context.get(), 1, nullptr, nullptr, 0), ENODEV);
    });
    EXPECT_TRUE(child.succeeded());
}

TEST_F(Controller, ev_events_outlast_a_lack_of_descriptors) {
    control.install_explicit({1, 2});
    mrc_cq* cq = mrc_ctl_create_ev_event_cq(control.context, 4, nullptr, nullptr, 0);
    Client client;
    const auto ev = client.evs("mrc_a", kProfile).at(0).ev;
    const mrc::control::EvChange changes[] = {{.ev = ev, .status = mrc::control::EvStatus::denied},
                                              {.ev = ev}};
    rlimit before{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    // No descriptor is free below this, and poll() takes no more than the limit.
    const rlimit exhausted{3, before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &exhausted), 0);
    EXPECT_MINUS_ONE(control.set_state(1, MRC_CTL_EV_DENIED), EMFILE);
    EXPECT_NO_THROW({
        client.change_evs("mrc_a", kProfile, changes);
        EXPECT_EQ(value_of(await_ev_event(cq).ev), 1U);
    });
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    control.raise_event(2);
    EXPECT_EQ(value_of(await_ev_event(cq).ev), 2U);
}

TEST_F(Controller, an_older_program_gets_the_shorter_ev_event) {
    control.install_explicit({1, 2});
    const Node older("mrc_a", {.versions = {.mrc_api_version_used = MRC_API_VER(1, 0, 0)}});
    mrc_cq* cq = mrc_ctl_create_ev_event_cq(older.context.get(), 4, nullptr, older.channel, 0);
    for (const uint32_t value : {1, 2}) {
        ASSERT_EQ(mrc_req_notify_cq(cq, 0), 0);
        control.raise_event(value);
        ASSERT_EQ(mrc_get_cq_event(older.channel, &cq, nullptr), 0);
    }
    struct {
        uint64_t profile_id;
        mrc_ctl_ev ev;
        uint32_t drop_count;
    } events[3]{};
    events[2].profile_id = 99;
    ASSERT_EQ(mrc_ctl_poll_ev_event(cq, 2, reinterpret_cast<mrc_ctl_ev_event*>(events)), 2);
    EXPECT_EQ(std::tuple(events[1].profile_id, value_of(events[1].ev), events[2].profile_id),
              std::tuple(kProfile, 2U, 99U));
}

TEST_F(Controller, endpoint_operations_need_no_process_at_the_other_end) {
    std::vector<mrc_ctl_ep_req> requests;
    for (uint16_t id = 0; id < MRC_MAX_ENDPOINT_REQUESTS + 6; id++) {
        requests.push_back(probe(*pair, 3 * id));
    }
    std::vector<mrc_ctl_ep_rsp> responses(requests.size());
    int answered = -1;
    const auto send = [&](mrc_ctl_ep_op_type type, size_t count, uint32_t timeout_ns = UINT32_MAX,
                          uint8_t dscp = 0) {
        return mrc_ctl_ep_batch_send_wait(control.context, dscp, type, requests.data(),
                                          static_cast<int>(count), timeout_ns, responses.data(),
                                          &answered);
    };
    ASSERT_EQ(send(MRC_CTL_EP_OP_EV_PROBE, requests.size()), 0);
    std::set<uint16_t> ids;
    for (const mrc_ctl_ep_rsp& response : responses) {
        if (response.port == 1 && response.rtt > 0 && response.req_id % 3 == 0) {
            ids.insert(response.req_id);
        }
    }
    EXPECT_EQ(ids.size(), requests.size());
    EXPECT_EQ(pair->received["rx_endpoint_requests"], requests.size());

    pair->connect();
    for (const uint32_t reachable : {0x0, 0x2}) {
        requests[0].op.port_status_update.port_status = reachable;
        ASSERT_EQ(send(MRC_CTL_EP_OP_PORT_STATUS_UPDATE, 1), 0);
        EXPECT_EQ(driver_view(pair->b).peer_ports, reachable);
    }

    requests[0].dgid.raw[15] = 0x77;
    EXPECT_MINUS_ONE(send(MRC_CTL_EP_OP_EV_PROBE, 2, 500'000'000), ETIMEDOUT);
    EXPECT_EQ(std::tuple(answered, responses[0].req_id), std::tuple(1, 3));

    EXPECT_MINUS_ONE(send(MRC_CTL_EP_OP_EV_PROBE, 0), EINVAL);
    EXPECT_MINUS_ONE(send(MRC_CTL_EP_OP_EV_PROBE, 1, 1, 64), EINVAL);
    EXPECT_MINUS_ONE(send(mrc_ctl_ep_op_type(2), 1), ENOTSUP);
    requests[0] = requests[1];
    EXPECT_MINUS_ONE(send(MRC_CTL_EP_OP_EV_PROBE, 2), EINVAL);
    EXPECT_EQ(answered, 0);
}

TEST(TwoPorts, are_listed_and_a_qp_may_choose_one_as_late_as_rtr) {
    run(R"(for name in plane1 plane2; do
               echo "link add $name mtu 4400 type dummy"
               echo "link set $name addrgenmode none"
               echo "address add fd00:d::1/64 dev $name nodad"
               echo "link set $name up"
           done | ip -batch -)");
    Client client;
    client.add_link("mrc_two", {if_nametoindex("plane1"), if_nametoindex("plane2")});
    fabric::await_gid("mrc_two", "fd00:d::1");
    const Node node("mrc_two");
    mrc_ctl_device_attr device{};
    EXPECT_EQ(mrc_ctl_query_device(node.port.context.get(), &device), 0);
    EXPECT_EQ(device.phy_port_mask, 0x6U);

    Step on_second = node.step_to_rtr(node);
    on_second.verbs.port_num = 2;
    on_second.verbs_mask |= IBV_QP_PORT;
    node.modify(step_to(IBV_QPS_INIT));
    EXPECT_ERRNO(node.try_modify(on_second.with({}, MRC_QP_MPR)), EINVAL);
    node.modify(node.step_to_rtr(node));
    EXPECT_EQ(node.query().verbs.ah_attr.port_num, 1);

    node.modify(step_to(IBV_QPS_RESET));
    node.modify(step_to(IBV_QPS_INIT));
    node.modify(on_second);
    EXPECT_EQ(node.query().verbs.ah_attr.port_num, 2);
    client.delete_link("mrc_two");
    run("printf 'link delete plane%s\\n' 1 2 | ip -batch -");
}

using DeviceChanges = OnDirectLink;

TEST_F(DeviceChanges, a_context_follows_a_rename_and_survives_a_removal) {
    Pair pair;
    pair.connect();
    mrc_context* context = pair.a.context.get();
    mrc_cq* ev_cq = mrc_ctl_create_ev_event_cq(context, 1, nullptr, nullptr, 0);
    mrc_ctl_port_attr port{};

    // Leave a QP event and a channel event unacknowledged.
    ASSERT_EQ(mrc_req_notify_cq(pair.a.recv_cq, 0), 0);
    pair.a.post_receives(1);
    ibv_sge sge{};
    ibv_send_wr write = pair.b.request(pair.a, 0, 8, sge);
    write.wr.rdma.rkey ^= 1;
    ASSERT_EQ(mrc_post_send(pair.b.qp, &write, nullptr), 0);
    mrc_async_event fault = take_async_event(pair.a, IBV_EVENT_QP_ACCESS_ERR);
    mrc_cq* woken = nullptr;
    ASSERT_EQ(mrc_get_cq_event(pair.a.channel, &woken, nullptr), 0);

    run("rdma dev set mrc_a name mrc_renamed");
    EXPECT_EQ(mrc_ctl_query_port(context, 1, &port, MRC_CTL_PORT_ADMIN_STATE), 0);

    run("rdma link delete mrc_renamed; rdma link add mrc_a type mrc netdev a0");
    fabric::await_gid("mrc_a", "fd00:a::2");
    take_async_event(pair.a, IBV_EVENT_DEVICE_FATAL);
    ibv_wc wc{};
    ibv_recv_wr receive{};
    mrc_ctl_ev_event event{};
    EXPECT_MINUS_ONE(mrc_ctl_query_port(context, 1, &port, MRC_CTL_PORT_ADMIN_STATE), EIO);
    EXPECT_MINUS_ONE(mrc_poll_cq(pair.a.send_cq, 1, &wc), EIO);
    EXPECT_MINUS_ONE(mrc_post_recv(pair.a.qp, &receive, nullptr), EIO);
    EXPECT_ERRNO(pair.a.try_modify(step_to(IBV_QPS_ERR)), EIO);
    await("the EV event CQ to end",
          [&] { return mrc_ctl_poll_ev_event(ev_cq, 1, &event) == -EIO; });
    expect_to_wait_for([&] { return mrc_destroy_qp(pair.a.qp); },
                       [&] { mrc_ack_async_event(&fault); });
    expect_to_wait_for([&] { return mrc_destroy_cq(woken); }, [&] { mrc_ack_cq_events(woken, 1); });
    EXPECT_EQ(mrc_destroy_cq(pair.a.send_cq), 0);
    EXPECT_EQ(mrc_destroy_context(pair.a.context.release()), 0);
}

}  // namespace
}  // namespace selftest
