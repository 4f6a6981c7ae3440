// SPDX-License-Identifier: BSD-2-Clause

#include "rivals/controllers.h"

namespace mrc::sim::rival {
namespace {

class EngineControl final : public Control {
public:
    EngineControl(Controllers& owner, Time now, const mrc_cc_setup& setup) : owner_(owner) {
        const mrc_env env = env_at(now);
        mrc_cc_init(&cc_, &env, &setup);
        copy_answers();
    }

    void on_send(Time now, uint32_t bytes) override {
        const mrc_env env = env_at(now);
        mrc_cc_on_send(&cc_, &env, bytes);
        copy_answers();
    }

    void on_blocked() override { mrc_cc_on_blocked(&cc_); }

    void on_ack(Time now, const Feedback& ack) override {
        const mrc_env env = env_at(now);
        const mrc_cc_ack told{.rtt = static_cast<u64>(ack.rtt / ns),
                              .srtt = static_cast<u64>(ack.srtt / ns),
                              .bytes = std::min(ack.bytes, MRC_CC_MAX_WINDOW),
                              .inflight = ack.inflight,
                              .trigger_size = ack.trigger_size,
                              .marked = ack.marked};
        mrc_cc_on_ack(&cc_, &env, &told);
        copy_answers();
    }

    void on_trim(Time now, const Feedback& nack) override {
        const mrc_env env = env_at(now);
        const mrc_cc_nack told{.rtt = static_cast<u64>(nack.rtt / ns),
                               .inflight = nack.inflight,
                               .size = static_cast<u16>(nack.bytes),
                               .trimmed = true};
        mrc_cc_on_nack(&cc_, &env, &told);
        copy_answers();
    }

    void on_loss(Time now, uint32_t bytes) override {
        const mrc_env env = env_at(now);
        mrc_cc_on_loss(&cc_, &env, bytes, 0);
        copy_answers();
    }

private:
    mrc_env env_at(Time now) {
        return {
            .now = to_engine_time(now), .counters = owner_.counters.data(), .cc = &owner_.profile};
    }

    void copy_answers() {
        window = mrc_cc_window(&cc_);
        send_at = from_engine_time(mrc_cc_send_ns(&cc_));
    }

    Controllers& owner_;
    mrc_cc cc_{};
};

// The private state of an engine's controller that only passes everything on.
struct Graft {
    Control* control;
    const EventQueue* events;
};

template <typename Call>
void pass_on(mrc_cc* cc, Call call) {
    const Graft& graft = *static_cast<Graft*>(mrc_cc_priv(cc));
    call(*graft.control, graft.events->now());
    // The engine's largest packet has an immediate, which a model's has not.
    cc->window = std::max<u32>(graft.control->window, cc->mtu);
    cc->send_ns = to_engine_time(graft.control->send_at);
}

void pass_on_send(mrc_cc* cc, const mrc_env*, u32 bytes) {
    pass_on(cc, [&](Control& control, Time now) { control.on_send(now, bytes); });
}

void pass_on_ack(mrc_cc* cc, const mrc_env*, const mrc_cc_ack* ack) {
    const Feedback told{.rtt = static_cast<Time>(ack->rtt) * ns,
                        .srtt = static_cast<Time>(ack->srtt) * ns,
                        .bytes = ack->bytes,
                        .inflight = ack->inflight,
                        .trigger_size = ack->trigger_size,
                        .marked = ack->marked};
    pass_on(cc, [&](Control& control, Time now) { control.on_ack(now, told); });
}

void pass_on_nack(mrc_cc* cc, const mrc_env*, const mrc_cc_nack* nack) {
    if (nack->trimmed) {
        pass_on(cc,
                [&](Control& control, Time now) { control.on_trim(now, {.bytes = nack->size}); });
    }
}

void pass_on_loss(mrc_cc* cc, const mrc_env*, u32 bytes, u32 path_bytes) {
    if (bytes > path_bytes) {
        pass_on(cc, [&](Control& control, Time now) { control.on_loss(now, bytes - path_bytes); });
    }
}

constexpr mrc_cc_ops graft_ops{.name = "model",
                               .on_send = pass_on_send,
                               .on_ack = pass_on_ack,
                               .on_nack = pass_on_nack,
                               .on_loss = pass_on_loss};

Knowledge knowledge_of(const World& world, uint32_t mtu, uint32_t ports) {
    const Nscc nscc = resolve_nscc(world);
    return {.base_rtt = nscc.base_rtt,
            .target_delay = nscc.target_delay,
            .max_window = std::max(static_cast<uint32_t>(nscc.max_window), mtu),
            .mtu = mtu,
            .line_rate = world.network.line_rate() * ports / world.network.fabric.planes};
}

Controller engine_part_of(Controller controller) {
    return controller == Controller::nscc_rccc ? Controller::nscc : controller;
}

}  // namespace

Controllers::Controllers(const World& world, uint32_t mtu, uint32_t ports)
    : known(knowledge_of(world, mtu, ports)),
      profile(cc_profile(world, engine_part_of(controller_of(world.scenario.transport)))),
      transport_(world.scenario.transport),
      network_(world.network) {}

// A controller that goes by the RTT must allow for the hops, or near hosts would starve far ones.
Knowledge Controllers::known_between(HostPair hosts) const {
    const auto tiers = [&](uint32_t one, uint32_t other) {
        const Place& here = network_.nic(one).port(0).place;
        const Place& there = network_.nic(other).port(0).place;
        return 1 + (here.leaf != there.leaf) + (here.pod != there.pod);
    };
    Knowledge own = known;
    own.base_rtt = known.base_rtt * tiers(hosts.source, hosts.destination) /
                   tiers(0, network_.fabric.hosts() - 1);
    return own;
}

std::unique_ptr<Control> Controllers::make(HostPair hosts) {
    if (transport_.congestion == Congestion::off) {
        return std::make_unique<Control>();
    }
    switch (controller_of(transport_)) {
    case Controller::dcqcn: {
        // RoCE has no window. The others keep to the largest that NSCC would allow, as IRN does.
        std::unique_ptr<Control> control = make_dcqcn(known, transport_.dcqcn);
        if (transport_.protocol != Protocol::roce) {
            control->window = known.max_window;
        }
        return control;
    }
    case Controller::swift:
        return make_swift(known_between(hosts));
    case Controller::csig:
        return make_csig(known);
    case Controller::srd:
        return make_srd_control(known_between(hosts));
    case Controller::mp_rdma:
        return make_mp_rdma_control(known);
    case Controller::rccc:
        return std::make_unique<Control>();
    case Controller::measured:
    case Controller::nscc:
    case Controller::nscc_rccc:
        break;
    }
    const mrc_cc_setup setup{.sharers = transport_.qps,
                             .mtu = known.mtu,
                             .link_mbps = link_mbps(network_),
                             .seed = network_.random.word()};
    return std::make_unique<EngineControl>(*this, network_.events.now(), setup);
}

std::unique_ptr<Control> Controllers::graft(mrc_cc& cc, HostPair hosts) {
    if (is_in_engine(controller_of(transport_))) {
        return nullptr;
    }
    std::unique_ptr<Control> control = make(hosts);
    cc = {.ops = &graft_ops, .window = std::max<u32>(control->window, cc.mtu), .mtu = cc.mtu};
    new (mrc_cc_priv(&cc)) Graft{control.get(), &network_.events};
    return control;
}

}  // namespace mrc::sim::rival
