// SPDX-License-Identifier: BSD-2-Clause
//
// Creating QPs, their transitions and attributes, and the call sequences of known programs.

#include <dlfcn.h>
#include <mrc_soft.h>

#include <filesystem>
#include <fstream>

#include "guest/pair.h"

namespace selftest {
namespace {

using Qps = OnDirectLink;
using Clients = OnDirectLink;

constexpr int kRcRetries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
constexpr int kProfiles = MRC_QP_HINT | MRC_QP_EV_PROFILE_ID | MRC_QP_CC_PROFILE_ID;
constexpr int kResponder = MRC_QP_MPR_DEST | MRC_QP_MAX_WIMM_DEST | MRC_QP_CAP;
constexpr int kRequester = MRC_QP_MPR | MRC_QP_MAX_WIMM | MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT;

Step adding(Step step, int verbs_mask) {
    step.verbs_mask |= verbs_mask;
    return step;
}

mrc_qp_attr with_vendor_flags(uint32_t flags) {
    const mrc_soft_qp_cfg cfg{.tag = MRC_SOFT_TAG, .flags = flags};
    mrc_qp_attr attr{};
    std::memcpy(attr.vendor_cfg, &cfg, sizeof(cfg));
    return attr;
}

TEST_F(Qps, vendor_bytes_turn_flow_control_off) {
    const auto penalties_with = [](const Choices& choices) {
        const Pair pair;
        pair.connect(choices);
        mrc::control::Client client;
        client.set_device("mrc_b", {{MRC_A_DEVICE_WINDOW_PENALTY, 16}});
        pair.expect_transfer();
        client.set_device("mrc_b", {{MRC_A_DEVICE_WINDOW_PENALTY, 0}});
        return pair.sent["window_penalties"];
    };
    const mrc_qp_attr off = with_vendor_flags(MRC_SOFT_QP_NO_FLOW_CONTROL);
    mrc_qp_attr foreign = off;
    foreign.vendor_cfg[0] = 'x';
    EXPECT_GT(penalties_with({.attr = foreign, .rtr_mask = MRC_QP_VENDOR_CFG}), 0U);
    EXPECT_EQ(penalties_with({.attr = off, .init_mask = MRC_QP_VENDOR_CFG}), 0U);
    EXPECT_EQ(penalties_with({.attr = off,
                              .rtr_mask = MRC_QP_VENDOR_CFG | MRC_QP_CAP,
                              .rts_mask = MRC_QP_VENDOR_CFG}),
              0U);

    const Pair pair;
    const Step init = step_to(IBV_QPS_INIT);
    EXPECT_ERRNO(pair.a.try_modify(init.with(with_vendor_flags(2), MRC_QP_VENDOR_CFG)), EINVAL);
    pair.connect();
    EXPECT_ERRNO(pair.a.try_modify(step_to(IBV_QPS_RTS).with(off, MRC_QP_VENDOR_CFG)), EINVAL);
}

TEST_F(Qps, creation_checks_its_attributes) {
    Pair pair;
    const auto create = [&](const std::function<void(mrc_qp_init_attr&)>& edit) {
        mrc_qp_init_attr attr = pair.a.qp_init_attr();
        edit(attr);
        return mrc_create_qp(pair.a.context.get(), &attr);
    };
    mrc_cq* ev_cq = mrc_ctl_create_ev_event_cq(pair.a.context.get(), 1, nullptr, nullptr, 0);
    EXPECT_NULL(create([](auto& attr) { attr.pd = nullptr; }), EINVAL);
    EXPECT_NULL(create([&](auto& attr) { attr.pd = pair.b.port.pd.get(); }), EINVAL);
    EXPECT_NULL(create([](auto& attr) { attr.send_cq = nullptr; }), EINVAL);
    EXPECT_NULL(create([](auto& attr) { attr.recv_cq = nullptr; }), EINVAL);
    EXPECT_NULL(create([&](auto& attr) { attr.send_cq = ev_cq; }), EINVAL);
    EXPECT_NULL(create([](auto& attr) { attr.cap.max_send_wr = 1 << 20; }), EINVAL);
    EXPECT_NULL(create([](auto& attr) { attr.send_ops_flags = IBV_QP_EX_WITH_SEND; }), EOPNOTSUPP);
    EXPECT_NULL(create([](auto& attr) { attr.protocol_version = mrc_protocol_version(2); }),
                EINVAL);

    mrc_qp_init_attr attr = pair.a.qp_init_attr();
    attr.recv_cq = nullptr;
    attr.cap = {.max_send_wr = 100, .max_send_sge = 1};
    attr.sq_sig_all = 1;
    pair.a.qp = mrc_create_qp(pair.a.context.get(), &attr);
    EXPECT_EQ(attr.cap.max_send_wr, 128U);
    EXPECT_EQ(attr.cap.max_recv_wr, 0U);
    mrc_qp_init_attr queried{};
    ASSERT_EQ(mrc_query_qp(pair.a.qp, nullptr, 0, nullptr, 0, &queried), 0);
    EXPECT_EQ(queried.qp_context, &pair.a);
    EXPECT_EQ(queried.cap.max_send_wr, 128U);
    EXPECT_EQ(queried.sq_sig_all, 1);
    pair.connect();
    ibv_recv_wr receive{};
    EXPECT_MINUS_ONE(mrc_post_recv(pair.a.qp, &receive, nullptr), ENOMEM);
    pair.expect_transfer();
}

TEST_F(Qps, every_attribute_reads_back_until_reset) {
    const Pair pair;
    const mrc_qp_attr defaults = pair.a.query().attr;
    const mrc_qp_attr chosen{.mpr = {3, 4},
                             .wimm = {5, 6},
                             .timeout = 20,
                             .retry = {2, 25},
                             .cap = MRC_QP_CAP_DYNAMIC_MPR | MRC_QP_CAP_SVC_TIME_DEST_UNSUPPORTED,
                             .vendor_cfg = {1, 2, 3}};
    const auto members = [](const mrc_qp_attr& attr) {
        return std::vector<uint32_t>{
            attr.mpr.mpr,      attr.mpr.mpr_dest,     attr.wimm.max_wimm, attr.wimm.max_wimm_dest,
            attr.timeout,      attr.retry.linear_cnt, attr.retry.exp_cnt, attr.cap,
            attr.vendor_cfg[2]};
    };
    EXPECT_EQ(members(defaults), (std::vector<uint32_t>{32, 32, 32, 128, 16, 7, 7, 0, 0}));
    pair.connect({chosen, kProfiles | MRC_QP_VENDOR_CFG, kResponder, kRequester});
    pair.expect_transfer();
    EXPECT_EQ(members(pair.a.query().attr), members(chosen));
    EXPECT_EQ(pair.a.query().verbs.path_mtu, IBV_MTU_4096);
    EXPECT_EQ(pair.a.query().verbs.dest_qp_num, pair.b.qpn());

    pair.a.modify(Step{}.with({.timeout = 21}, MRC_QP_TIMEOUT));
    EXPECT_EQ(pair.a.query().attr.timeout, 21);
    pair.a.modify(step_to(IBV_QPS_RESET));
    pair.b.modify(step_to(IBV_QPS_RESET));
    pair.connect();
    EXPECT_EQ(members(pair.a.query().attr), members(defaults));
    pair.expect_transfer();
}

TEST_F(Qps, a_refused_change_changes_nothing) {
    const Pair pair;
    const Node& a = pair.a;
    const auto expect_refusal = [&](Step step, int error, int line = __builtin_LINE()) {
        SCOPED_TRACE("line " + std::to_string(line));
        const ibv_qp_state before = a.state();
        step.attr.vendor_cfg[0] = 1;
        step.mask |= MRC_QP_VENDOR_CFG;
        EXPECT_ERRNO(a.try_modify(step), error);
        EXPECT_EQ(a.state(), before);
        EXPECT_EQ(a.query().attr.vendor_cfg[0], 0);
        EXPECT_EQ(a.query().verbs.port_num, 1);
    };
    const Step init = step_to(IBV_QPS_INIT);
    const Step rtr = a.step_to_rtr(pair.b);
    const Step rts = step_to(IBV_QPS_RTS);

    expect_refusal(rtr, EINVAL);
    expect_refusal(step_to(IBV_QPS_UNKNOWN), EINVAL);
    expect_refusal(init.with({}, 1 << 10), EINVAL);
    expect_refusal(init.with({.timeout = 1}, MRC_QP_TIMEOUT), EINVAL);
    expect_refusal(init.with({.profile = {77, 0}}, MRC_QP_EV_PROFILE_ID), EINVAL);
    expect_refusal(init.with({.profile = {0, 77}}, MRC_QP_CC_PROFILE_ID), EINVAL);
    expect_refusal(adding(init, IBV_QP_PORT), EINVAL);
    for (const int lacking :
         {IBV_QP_QKEY, IBV_QP_ALT_PATH, IBV_QP_PATH_MIG_STATE, IBV_QP_RATE_LIMIT}) {
        expect_refusal(adding(init, lacking), EOPNOTSUPP);
    }
    a.modify(init);

    expect_refusal(step_to(IBV_QPS_RTR), EINVAL);
    expect_refusal(rts, EINVAL);
    expect_refusal(adding(rtr, IBV_QP_PATH_MTU), EINVAL);
    expect_refusal(adding(rtr, IBV_QP_PORT), EINVAL);
    expect_refusal(adding(rtr, IBV_QP_CUR_STATE), EINVAL);
    expect_refusal(rtr.with({}, MRC_QP_MPR_DEST), EINVAL);
    expect_refusal(rtr.with({.cap = 8}, MRC_QP_CAP), EINVAL);
    Step asserted = adding(rtr, IBV_QP_CUR_STATE);
    asserted.verbs.cur_qp_state = IBV_QPS_INIT;
    a.modify(asserted);

    expect_refusal(rts.with({.timeout = 25}, MRC_QP_TIMEOUT), EINVAL);
    expect_refusal(rts.with({.retry = {8, 0}}, MRC_QP_RETRY_CNT), EINVAL);
    expect_refusal(rts.with({.retry = {0, 26}}, MRC_QP_RETRY_CNT), EINVAL);
    a.modify(rts);
    expect_refusal(step_to(IBV_QPS_SQD), EOPNOTSUPP);
    expect_refusal(rts.with({.mpr = {1, 1}}, MRC_QP_MPR), EINVAL);
    connect(pair.b, a);
    pair.expect_transfer();
}

TEST_F(Qps, posting_follows_the_state) {
    const Pair pair({.cap = {.max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1}});
    ibv_sge sge{};
    ibv_send_wr write = pair.a.request(pair.b, 0, 8, sge);
    ibv_send_wr* refused = nullptr;
    ibv_recv_wr receive{};
    ibv_recv_wr* refused_receive = nullptr;
    EXPECT_ERRNO(mrc_post_send(pair.a.qp, &write, &refused), EINVAL);
    EXPECT_MINUS_ONE(mrc_post_recv(pair.a.qp, &receive, &refused_receive), EINVAL);
    EXPECT_EQ(refused_receive, &receive);

    pair.a.modify(step_to(IBV_QPS_ERR));
    EXPECT_EQ(mrc_post_send(pair.a.qp, &write, &refused), 0);
    await_wc(pair.a.send_cq, IBV_WC_WR_FLUSH_ERR);
    pair.a.modify(step_to(IBV_QPS_RESET));
    pair.connect();

    ibv_send_wr read = write;
    read.opcode = IBV_WR_RDMA_READ;
    write.next = &read;
    EXPECT_ERRNO(mrc_post_send(pair.a.qp, &write, &refused), EOPNOTSUPP);
    EXPECT_EQ(refused, &read);
    await_wc(pair.a.send_cq);

    write.next = &write;
    EXPECT_ERRNO(mrc_post_send(pair.a.qp, &write, &refused), ENOMEM);
    await_wc(pair.a.send_cq);
    await_wc(pair.a.send_cq);
    pair.expect_transfer();
}

TEST_F(Qps, immediates_over_the_limit_wait) {
    const Pair pair;
    pair.connect({.attr = {.wimm = {1, 1}}, .rtr_mask = MRC_QP_MAX_WIMM | MRC_QP_MAX_WIMM_DEST});
    pair.b.post_receives(32);
    for (uint32_t index = 0; index < 32; index++) {
        pair.a.post_write(pair.b, index * kKiB, kKiB, index);
    }
    for (uint32_t index = 0; index < 32; index++) {
        EXPECT_EQ(await_wc(pair.b.recv_cq).imm_data, index);
    }
    EXPECT_TRUE(pair.arrived(0, 32 * kKiB));
}

TEST_F(Qps, give_up_after_their_own_timeout_and_retries) {
    const Pair pair;
    connect(
        pair.a, pair.b,
        {.attr = {.timeout = 12, .retry = {2, 1}}, .rts_mask = MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT});
    pair.a.post_write(pair.b, 0, 8);
    await_wc(pair.a.send_cq, IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(pair.sent["tx_resends"], 3U);
}

TEST_F(Qps, strict_mode_keeps_to_the_official_rules) {
    setenv("LIBMRC_STRICT", "1", 1);
    const Pair pair;
    unsetenv("LIBMRC_STRICT");
    const mrc_qp_attr attr = pair.a.query().attr;
    Step with_port = adding(step_to(IBV_QPS_INIT).with(attr, kProfiles), IBV_QP_PORT);
    with_port.verbs.port_num = 1;
    EXPECT_ERRNO(pair.a.try_modify(with_port), EINVAL);
    EXPECT_ERRNO(pair.a.try_modify(step_to(IBV_QPS_INIT)), EINVAL);
    pair.connect({attr, kProfiles, kResponder, kRequester});
    EXPECT_ERRNO(pair.a.try_modify(adding(step_to(IBV_QPS_RTS), IBV_QP_TIMEOUT)), EINVAL);
    pair.expect_transfer();
}

// What a program that was ported from RC passes.
struct Habits {
    uint32_t psn = 0;
    uint8_t hop_limit = 0;
    uint8_t port_in_av = 1;
    int more_at_rtr = 0;
    int more_at_rts = 0;
    uint8_t timeout = 14;
    uint8_t retries = 7;
    Choices mrc{};
};

// Whatever the masks do not name is rubbish.
Step rubbish(ibv_qp_state state, int verbs_mask, const Habits& habits, int mask) {
    Step step;
    std::memset(static_cast<void*>(&step), 0xa5, sizeof(step));
    step.verbs.qp_state = state;
    step.verbs_mask = IBV_QP_STATE | verbs_mask;
    step.mask = mask;
    if (mask & MRC_QP_HINT) {
        step.attr.qp_hint = habits.mrc.attr.qp_hint;
    }
    if (mask & MRC_QP_TIMEOUT) {
        step.attr.timeout = habits.mrc.attr.timeout;
    }
    return step;
}

void rc_init(const Node& node, const Habits& habits) {
    Step init = rubbish(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, habits,
                        habits.mrc.init_mask);
    init.verbs.pkey_index = 0;
    init.verbs.port_num = 1;
    init.verbs.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    node.modify(init);
}

void rc_connect(const Node& node, const Node& peer, const Habits& habits) {
    constexpr int kPath = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    Step rtr = rubbish(IBV_QPS_RTR, kPath | habits.more_at_rtr, habits, 0);
    rtr.verbs.ah_attr = node.step_to_rtr(peer).verbs.ah_attr;
    rtr.verbs.ah_attr.grh.hop_limit = habits.hop_limit;
    rtr.verbs.ah_attr.port_num = habits.port_in_av;
    rtr.verbs.path_mtu = IBV_MTU_4096;
    rtr.verbs.dest_qp_num = peer.qpn();
    rtr.verbs.rq_psn = habits.psn;
    node.modify(rtr);

    Step rts = rubbish(IBV_QPS_RTS, IBV_QP_SQ_PSN | kRcRetries | habits.more_at_rts, habits,
                       habits.mrc.rts_mask);
    rts.verbs.sq_psn = habits.psn;
    rts.verbs.timeout = habits.timeout;
    rts.verbs.retry_cnt = rts.verbs.rnr_retry = habits.retries;
    node.modify(rts);
}

void rc_connect(const Pair& pair, Habits habits, const mrc_qp_hint_attr& hint) {
    for (const Node* node : {&pair.a, &pair.b}) {
        mrc_qp_hint_init_attr init{hint};
        habits.mrc.attr.qp_hint = mrc_create_qp_hint(node->context.get(), &init);
        habits.mrc.init_mask = MRC_QP_HINT;
        rc_init(*node, habits);
        rc_connect(*node, node == &pair.a ? pair.b : pair.a, habits);
    }
}

// Unsignalled writes of `length` bytes each, and a signalled immediate that has no data.
void post_chain(const Pair& pair, size_t first, size_t count, size_t length, uint32_t immediate) {
    std::vector<ibv_sge> sges(count);
    std::vector<ibv_send_wr> chain(count + 1);
    for (size_t index = 0; index < count; index++) {
        chain[index] = pair.a.request(pair.b, (first + index) * length, length, sges[index]);
        chain[index].send_flags = 0;
        chain[index].num_sge = length > 0;
        chain[index].next = &chain[index + 1];
    }
    chain.back() = {.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .send_flags = IBV_SEND_SIGNALED};
    chain.back().imm_data = immediate;
    ibv_send_wr* refused = nullptr;
    check(mrc_post_send(pair.a.qp, chain.data(), &refused), "mrc_post_send");
}

constexpr int kCollectiveAccess = Buffer::kWritable | IBV_ACCESS_REMOTE_READ |
                                  IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING;

TEST_F(Clients, official_benchmark) {
    const Pair pair({.access = Buffer::kWritable | IBV_ACCESS_RELAXED_ORDERING,
                     .cap = {.max_send_wr = 128, .max_recv_wr = 1, .max_send_sge = 1},
                     .cq_entries = 256,
                     .versions = {.mrc_api_version_used = MRC_PROTOCOL_VERSION_1}});
    const Habits habits{.psn = 0xffffe0, .timeout = 7, .retries = 14};
    rc_init(pair.a, habits);
    rc_init(pair.b, habits);
    rc_connect(pair.a, pair.b, habits);
    EXPECT_EQ(pair.a.query().verbs.timeout, 7);
    EXPECT_EQ(pair.a.query().verbs.retry_cnt, 14);
    EXPECT_EQ(pair.a.query().attr.timeout, 16);

    // Nothing keeps its first write from reaching a QP in INIT, and it spins on plain memory.
    ibv_sge sge{};
    ibv_send_wr write = pair.a.request(pair.b, 0, 8, sge);
    write.send_flags = 0;
    ASSERT_EQ(mrc_post_send(pair.a.qp, &write, nullptr), 0);
    pair.received.await_rise("rx_bad_state");
    rc_connect(pair.b, pair.a, habits);
    await("the flag", [&] { return pair.arrived(0, 8); });
    pair.expect_transfer();

    std::ranges::fill(pair.b.buffer.bytes, Buffer::kBlank);
    pair.b.post_receives(1);
    for (size_t index = 0; index < 128; index++) {
        write = pair.a.request(pair.b, index * 2 * kKiB, 2 * kKiB, sge);
        write.send_flags = index % 64 == 63 ? IBV_SEND_SIGNALED : 0;
        write.opcode = index == 127 ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
        ASSERT_EQ(mrc_post_send(pair.a.qp, &write, nullptr), 0);
    }
    await_wc(pair.b.recv_cq);
    EXPECT_TRUE(pair.arrived(0, 256 * kKiB));
    EXPECT_EQ(mrc_destroy_qp(pair.b.qp), 0);
    await_wc(pair.a.send_cq);
    EXPECT_EQ(await_wc(pair.a.send_cq).wr_id, 254 * kKiB);
}

TEST_F(Clients, verbs_shim) {
    void* library = dlopen("libmrc.so", RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    for (const std::string name :
         {"query_device", "create_context", "destroy_context", "create_cq", "destroy_cq",
          "create_qp", "destroy_qp", "create_qp_hint", "destroy_qp_hint", "poll_cq", "query_qp",
          "modify_qp", "get_qpn", "post_recv", "post_send"}) {
        EXPECT_NE(dlsym(library, ("mrc_" + name).c_str()), nullptr) << name;
    }
    dlclose(library);

    // The shim takes over these entries. That no verb is linked is checked on the host.
    Pair pair;
    for (Node* node : {&pair.a, &pair.b}) {
        verbs_context* verbs = verbs_get_ctx(node->port.context.get());
        ASSERT_TRUE(verbs && verbs->create_qp_ex);
        verbs->create_qp_ex = nullptr;
        verbs->create_cq_ex = nullptr;
        verbs->context.ops = {};
        node->context.reset(mrc_create_context(&verbs->context, nullptr));
        node->send_cq = node->recv_cq =
            mrc_create_cq(node->context.get(), 256, nullptr, nullptr, 0);
        mrc_qp_init_attr init = node->qp_init_attr();
        node->qp = mrc_create_qp(node->context.get(), &init);
    }
    rc_connect(pair,
               {.more_at_rtr = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                .more_at_rts = IBV_QP_MAX_QP_RD_ATOMIC},
               {1, 1, 0});
    pair.b.post_receives(1);
    pair.a.post_write(pair.b, 0, 64 * kKiB, 7);
    const ibv_wc wc = await_wc(pair.b.recv_cq);
    EXPECT_TRUE(pair.arrived(0, 64 * kKiB));
    EXPECT_EQ(
        std::tuple(wc.byte_len, wc.imm_data, wc.qp_num, wc.src_qp, wc.wc_flags, wc.vendor_err),
        std::tuple(64 * kKiB, 7U, pair.b.qpn(), pair.a.qpn(), IBV_WC_WITH_IMM, 0U));

    // Its hints pile up until the device is closed.
    ibv_device_attr verbs_limits{};
    mrc_device_attr limits{};
    int supported = 0;
    ASSERT_EQ(ibv_query_device(pair.a.port.context.get(), &verbs_limits), 0);
    ASSERT_EQ(mrc_query_device(pair.a.port.context.get(), &limits, &supported), 0);
    EXPECT_GT(limits.qp_attr.max_qp_hint, static_cast<uint32_t>(verbs_limits.max_qp));
    mrc_qp_hint* hint = pair.a.query().attr.qp_hint;
    EXPECT_EQ(mrc_destroy_qp(pair.a.qp), 0);
    EXPECT_EQ(mrc_destroy_cq(pair.a.send_cq), 0);
    EXPECT_EQ(mrc_destroy_qp_hint(hint), 0);
    EXPECT_EQ(ibv_dealloc_pd((pair.a.buffer.mr.reset(), pair.a.port.pd.release())), 0);
    EXPECT_EQ(mrc_destroy_context(pair.a.context.release()), 0);
}

TEST_F(Clients, nccl_plugin_finds_the_device_usable) {
    const Port port("mrc_a");
    const std::filesystem::path sysfs = "/sys/class/infiniband/mrc_a";
    EXPECT_TRUE(std::filesystem::is_directory(std::filesystem::canonical(sysfs / "device")));
    std::string type;
    std::getline(
        std::ifstream(sysfs / "ports/1/gid_attrs/types" / std::to_string(port.source.gid_index)),
        type);
    EXPECT_EQ(type, "RoCE v2");

    ibv_device_attr device{};
    ASSERT_EQ(ibv_query_device(port.context.get(), &device), 0);
    EXPECT_NE(device.sys_image_guid, 0U);
    EXPECT_GT(device.max_qp, 0);
    const ibv_port_attr link = port.attributes();
    EXPECT_EQ(link.state, IBV_PORT_ACTIVE);
    EXPECT_EQ(link.link_layer, IBV_LINK_LAYER_ETHERNET);
    EXPECT_TRUE(std::has_single_bit(link.active_speed) && std::has_single_bit(link.active_width));
    // Any other errno would have it issue RDMA Reads.
    EXPECT_NULL(ibv_reg_dmabuf_mr(port.pd.get(), 0, 0, 0, -1, 0), EOPNOTSUPP);
}

TEST_F(Clients, nccl_plugin) {
    const Pair pair({.access = kCollectiveAccess, .cap = {128, 64, 1, 1, 64}, .cq_entries = 128});
    const Cq ordinary(ibv_create_cq(pair.a.port.context.get(), 128, nullptr, nullptr, 0));
    EXPECT_NE(ordinary, nullptr);
    rc_connect(pair,
               {.hop_limit = 255,
                .port_in_av = 2,
                .timeout = 20,
                .mrc = {.attr = {.timeout = 20}, .rts_mask = MRC_QP_TIMEOUT}},
               {.num_qps_per_peer = 1, .vendor_cfg = {1, 0, 0, 0, 100}});
    EXPECT_EQ(pair.a.query().attr.timeout, 20);

    // The clear-to-send slot goes inline, and is polled.
    ibv_sge sge{};
    ibv_send_wr slot = pair.a.request(pair.b, 0, 64, sge);
    slot.send_flags = IBV_SEND_INLINE;
    ASSERT_EQ(mrc_post_send(pair.a.qp, &slot, nullptr), 0);
    await("the slot's counter",
          [&] { return std::atomic_ref(pair.b.buffer.bytes[40]).load() != Buffer::kBlank; });
    EXPECT_TRUE(pair.arrived(0, 40));

    pair.b.post_receives(2);
    post_chain(pair, 0, 8, 32 * kKiB, 0x00040000);
    post_chain(pair, 0, 1, 0, 0);
    EXPECT_EQ(await_wc(pair.b.recv_cq).imm_data, 0x00040000U);
    EXPECT_TRUE(pair.arrived(0, 256 * kKiB));
    EXPECT_EQ(await_wc(pair.b.recv_cq).byte_len, 0U);
    await_wc(pair.a.send_cq);
    await_wc(pair.a.send_cq);
    EXPECT_EQ(pair.received["rx_immediates"], 2U);
}

TEST_F(Clients, mscclpp) {
    constexpr size_t kChains = 16;
    const Pair pair({.access = kCollectiveAccess, .cap = {8192, 16, 1, 1, 0}, .cq_entries = 1024});
    rc_connect(pair,
               {.hop_limit = 255,
                .more_at_rtr = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                .more_at_rts = IBV_QP_MAX_QP_RD_ATOMIC,
                .timeout = 18},
               {1, 1, 0});
    pair.b.post_receives(kChains);
    for (uint32_t chain = 0; chain < kChains; chain++) {
        post_chain(pair, size_t{chain} * 63, 63, 256, chain);
    }
    for (size_t chain = 0; chain < kChains; chain++) {
        EXPECT_EQ(await_wc(pair.b.recv_cq).imm_data, chain);
        EXPECT_TRUE(pair.arrived(0, (chain + 1) * 63 * 256));
        await_wc(pair.a.send_cq);
    }
}

TEST_F(Clients, official_qp_walkthrough) {
    const Pair pair;
    pair.connect({.attr = {.mpr = {8, 8},
                           .wimm = {128, 128},
                           .timeout = 8,
                           .retry = {7, 25},
                           .cap = MRC_QP_CAP_DYNAMIC_MPR},
                  .init_mask = kProfiles,
                  .rtr_mask = kResponder | MRC_QP_MPR | MRC_QP_MAX_WIMM,
                  .rts_mask = kRequester});
    pair.expect_transfer();
}

}  // namespace
}  // namespace selftest
