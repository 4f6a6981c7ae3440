// SPDX-License-Identifier: BSD-2-Clause
//
// What workloads and transports have in common. A flow carries bytes from one host to another,
// striped over its QPs; a protocol supplies the QPs.

#pragma once

#include <map>
#include <memory>

#include "engine.h"
#include "network.h"

namespace mrc::sim {

class Flow;

using Counters = std::map<std::string, uint64_t>;

// What all flows together have done.
class Tally {
public:
    explicit Tally(Time first_interval) : interval(first_interval) {}
    void add(Time now, uint64_t payload);

    Time interval;  // doubles as needed to bound the samples
    std::vector<uint64_t> samples;
    uint64_t bytes = 0;
    uint64_t open_flows = 0;
    uint64_t open_tasks = 0;         // of traces, besides their flows
    std::vector<Flow*> ended_flows;  // that still have their QPs
};

struct World {
    const Scenario& scenario;
    Network& network;
    Tally& tally;
};

// Both ends of a connection.
class Qp : public Actor {
public:
    Qp(Flow& flow, uint64_t bytes_per_step);
    virtual ~Qp() = default;

    // The next packet from the flow's source, if any may go now. It must not wake a NIC.
    virtual Packet* pull() = 0;
    virtual void on_request(const Packet& packet) = 0;
    virtual void on_reply(const Packet& packet) = 0;

    // The congestion window, in bytes, if it has one.
    virtual std::optional<uint64_t> window() const { return {}; }
    // Whether its packets' headers are MRC's, byte for byte.
    virtual bool has_wire_format() const { return false; }

    void release_step();
    uint64_t steps_arrived() const { return arrived_ / messages_per_step_; }

    // The NIC's.
    Qp* next_ready = nullptr;
    bool is_ready = false;
    // Counts the events, and all else but packets and the NIC, that still refer to it.
    uint32_t pins = 0;

protected:
    virtual void on_timer() = 0;
    // More messages may be posted.
    virtual void on_release() { wake(); }

    Time now() const { return network_.events.now(); }
    // The timer may fire before a time that was given later.
    void arm_timer(Time time);
    void wake();
    Packet* make_packet(bool reply, uint32_t plane, uint32_t entropy, uint32_t udp_length);
    // Bit N: either host knows that it has no link to plane N.
    uint32_t withdrawn_planes() const;

    // Messages are numbered from 0, and complete and arrive in order.
    bool may_post(uint64_t message) const;
    uint32_t length_of(uint64_t message) const;
    void message_completed();
    bool has_completed() const;
    void message_arrived();
    uint64_t messages_arrived() const { return arrived_; }
    void fail();
    bool has_failed() const { return failed_; }

    Flow& flow_;
    Network& network_;

private:
    void fire(Packet*) final;

    const uint64_t bytes_per_step_;
    const uint64_t messages_per_step_;
    uint64_t released_ = 0;
    uint64_t completed_ = 0;
    uint64_t arrived_ = 0;
    Time timer_ = never;
    bool failed_ = false;
};

// One protocol on all hosts. It outlives its QPs.
class Stack {
public:
    virtual ~Stack() = default;
    virtual std::unique_ptr<Qp> connect(Flow& flow, uint64_t bytes_per_step) = 0;
    virtual Counters counters() const = 0;
};

struct FlowPlan {
    static constexpr size_t none = ~size_t{0};

    HostPair hosts;
    uint64_t bytes_per_step;
    uint32_t steps = 1;
    Time start = 0;  // never if another flow starts it
    // Indices of other flows. Each step that arrives here releases the next step of the first;
    // the second starts when this flow ends.
    size_t feeds = none;
    size_t precedes = none;
    uint32_t task = 0;  // in the workload's trace, if it has one
};

// It is told from within a QP, so it may schedule events but not call a flow.
class FlowObserver {
public:
    virtual void on_start(const Flow& flow) = 0;
    // The receiver has all of it.
    virtual void on_arrival(const Flow& flow) = 0;
    // Only if no QP has failed.
    virtual void on_end(const Flow& flow) = 0;

protected:
    ~FlowObserver() = default;
};

struct FlowCounts {
    uint64_t bytes = 0;           // placed, each once
    uint64_t measured_bytes = 0;  // of those, after the warm-up
    uint64_t packets = 0;         // without resends
    uint64_t resends = 0;
    uint64_t needless_resends = 0;  // the receiver had them already
    uint64_t failed_qps = 0;
};

class Flow final : public Actor {
public:
    Flow(const World& where, const FlowPlan& what, Stack& stack);

    // Makes the QPs, which the start does at the latest.
    void connect();
    // Frees those of a flow that has ended, unless one is still in use. The list is sorted.
    bool disconnect(std::span<const Qp* const> with_packets);

    // Of all its QPs, while it runs.
    std::optional<uint64_t> window() const;

    void placed(uint32_t payload);
    void step_arrived();
    void qp_ended(bool failed);

    const World world;
    const FlowPlan plan;
    Flow* feeds = nullptr;
    Flow* precedes = nullptr;
    FlowObserver* observer = nullptr;
    FlowCounts counts;
    Time started = never;
    Time finished = never;  // stays so if a QP fails

private:
    // Starts the flow.
    void fire(Packet*) override;
    void release_steps();

    Stack& stack_;
    std::vector<std::unique_ptr<Qp>> qps_;
    size_t open_qps_ = 0;
    uint32_t steps_allowed_ = 1;
    uint32_t steps_released_ = 0;
    uint32_t steps_arrived_ = 0;
};

// The bytes of each of a flow's QPs.
std::vector<uint64_t> shares_of(const Transport& transport, uint64_t bytes);
// NSCC's settings for the scenario, with the specification's defaults for those that it omits.
Nscc resolve_nscc(const World& world);
// The CC profile that has every host run this controller, as far as the scenario lets it.
mrc_cc_config cc_profile(const World& world, Controller controller);
// Of all of a host's planes together.
uint32_t link_mbps(const Network& network);

}  // namespace mrc::sim
