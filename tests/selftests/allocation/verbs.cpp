// SPDX-License-Identifier: BSD-2-Clause
//
// Each allocation of each verb fails in turn. The driver checks its own counts when the device
// goes, and kmemleak checks the rest when the guest ends.

#include "allocation/injection.h"
#include "core/completion_queue.h"
#include "core/error.h"
#include "core/queue_pair.h"
#include "support/memory.h"

namespace selftest {
namespace {

class Verbs : public OnDirectLink {
    void TearDown() override {
        await_no_objects("mrc_a");
        EXPECT_EQ(pinned_kib(), 0);
        expect_transfer();
        fabric::remove();
    }
};

template <typename Handle>
void fail_each_in_creating(const char* name,
                           const std::function<typename Handle::pointer()>& make) {
    Handle made;
    fail_each_allocation({name,
                          [&] {
                              made.reset(make());
                              return refusal(made.get());
                          },
                          [&] { made.reset(); }, [] { return std::to_string(pinned_kib()); },
                          std::is_same_v<Handle, Context>});
}

TEST_F(Verbs, that_create_leave_nothing) {
    const Port port("mrc_a");
    ibv_context* context = port.context.get();
    std::vector<uint8_t> memory(64 * kKiB, 1);
    // Large enough for an arena of its own.
    const auto create_cq = [&] { return ibv_create_cq(context, 1024, nullptr, nullptr, 0); };

    fail_each_in_creating<Context>("open", [&] { return ibv_open_device(context->device); });
    fail_each_in_creating<Pd>("PD", [&] { return ibv_alloc_pd(context); });
    fail_each_in_creating<Mr>("MR", [&] {
        return ibv_reg_mr(port.pd.get(), memory.data(), memory.size(), Buffer::kWritable);
    });
    fail_each_in_creating<Channel>("channel", [&] { return ibv_create_comp_channel(context); });
    fail_each_in_creating<Cq>("CQ", create_cq);

    const Cq cq(create_cq());
    fail_each_in_creating<Qp>("QP", [&] {
        ibv_qp_init_attr attr{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {.max_send_wr = 256, .max_recv_wr = 1024, .max_send_sge = 1},
                              .qp_type = IBV_QPT_RC};
        return ibv_create_qp(port.pd.get(), &attr);
    });
}

TEST_F(Verbs, that_modify_do_all_or_nothing) {
    Connection connection({.connected = false});
    const Side& a = connection.a;
    const Transition steps[] = {to_init(),
                                to_rtr(a.port, connection.b.endpoint.address()),
                                to_rts(),
                                to_state(IBV_QPS_SQD),
                                to_state(IBV_QPS_ERR),
                                to_state(IBV_QPS_RESET)};
    for (const Transition& step : steps) {
        const auto return_to_start = [&] {
            a.endpoint.modify(to_state(IBV_QPS_RESET));
            std::for_each(steps, &step, [&](const Transition& one) { a.endpoint.modify(one); });
        };
        return_to_start();
        fail_each_allocation({"modify", [&] { return a.endpoint.try_modify(step); },
                              return_to_start, [&] { return std::to_string(a.state()); }});
    }
}

TEST_F(Verbs, that_query_work_again) {
    const Connection connection;
    const Side& a = connection.a;
    ibv_context* context = a.port.context.get();
    ibv_device_attr device{};
    ibv_port_attr port{};
    ibv_gid_entry gid{};
    fail_each_allocation({"query device", [&] { return ibv_query_device(context, &device); }});
    fail_each_allocation({"query port", [&] { return ibv_query_port(context, 1, &port); }});
    fail_each_allocation({"query GID", [&] { return ibv_query_gid_ex(context, 1, 0, &gid, 0); }});
    fail_each_allocation({"query QP", [&] { return mrc::errno_of([&] { a.state(); }); }});
}

TEST_F(Verbs, that_destroy_can_be_repeated) {
    const Port port("mrc_a");
    mrc::Device device(port.context->cmd_fd);
    std::optional<mrc::CompletionQueue> cq;
    std::optional<mrc::QueuePair> qp;
    const auto renew = [&] {
        qp.reset();
        cq.reset();
        cq.emplace(device, mrc::CqOptions{.entries = 16});
        qp.emplace(device, mrc::QpOptions{IBV_QPT_RC, port.pd->handle, cq->handle(), cq->handle()});
    };
    renew();
    fail_each_allocation(
        {"destroy QP", [&] { return mrc::errno_of([&] { qp->destroy(); }); }, renew});

    const auto renew_cq = [&] {
        renew();
        qp.reset();
    };
    renew_cq();
    fail_each_allocation(
        {"destroy CQ", [&] { return mrc::errno_of([&] { cq->destroy(); }); }, renew_cq});

    Pd pd(ibv_alloc_pd(port.context.get()));
    fail_each_allocation({"free PD", [&] { return ibv_dealloc_pd(pd.get()) ?: !pd.release(); },
                          [&] { pd.reset(ibv_alloc_pd(port.context.get())); }});

    const auto new_region = [&] { return ibv_reg_mr(pd.get(), &device, 1, 0); };
    Mr mr(new_region());
    fail_each_allocation({"deregister", [&] { return ibv_dereg_mr(mr.get()) ?: !mr.release(); },
                          [&] { mr.reset(new_region()); }});
}

// These are made with softirqs off, and most of them in no process.
TEST_F(Verbs, writes_arrive_while_a_tenth_of_atomic_allocations_fail) {
    Connection connection;
    prepare_injection();
    set_injection("failslab/ignore-gfp-wait", "Y");
    set_injection("failslab/times", "-1");
    set_injection("failslab/probability", "10");
    EXPECT_NO_THROW(connection.stream(32, 64 * kKiB));
    set_injection("failslab/probability", "0");

    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.a.counters["tx_no_memory"], 1U);
}

}  // namespace
}  // namespace selftest
