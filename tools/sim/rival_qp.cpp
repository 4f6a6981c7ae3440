// SPDX-License-Identifier: BSD-2-Clause

#include "rival_qp.h"

#include <cstring>
#include <queue>

#include "engine.h"
#include "rival_paths.h"

namespace mrc::sim {
namespace {

struct Model {
    uint32_t data_headers;  // from UDP to the CRC
    uint32_t reply_headers;
    bool selective;  // else the receiver takes packets only in order
    bool sprays;
    bool is_uet;  // its packets may be trimmed, and it changes path after a timeout
};

constexpr Model model_of(Protocol protocol) {
    switch (protocol) {
    case Protocol::roce:
        return {24, 28, false, false, false};
    case Protocol::irn:
        return {40, 32, true, false, false};
    case Protocol::uet_rod:
        return {68, 44, false, false, true};
    default:
        return {68, 44, true, true, true};
    }
}

constexpr uint32_t packets_per_ack = 4;
constexpr uint32_t max_retries = 7;
constexpr Time timeout_rtts = 8;
// A pause can hold a packet far longer than a queue does.
constexpr Time lossless_timeout_rtts = 1024;

enum class Kind : uint8_t { data, ack, out_of_sequence, trimmed };

// PSNs count from 0 and wrap at 32 bits.
struct Header {
    Time sent;  // a reply echoes this, the PSN and the mark
    uint32_t psn;
    uint32_t expected;
    // The latest arrivals, so that each is in two ACKs.
    std::array<uint32_t, size_t{2} * packets_per_ack> recent;
    uint32_t held_ns;  // by the receiver
    uint16_t payload;
    Kind kind;
    bool ends_message : 1;
    bool ack_request : 1;
    bool marked : 1;
};
static_assert(sizeof(Header) <= sizeof(Packet::headers));

Header header_of(const Packet& packet) {
    Header header;
    std::memcpy(&header, packet.headers.data(), sizeof(header));
    return header;
}

class RivalStack final : public Stack {
public:
    explicit RivalStack(const World& world);

    std::unique_ptr<Qp> connect(Flow& flow, uint64_t bytes_per_step) override;
    Counters counters() const override {
        return {{"rx_discarded", discarded},
                {"timeouts", timeouts},
                {"go_backs", go_backs},
                {"window_decreases", cc_counters[MRC_CNT_WINDOW_DECREASES]}};
    }

    const Model model;
    const mrc_cc_config profile;
    const uint32_t mtu;
    const Time base_rtt;
    Time min_timeout;
    std::array<u64, MRC_COUNTERS> cc_counters{};
    uint64_t discarded = 0;
    uint64_t timeouts = 0;
    uint64_t go_backs = 0;

private:
    uint32_t connections_ = 0;
};

class RivalQp final : public Qp {
public:
    RivalQp(RivalStack& stack, Flow& flow, uint64_t bytes_per_step, uint32_t number);

    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet& packet) override;

private:
    enum class State : uint8_t { in_air, lost, acknowledged };
    struct Record {
        Time sent;
        uint16_t payload;
        uint8_t plane;
        State state;
        bool ends_message;
    };
    struct Departure {
        Time sent;
        uint64_t psn;
    };
    enum class Arrival : uint8_t { missing, placed, ends_message };

    void on_timer() override;
    mrc_env env() {
        return {.now = to_engine_time(now()),
                .counters = stack_.cc_counters.data(),
                .cc = &stack_.profile};
    }
    uint32_t size_of(uint32_t payload) const {
        return payload + stack_.model.data_headers + ip_header;
    }
    bool window_is_open() const { return mrc_cc_is_open(&cc_, inflight_); }
    void tell_loss(uint32_t bytes) {
        const mrc_env now = env();
        mrc_cc_on_loss(&cc_, &now, bytes, 0);
    }
    Record* find(uint64_t psn) {
        return psn - oldest_ < records_.size() ? &records_[psn - oldest_] : nullptr;
    }
    uint64_t extend(uint32_t psn) const { return oldest_ + static_cast<int32_t>(psn - oldest_); }
    bool has_resend();
    uint64_t add_record();
    const Departure* oldest_in_air();
    uint32_t acknowledge(uint64_t psn);
    uint32_t take_acknowledgements(const Header& header);
    uint32_t write_off(uint64_t psn);
    uint32_t write_off_sent_before(Time time);
    void measure(const Header& header, uint32_t bytes);
    void on_trimmed(const Header& header);
    void go_back(const Header& header);
    Time timeout() const;
    Time ack_due() const;
    void watch();

