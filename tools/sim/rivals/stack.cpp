// SPDX-License-Identifier: BSD-2-Clause

#include "rivals/stack.h"

#include "rivals/model.h"

namespace mrc::sim::rival {
namespace {

constexpr uint32_t csig_tag = 4;
constexpr Time timeout_unit = 1024 * ns;
// A pause can hold a packet far longer than a queue does. Probes still find losses in good time.
constexpr Time lossless_timeout_rtts = 1024;

// SRD and STrack publish no headers, and get those of IRN and MP-RDMA, which carry as much.
constexpr Model model_of(Protocol protocol) {
    switch (protocol) {
    case Protocol::roce:
        return {24, 28, Recovery::go_back_n};
    case Protocol::irn:
        return {40, 32, Recovery::selective};
    case Protocol::uet_rod:
        return {68, 44, Recovery::go_back_n, nullptr, 4, true};
    case Protocol::uet_rudi:
        return {64, 32, Recovery::idempotent, make_reps, 1, true};
    case Protocol::uet_uud:
        return {48, 0, Recovery::none, make_reps};
    case Protocol::srd:
        return {48, 40, Recovery::selective, make_srd_entropies, 1};
    case Protocol::strack:
        return {48, 48, Recovery::selective, make_strack_entropies};
    case Protocol::mp_rdma:
        return {48, 40, Recovery::selective, make_mp_rdma_entropies, 1, false, mp_rdma_range};
    case Protocol::uet_rud:
    case Protocol::mrc:
        break;
    }
    return {68, 44, Recovery::selective, make_reps, 4, true};
}

bool runs(const Transport& transport, Controller controller) {
    return transport.congestion != Congestion::off && controller_of(transport) == controller;
}

Model model_for(const Transport& transport) {
    Model model = model_of(transport.protocol);
    if (runs(transport, Controller::csig)) {
        model.data_headers += csig_tag;
        model.reply_headers += csig_tag;
    }
    return model;
}

Time timeout_of(const Scenario& scenario, Time base_rtt) {
    const bool lossless = is_lossless(scenario.fabric.link.overflow);
    if (scenario.transport.min_timeout > 0) {
        return scenario.transport.min_timeout;
    }
    return std::max(timeout_unit << scenario.transport.timeout,
                    lossless ? lossless_timeout_rtts * base_rtt : 0);
}

}  // namespace

ModelStack::ModelStack(const World& world)
    : model(model_for(world.scenario.transport)),
      controllers(world, rival_udp_length(world.scenario.transport) + ip_header,
                  model.sprays() ? world.scenario.fabric.planes : 1),
      has_tags(runs(world.scenario.transport, Controller::csig)),
      is_trimmed(model.is_uet && world.scenario.fabric.link.overflow == Overflow::trim),
      timeout(timeout_of(world.scenario, known.base_rtt)),
      world_(world) {}

std::unique_ptr<Qp> ModelStack::connect(Flow& flow, uint64_t bytes_per_step) {
    const auto make = model.recovery == Recovery::none ? make_unreliable_qp : make_reliable_qp;
    return make(*this, flow, bytes_per_step, connections_++);
}

CreditPacer* ModelStack::pacer_at(uint32_t host) {
    const Transport& transport = world_.scenario.transport;
    if (!runs(transport, Controller::rccc) && !runs(transport, Controller::nscc_rccc)) {
        return nullptr;
    }
    Network& network = world_.network;
    double rate = 0;
    for (uint32_t plane = 0; plane < network.fabric.planes; plane++) {
        rate += network.exits(network.nic(host).port(plane), host)[0].settings().rate;
    }
    const double framing = 1 + 1.0 * network.fabric.framing / known.mtu;
    if (!network.credit_pacers) {
        network.credit_pacers = std::make_shared<CreditPacers>();
    }
    return &network.credit_pacers->by_host
                .try_emplace(host, network.events, known.mtu, framing * 8 * second / rate)
                .first->second;
}

Counters ModelStack::counters() const {
    return {{"rx_discarded", counts.discarded},
            {"timeouts", counts.timeouts},
            {"go_backs", counts.go_backs},
            {"window_decreases", controllers.counters[MRC_CNT_WINDOW_DECREASES]},
            {"probes", counts.probes},
            {"replies", counts.replies},
            {"grants", counts.grants},
            {"path_failures", counts.path_failures},
            {"peak_reorder_span", counts.peak_span},
            {"peak_hop_delay_ns", counts.peak_hop_delay / ns}};
}

}  // namespace mrc::sim::rival

namespace mrc::sim {

uint32_t rival_udp_length(const Transport& transport) {
    return transport.mtu + rival::model_for(transport).data_headers;
}

std::unique_ptr<Stack> make_rival_stack(const World& world) {
    return std::make_unique<rival::ModelStack>(world);
}

}  // namespace mrc::sim