    bool place(const Header& header);
    void reply(Kind kind);

    RivalStack& stack_;
    RivalPaths paths_;
    mrc_cc cc_{};

    std::deque<Record> records_;  // from oldest_ on
    std::deque<Departure> departures_;
    std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> lost_;
    uint64_t oldest_ = 0;
    uint64_t message_ = 0;
    uint32_t offset_ = 0;
    uint32_t inflight_ = 0;
    uint32_t retries_ = 0;
    Time srtt_ = 0;
    Time rtt_deviation_ = 0;
    Time went_back_ = 0;

    std::deque<Arrival> arrivals_;  // from expected_ on
    uint32_t expected_ = 0;
    uint32_t unacknowledged_ = 0;
    uint32_t placed_ = 0;
    decltype(Header::recent) recent_;
    Packet latest_{};  // the request to be answered
    Time latest_arrived_ = 0;
};

RivalStack::RivalStack(const World& world)
    : model(model_of(world.scenario.transport.protocol)),
      profile(cc_profile(world, Controller::nscc)),
      mtu(rival_udp_length(world.scenario.transport) + ip_header),
      base_rtt(resolve_nscc(world).base_rtt) {
    const Transport& transport = world.scenario.transport;
    const bool lossless = world.scenario.fabric.link.overflow == Overflow::pause;
    min_timeout = transport.min_timeout > 0
                      ? transport.min_timeout
                      : base_rtt * (lossless ? lossless_timeout_rtts : timeout_rtts);
}

std::unique_ptr<Qp> RivalStack::connect(Flow& flow, uint64_t bytes_per_step) {
    return std::make_unique<RivalQp>(*this, flow, bytes_per_step, connections_++);
}

RivalQp::RivalQp(RivalStack& stack, Flow& flow, uint64_t bytes_per_step, uint32_t number)
    : Qp(flow, bytes_per_step),
      stack_(stack),
      paths_(network_, flow.plan.hosts.source, stack.model.sprays, number) {
    const mrc_env now = env();
    const mrc_cc_setup setup{.sharers = flow.world.scenario.transport.qps,
                             .mtu = stack.mtu,
                             .link_mbps = link_mbps(network_)};
    mrc_cc_init(&cc_, &now, &setup);
    recent_.fill(~0U);
}

bool RivalQp::has_resend() {
    for (; !lost_.empty(); lost_.pop()) {
        const Record* record = find(lost_.top());
        if (record != nullptr && record->state == State::lost) {
            return true;
        }
    }
    return false;
}

uint64_t RivalQp::add_record() {
    const uint32_t left = length_of(message_) - offset_;
    const uint32_t payload = std::min(left, flow_.world.scenario.transport.mtu);
    records_.push_back(
        {.payload = static_cast<uint16_t>(payload), .ends_message = payload == left});
    offset_ = payload == left ? 0 : offset_ + payload;
    message_ += payload == left;
    return oldest_ + records_.size() - 1;
}

Packet* RivalQp::pull() {
    const bool resend = has_resend();
    if (has_failed() || !window_is_open() || (!resend && !may_post(message_))) {
        return nullptr;
    }

    const uint64_t psn = resend ? lost_.top() : add_record();
    const auto [plane, entropy] = paths_.pick(withdrawn_planes());
    Record& record = *find(psn);
    record.sent = now();
    record.plane = plane;
    record.state = State::in_air;
    departures_.push_back({now(), psn});
    inflight_ += size_of(record.payload);
    (resend ? flow_.counts.resends : flow_.counts.packets)++;
    watch();

    const Header header{.sent = now(),
                        .psn = static_cast<uint32_t>(psn),
                        .payload = record.payload,
                        .kind = Kind::data,
                        .ends_message = record.ends_message,
                        .ack_request = resend || record.ends_message || !window_is_open()};
    Packet* packet = make_packet(false, plane, entropy, record.payload + stack_.model.data_headers);
    packet->trimmable = stack_.model.is_uet;
    std::memcpy(packet->headers.data(), &header, sizeof(header));
    return packet;
}

const RivalQp::Departure* RivalQp::oldest_in_air() {
    for (; !departures_.empty(); departures_.pop_front()) {
        const Departure& departure = departures_.front();
        const Record* record = find(departure.psn);
        if (record != nullptr && record->state == State::in_air && record->sent == departure.sent) {
            return &departure;
        }
    }
    return nullptr;
}

// Both return the bytes that they have newly accounted for.
uint32_t RivalQp::acknowledge(uint64_t psn) {
    Record* record = find(psn);
    if (record == nullptr || record->state == State::acknowledged) {
        return 0;
    }
    inflight_ -= record->state == State::in_air ? size_of(record->payload) : 0;
    record->state = State::acknowledged;
    return size_of(record->payload);
}

uint32_t RivalQp::write_off(uint64_t psn) {
    Record& record = *find(psn);
    record.state = State::lost;
    inflight_ -= size_of(record.payload);
    lost_.push(psn);
    return size_of(record.payload);
}

uint32_t RivalQp::write_off_sent_before(Time time) {
    uint32_t bytes = 0;
    for (const Departure* oldest; (oldest = oldest_in_air()) != nullptr && oldest->sent < time;) {
        paths_.lost(find(oldest->psn)->plane);
        bytes += write_off(oldest->psn);
    }
    return bytes;
}

uint32_t RivalQp::take_acknowledgements(const Header& header) {
    uint32_t bytes = 0;
    if (stack_.model.selective) {
        for (const uint32_t psn : header.recent) {
            bytes += acknowledge(extend(psn));
        }
    }
    for (const uint64_t expected = extend(header.expected); oldest_ < expected; oldest_++) {
        bytes += acknowledge(oldest_);
        if (records_.front().ends_message) {
            message_completed();
        }
        records_.pop_front();
    }
    return bytes;
}

void RivalQp::measure(const Header& header, uint32_t bytes) {
    const Time rtt = now() - header.sent - header.held_ns * ns;
    rtt_deviation_ += srtt_ == 0 ? rtt / 2 : (std::abs(rtt - srtt_) - rtt_deviation_) / 4;
    srtt_ += srtt_ == 0 ? rtt : (rtt - srtt_) / 8;

    const mrc_env now = env();
    const mrc_cc_ack ack{.rtt = static_cast<u64>(rtt / ns),
                         .srtt = static_cast<u64>(srtt_ / ns),
                         .bytes = std::min(bytes, MRC_CC_MAX_WINDOW),
                         .inflight = inflight_,
                         .trigger_size = static_cast<u16>(size_of(header.payload)),
                         .marked = header.marked};
    mrc_cc_on_ack(&cc_, &now, &ack);
}

void RivalQp::on_trimmed(const Header& header) {
    const uint32_t size = write_off(extend(header.psn));
    const mrc_cc_nack nack{.rtt = static_cast<u64>((now() - header.sent) / ns),
                           .inflight = inflight_,
                           .size = static_cast<u16>(size),
                           .trimmed = true};
    const mrc_env now = env();
    mrc_cc_on_nack(&cc_, &now, &nack);
}

// The window pays for the one packet that is known to be lost, and not for all that are resent.
void RivalQp::go_back(const Header& header) {
    if (header.sent < went_back_) {
        return;
    }
    went_back_ = now();
    stack_.go_backs++;
    write_off_sent_before(never);
    if (header.kind == Kind::out_of_sequence) {
        tell_loss(stack_.mtu);
    }
}

void RivalQp::on_reply(const Packet& packet) {
    if (has_failed()) {
        return;
    }
    const Header header = header_of(packet);
    const uint32_t bytes = take_acknowledgements(header);
    // Any reply shows that the path lives.
    retries_ = 0;

    if (header.kind == Kind::trimmed) {
        const Record* record = find(extend(header.psn));
        if (record != nullptr && record->state == State::in_air && record->sent == header.sent) {
            on_trimmed(header);
        }
    } else {
        measure(header, bytes);
        paths_.delivered({packet.plane, packet.entropy},
                         header.marked ? 0 : (bytes + stack_.mtu - 1) / stack_.mtu);
    }

    if (!stack_.model.selective && header.kind != Kind::ack) {
        go_back(header);
    } else if (stack_.model.selective && header.kind == Kind::ack) {
        // UET waits until one and a half windows have overtaken a packet.
        const Time reordering = stack_.model.sprays ? srtt_ * 3 / 2 : 0;
        tell_loss(write_off_sent_before(header.sent - reordering));
    }
    watch();
    wake();
}

Time RivalQp::timeout() const {
    return std::max(stack_.min_timeout, 2 * srtt_ + 4 * rtt_deviation_) << retries_;
}

// A window may shrink and close behind packets that have not asked for an ACK.
Time RivalQp::ack_due() const {
    return unacknowledged_ > 0 ? latest_arrived_ + stack_.base_rtt / 2 : never;
}

void RivalQp::watch() {
    arm_timer(ack_due());
    if (const Departure* oldest = oldest_in_air()) {
        arm_timer(oldest->sent + timeout());
    }
}

void RivalQp::on_timer() {
    if (ack_due() <= now()) {
        reply(Kind::ack);
    }
    const Departure* oldest = oldest_in_air();
    if (oldest != nullptr && oldest->sent + timeout() <= now()) {
        stack_.timeouts++;
        const Time sent_before = stack_.model.sprays ? now() - stack_.min_timeout / 2 : never;
        const uint32_t lost = write_off_sent_before(sent_before);
        // On one path, silence is an outage rather than a queue, and DCQCN would not slow down.
        tell_loss(stack_.model.sprays ? lost : stack_.mtu);
        went_back_ = now();
        if (stack_.model.is_uet) {
            paths_.move();
        }
        if (++retries_ > max_retries) {
            fail();
            return;
        }
        wake();
    }
    watch();
}

void RivalQp::reply(Kind kind) {
    const Packet& request = latest_;
    Header header = header_of(request);
    header.held_ns = (now() - latest_arrived_) / ns;
    header.kind = kind;
    header.expected = expected_;
    header.recent = recent_;
    header.marked = request.marked;
    Packet* packet = make_packet(true, request.plane, request.entropy, stack_.model.reply_headers);
    std::memcpy(packet->headers.data(), &header, sizeof(header));
    network_.nic(request.destination).send(packet);
    unacknowledged_ = 0;
}

// Returns false for a duplicate.
bool RivalQp::place(const Header& header) {
    const auto ahead = static_cast<int32_t>(header.psn - expected_);
    if (ahead < 0) {
        return false;
    }
    arrivals_.resize(std::max<size_t>(arrivals_.size(), ahead + 1), Arrival::missing);
    if (arrivals_[ahead] != Arrival::missing) {
        return false;
    }
    arrivals_[ahead] = header.ends_message ? Arrival::ends_message : Arrival::placed;
    flow_.placed(header.payload);
    for (; !arrivals_.empty() && arrivals_.front() != Arrival::missing; expected_++) {
        if (arrivals_.front() == Arrival::ends_message) {
            message_arrived();
        }
        arrivals_.pop_front();
    }
    return true;
}

void RivalQp::on_request(const Packet& packet) {
    const Header header = header_of(packet);
    latest_ = packet;
    latest_arrived_ = now();
    if (packet.trim != Trim::whole) {
        reply(Kind::trimmed);
        return;
    }
    // RoCE sends one NAK for a gap. One for each packet spares it the timeout if a resend is lost.
    if (!stack_.model.selective && static_cast<int32_t>(header.psn - expected_) > 0) {
        stack_.discarded++;
        reply(Kind::out_of_sequence);
        return;
    }

    const bool is_new = place(header);
    flow_.counts.needless_resends += !is_new;
    recent_[placed_++ % recent_.size()] = header.psn;
    const bool shows_loss = !stack_.model.sprays && !arrivals_.empty();
    if (++unacknowledged_ == packets_per_ack || header.ack_request || packet.marked || !is_new ||
        shows_loss) {
        reply(Kind::ack);
    }
    arm_timer(ack_due());
}

}  // namespace

uint32_t rival_udp_length(const Transport& transport) {
    return transport.mtu + model_of(transport.protocol).data_headers;
}

std::unique_ptr<Stack> make_rival_stack(const World& world) {
    return std::make_unique<RivalStack>(world);
}

}  // namespace mrc::sim
