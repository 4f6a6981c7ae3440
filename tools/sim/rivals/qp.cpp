// SPDX-License-Identifier: BSD-2-Clause
//
// Both ends of a reliable model. All have the timers that MRC has: a probe after a short silence,
// and the scenario's timeout and retries after a long one.

#include <queue>
#include <utility>

#include "rivals/model.h"
#include "rivals/paths.h"

namespace mrc::sim::rival {
namespace {

constexpr Time longest_timeout = 1024 * ns << 24;

class ReliableQp final : public Qp, private Account {
public:
    ReliableQp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step, uint32_t number);
    ~ReliableQp() override;

    Packet* pull() override;
    void on_request(const Packet& packet) override;
    void on_reply(const Packet& packet) override;
    std::optional<uint64_t> window() const override {
        return control_->window == Control::no_window ? std::optional<uint64_t>{}
                                                      : control_->window;
    }

private:
    enum class State : uint8_t { in_air, lost, acknowledged };
    struct Record {
        Time sent;
        uint32_t entropy;
        uint16_t payload;
        uint8_t plane;
        State state : 2;
        bool ends_message : 1;
    };
    struct Departure {
        Time sent;
        uint64_t psn;
    };
    enum class Arrival : uint8_t { missing, placed, ends_message };

    uint32_t size_of(uint32_t payload) const { return payload + model_.data_headers + ip_header; }
    uint32_t room() const {
        return (control_->window - std::min<uint64_t>(control_->window, inflight_)) / known_.mtu;
    }
    Record* find(uint64_t psn) {
        return psn - oldest_ < records_.size() ? &records_[psn - oldest_] : nullptr;
    }
    uint64_t extend(uint32_t psn) const { return oldest_ + static_cast<int32_t>(psn - oldest_); }
    uint32_t mtu() const { return flow_.world.scenario.transport.mtu; }

    // Sending.
    void post_released();
    bool has_resend();
    uint32_t next_payload();
    bool may_send(uint32_t size);
    uint64_t add_record();
    Packet* send_data();
    Packet* send_probe();
    Packet* wrap(Path path, Header header);

    // Replies.
    const Departure* oldest_in_air();
    uint32_t acknowledge(uint64_t psn);
    uint32_t take_acknowledgements(const Header& header);
    uint32_t write_off(uint64_t psn);
    uint32_t write_off_sent_before(Time time);
    void on_ack(const Packet& packet, const Header& header, uint32_t bytes);
    void on_trimmed(const Header& header);
    void detect_loss(const Header& header);
    void go_back(const Header& header);
    void tell_loss(uint32_t bytes);

    // Timers.
    void on_timer() override;
    void on_timeout();
    Time reorder_window(Time rtt) const;
    Time timeout() const;
    Time timeout_due();
    Time probe_due();
    Time ack_due() const;
    void watch();

    // Receiving.
    bool place(const Header& header);
    void describe_arrivals(Header& header) const;
    void reply(Kind kind);
    void send_reply(Header header);
    void send_grant() override;

    ModelStack& stack_;
    const Model& model_;
    const Knowledge& known_;
    Paths paths_;
    std::unique_ptr<Control> control_;
    CreditPacer* const pacer_;
    std::optional<Credit> credit_;

    std::deque<Record> records_;  // from oldest_ on
    std::deque<Departure> departures_;
    std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> lost_;
    uint64_t oldest_ = 0;
    uint64_t highest_acknowledged_ = 0;
    uint64_t posted_ = 0;
    uint64_t message_ = 0;
    uint32_t offset_ = 0;
    uint64_t backlog_ = 0;  // posted or lost, and not in the air
    uint64_t inflight_ = 0;
    uint32_t retries_ = 0;
    Time srtt_ = 0;
    Time rtt_deviation_ = 0;
    Time longest_rtt_ = 0;  // of late
    Time went_back_ = 0;
    Time overtaken_until_ = 0;  // a packet that was sent then has been answered
    Time progress_at_ = 0;
    Time timeout_from_ = 0;
    Time quiet_since_ = 0;
    Time credit_patience_ = 0;
    bool must_probe_ = false;
    bool lacks_credit_ = false;

    std::deque<Arrival> arrivals_;  // from expected_ on
    uint32_t expected_ = 0;
    uint32_t unacknowledged_ = 0;
    uint64_t placed_ = 0;
    std::array<uint32_t, std::tuple_size_v<decltype(Header::recent)>> recent_{};
    Header latest_{};  // the request to be answered
    Path latest_path_{};
    Time latest_arrived_ = 0;
};

ReliableQp::ReliableQp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step, uint32_t number)
    : Qp(flow, bytes_per_step),
      stack_(stack),
      model_(stack.model),
      known_(stack.known),
      paths_(network_, flow.plan.hosts.source, known_, model_.entropies, number),
      control_(stack.controllers.make(flow.plan.hosts)),
      pacer_(stack.pacer_at(flow.plan.hosts.destination)) {}

ReliableQp::~ReliableQp() {
    if (pacer_ != nullptr) {
        pacer_->forget(*this);
    }
}

void ReliableQp::post_released() {
    for (; may_post(posted_); posted_++) {
        const uint64_t length = length_of(posted_);
        backlog_ += length + ((length - 1) / mtu() + 1) * size_of(0);
    }
    if (pacer_ != nullptr && !credit_) {
        credit_.emplace(known_.max_window, now());
    }
}

bool ReliableQp::has_resend() {
    for (; !lost_.empty(); lost_.pop()) {
        const Record* record = find(lost_.top());
        if (record != nullptr && record->state == State::lost) {
            return true;
        }
    }
    return false;
}

// 0 if there is nothing to send.
uint32_t ReliableQp::next_payload() {
    if (has_resend()) {
        return find(lost_.top())->payload;
    }
    if (message_ == posted_ ||
        (model_.psn_range != nullptr && records_.size() >= model_.psn_range(known_))) {
        return 0;
    }
    return std::min(length_of(message_) - offset_, mtu());
}

bool ReliableQp::may_send(uint32_t size) {
    if (room() == 0) {
        control_->on_blocked();
        return false;
    }
    if (now() < control_->send_at) {
        arm_timer(control_->send_at);
        return false;
    }
    if (!credit_ || credit_->covers(size)) {
        return true;
    }
    must_probe_ |= credit_->must_ask();
    lacks_credit_ = true;
    return false;
}

uint64_t ReliableQp::add_record() {
    const uint32_t left = length_of(message_) - offset_;
    const uint32_t payload = std::min(left, mtu());
    records_.push_back(
        {.payload = static_cast<uint16_t>(payload), .ends_message = payload == left});
    offset_ = payload == left ? 0 : offset_ + payload;
    message_ += payload == left;
    return oldest_ + records_.size() - 1;
}

Packet* ReliableQp::pull() {
    if (has_failed()) {
        return nullptr;
    }
    post_released();
    // An idle QP has waited for nobody. One that resends in vain must go on backing off, or it can
    // fall into step with a link that flaps.
    if (inflight_ == 0 && !lacks_credit_ && retries_ == 0) {
        timeout_from_ = quiet_since_ = now();
        progress_at_ = records_.empty() ? now() : progress_at_;
    }
    lacks_credit_ = false;

    Packet* packet = nullptr;
    if (const uint32_t payload = next_payload(); payload > 0 && may_send(size_of(payload))) {
        packet = send_data();
    } else if (must_probe_) {
        packet = send_probe();
    }
    watch();
    return packet;
}

Packet* ReliableQp::send_data() {
    const bool resend = has_resend();
    const uint64_t psn = resend ? lost_.top() : add_record();
    const Path path = paths_.pick(withdrawn_planes());
    Record& record = *find(psn);
    record.sent = now();
    record.entropy = path.entropy;
    record.plane = path.plane;
    record.state = State::in_air;
    departures_.push_back({now(), psn});
    (resend ? flow_.counts.resends : flow_.counts.packets)++;

    const uint32_t size = size_of(record.payload);
    inflight_ += size;
    backlog_ -= size;
    control_->on_send(now(), size);
    if (credit_) {
        credit_->spend(size);
    }
    // This packet serves as a probe, if one was due.
    const bool asks = std::exchange(must_probe_, false) || resend || record.ends_message ||
                      room() == 0 || control_->send_at - now() > known_.base_rtt / 2 ||
                      paths_.needs_each_ack(path.plane);
    Packet* packet = wrap(path, {.psn = static_cast<uint32_t>(psn),
                                 .payload = record.payload,
                                 .kind = Kind::data,
                                 .ends_message = record.ends_message,
                                 .ack_request = asks});
    packet->trimmable = model_.is_uet;
    packet->csig = stack_.has_tags;
    return packet;
}

// It queues with the data, so on one path its answer accounts for all that went before it.
Packet* ReliableQp::send_probe() {
    const Departure* oldest = oldest_in_air();
    must_probe_ = false;
    quiet_since_ = now();
    stack_.counts.probes++;
    return wrap(paths_.pick(withdrawn_planes()),
                {.psn = static_cast<uint32_t>(oldest != nullptr ? oldest->psn : oldest_),
                 .kind = Kind::probe});
}

Packet* ReliableQp::wrap(Path path, Header header) {
    header.sent = now();
    header.credit = credit_ ? credit_->ask(backlog_) : 0;
    const uint32_t length = header.payload + model_.data_headers;
    return with_header(make_packet(false, path.plane, path.entropy, length), header);
}

const ReliableQp::Departure* ReliableQp::oldest_in_air() {
    for (; !departures_.empty(); departures_.pop_front()) {
        const Departure& departure = departures_.front();
        const Record* record = find(departure.psn);
        if (record != nullptr && record->state == State::in_air && record->sent == departure.sent) {
            return &departure;
        }
    }
    return nullptr;
}

// These three return the bytes that they have newly accounted for.
uint32_t ReliableQp::acknowledge(uint64_t psn) {
    Record* record = find(psn);
    if (record == nullptr || record->state == State::acknowledged) {
        return 0;
    }
    (record->state == State::in_air ? inflight_ : backlog_) -= size_of(record->payload);
    record->state = State::acknowledged;
    highest_acknowledged_ = std::max(highest_acknowledged_, psn);
    return size_of(record->payload);
}

uint32_t ReliableQp::write_off(uint64_t psn) {
    Record& record = *find(psn);
    record.state = State::lost;
    inflight_ -= size_of(record.payload);
    backlog_ += size_of(record.payload);
    lost_.push(psn);
    return size_of(record.payload);
}

uint32_t ReliableQp::write_off_sent_before(Time time) {
    const bool congested = !stack_.is_trimmed && srtt_ > known_.base_rtt + known_.target_delay;
    uint32_t bytes = 0;
    for (const Departure* oldest; (oldest = oldest_in_air()) != nullptr && oldest->sent < time;) {
        const Record& record = *find(oldest->psn);
        stack_.counts.path_failures += paths_.lost({record.plane, record.entropy}, congested);
        bytes += write_off(oldest->psn);
    }
    return bytes;
}

uint32_t ReliableQp::take_acknowledgements(const Header& header) {
    uint32_t bytes = 0;
    if (model_.recovery == Recovery::idempotent) {
        bytes += header.kind == Kind::ack ? acknowledge(extend(header.psn)) : 0;
    } else {
        for (uint64_t psn = oldest_, end = extend(header.expected); psn < end; psn++) {
            bytes += acknowledge(psn);
        }
    }
    if (model_.recovery == Recovery::selective) {
        for (const int16_t offset : header.recent) {
            bytes += offset == Header::no_offset ? 0 : acknowledge(extend(header.psn + offset));
        }
        for (uint64_t bits = header.bitmap; bits != 0; bits &= bits - 1) {
            bytes += acknowledge(extend(header.first_in_bitmap() + std::countr_zero(bits)));
        }
    }
    for (; !records_.empty() && records_.front().state == State::acknowledged; oldest_++) {
        if (records_.front().ends_message) {
            message_completed();
        }
        records_.pop_front();
    }
    return bytes;
}

// A probe is quicker than data, so its RTT is not taken.
void ReliableQp::on_ack(const Packet& packet, const Header& header, uint32_t bytes) {
    const Time rtt = now() - header.sent - header.held_ns * ns;
    if (header.kind != Kind::probe_ack) {
        rtt_deviation_ += srtt_ == 0 ? rtt / 2 : (std::abs(rtt - srtt_) - rtt_deviation_) / 4;
        srtt_ += srtt_ == 0 ? rtt : (rtt - srtt_) / 8;
        longest_rtt_ = std::max(rtt, longest_rtt_ - (longest_rtt_ - rtt) / 64);

        const Time hop_delay = std::max(header.csig - 1, 0) * network_.csig_unit();
        stack_.counts.peak_hop_delay = std::max(stack_.counts.peak_hop_delay, hop_delay);
        control_->on_ack(now(), {.rtt = rtt,
                                 .srtt = srtt_,
                                 .hop_delay = hop_delay,
                                 .bytes = bytes,
                                 .inflight = static_cast<uint32_t>(inflight_),
                                 .trigger_size = static_cast<uint16_t>(size_of(header.payload)),
                                 .marked = header.marked});
    }
    const uint64_t psn = std::min(extend(header.psn), highest_acknowledged_);
    paths_.delivered(packet.plane, {.entropy = packet.entropy,
                                    .rtt = rtt,
                                    .packets = std::max((bytes + known_.mtu - 1) / known_.mtu, 1U),
                                    .room = room(),
                                    .overtaken = highest_acknowledged_ - psn,
                                    .marked = header.marked});
}

void ReliableQp::on_trimmed(const Header& header) {
    const Record* record = find(extend(header.psn));
    if (record != nullptr && record->state == State::in_air && record->sent == header.sent) {
        const uint32_t size = write_off(extend(header.psn));
        control_->on_trim(now(), {.rtt = now() - header.sent,
                                  .bytes = size,
                                  .inflight = static_cast<uint32_t>(inflight_)});
    }
}

void ReliableQp::tell_loss(uint32_t bytes) {
    if (bytes > 0) {
        control_->on_loss(now(), bytes);
    }
}

// The window pays for the one packet that is known to be lost, and not for all that are resent.
void ReliableQp::go_back(const Header& header) {
    if (header.sent < went_back_) {
        return;
    }
    went_back_ = now();
    stack_.counts.go_backs++;
    write_off_sent_before(never);
    tell_loss(header.kind == Kind::trimmed ? 0 : known_.mtu);
}

// How far a packet with this RTT may overtake others, as in RACK.
Time ReliableQp::reorder_window(Time rtt) const {
    return model_.sprays() ? std::max<Time>(longest_rtt_ - rtt, 0) + known_.base_rtt * 3 / 4 : 0;
}

void ReliableQp::detect_loss(const Header& header) {
    if (model_.recovery == Recovery::go_back_n) {
        const Departure* oldest = oldest_in_air();
        const bool is_missing = oldest != nullptr && oldest->sent < header.sent;
        if (header.kind == Kind::probe_ack ? is_missing : header.kind != Kind::ack) {
            go_back(header);
        }
    } else if (header.kind != Kind::trimmed) {
        overtaken_until_ = std::max(overtaken_until_, header.sent);
        const Time rtt = now() - header.sent - header.held_ns * ns;
        tell_loss(write_off_sent_before(header.sent - reorder_window(rtt)));
    }
}

void ReliableQp::on_reply(const Packet& packet) {
    if (has_failed()) {
        return;
    }
    const Header header = header_of(packet);
    // Any reply shows that the path lives.
    retries_ = 0;
    if (credit_) {
        credit_->on_grant(now(), header.credit);
        credit_patience_ = credit_->patience(now());
    }
    if (header.kind != Kind::grant) {
        const uint32_t bytes = take_acknowledgements(header);
        timeout_from_ = quiet_since_ = now();
        progress_at_ = header.kind != Kind::probe_ack || bytes > 0 ? now() : progress_at_;
        if (header.kind == Kind::trimmed) {
            on_trimmed(header);
        } else {
            on_ack(packet, header, bytes);
        }
        detect_loss(header);
    }
    watch();
    wake();
}

Time ReliableQp::timeout() const {
    const uint32_t linear = flow_.world.scenario.transport.linear_retries;
    Time wait = stack_.timeout;
    for (uint32_t retry = linear; retry < retries_ && wait < longest_timeout; retry++) {
        wait *= 2;
    }
    return std::max(wait, 2 * srtt_ + 4 * rtt_deviation_);
}

Time ReliableQp::timeout_due() {
    if (inflight_ > 0) {
        return std::max(timeout_from_, oldest_in_air()->sent) + timeout();
    }
    return lacks_credit_ ? timeout_from_ + std::max(timeout(), credit_patience_) : never;
}

// A known hole needs only a probe that leaves late enough to decide it. The wait grows with the
// silence, so that probes do not pile up behind a pause.
Time ReliableQp::probe_due() {
    const Departure* oldest = oldest_in_air();
    if (oldest == nullptr || must_probe_) {
        return never;
    }
    const Time floor = flow_.world.scenario.transport.timer_floor;
    const Time least = std::max(floor, (quiet_since_ - progress_at_) / 4);
    const Time srtt = srtt_ > 0 ? srtt_ : known_.base_rtt;
    if (oldest->sent < overtaken_until_) {
        return std::max(oldest->sent + reorder_window(known_.base_rtt),
                        quiet_since_ + std::max(least, srtt / 2));
    }
    return std::max(oldest->sent, quiet_since_) + std::max(least, 2 * srtt);
}

// A window may shrink and close behind packets that have not asked for an ACK.
Time ReliableQp::ack_due() const {
    return unacknowledged_ > 0 ? latest_arrived_ + known_.base_rtt / 2 : never;
}

void ReliableQp::watch() {
    arm_timer(std::min({ack_due(), timeout_due(), probe_due()}));
}

void ReliableQp::on_timeout() {
    const Transport& transport = flow_.world.scenario.transport;
    if (inflight_ == 0) {
        must_probe_ = true;
    } else {
        stack_.counts.timeouts++;
        const Time sent_before = model_.sprays() ? now() - timeout() / 2 : never;
        const uint32_t lost = write_off_sent_before(sent_before);
        // On one path, silence is an outage rather than a queue.
        tell_loss(model_.sprays() ? lost : known_.mtu);
        went_back_ = now();
    }
    timeout_from_ = now();
    if (model_.is_uet) {
        paths_.move();
    }
    if (++retries_ > transport.linear_retries + transport.exponential_retries) {
        fail();
    }
}

void ReliableQp::on_timer() {
    if (ack_due() <= now()) {
        reply(Kind::ack);
    }
    if (timeout_due() <= now()) {
        on_timeout();
    } else if (probe_due() <= now()) {
        must_probe_ = true;
        quiet_since_ = now();
    }
    if (!has_failed()) {
        watch();
        wake();
    }
}

void ReliableQp::describe_arrivals(Header& header) const {
    header.recent.fill(Header::no_offset);
    if (model_.recovery != Recovery::selective || arrivals_.empty()) {
        return;
    }
    for (size_t i = 0; i < std::min<uint64_t>(placed_, recent_.size()); i++) {
        const auto offset = static_cast<int32_t>(recent_[i] - header.psn);
        header.recent[i] = offset == static_cast<int16_t>(offset) ? offset : Header::no_offset;
    }
    const int64_t first = static_cast<int32_t>(header.first_in_bitmap() - expected_);
    const int64_t end = std::min<int64_t>(first + 64, arrivals_.size());
    for (int64_t at = std::max<int64_t>(first, 0); at < end; at++) {
        header.bitmap |= uint64_t{arrivals_[at] != Arrival::missing} << (at - first);
    }
}

void ReliableQp::reply(Kind kind) {
    Header header = latest_;
    header.kind = kind;
    header.held_ns = (now() - latest_arrived_) / ns;
    header.expected = expected_;
    describe_arrivals(header);
    unacknowledged_ = 0;
    stack_.counts.replies++;
    send_reply(header);
}

void ReliableQp::send_grant() {
    stack_.counts.grants++;
    send_reply({.kind = Kind::grant});
}

void ReliableQp::send_reply(Header header) {
    header.credit = static_cast<uint32_t>(granted);
    Packet* packet =
        make_packet(true, latest_path_.plane, latest_path_.entropy, model_.reply_headers);
    network_.nic(packet->source).send(with_header(packet, header));
}

// Returns false for a duplicate. An idempotent receiver would write that again, and has no such
// record: there it serves only to count each byte once.
bool ReliableQp::place(const Header& header) {
    const auto ahead = static_cast<int32_t>(header.psn - expected_);
    if (ahead < 0) {
        return false;
    }
    arrivals_.resize(std::max<size_t>(arrivals_.size(), ahead + 1), Arrival::missing);
    if (arrivals_[ahead] != Arrival::missing) {
        return false;
    }
    arrivals_[ahead] = header.ends_message ? Arrival::ends_message : Arrival::placed;
    stack_.counts.peak_span = std::max<uint64_t>(stack_.counts.peak_span, ahead);
    flow_.placed(header.payload);
    for (; !arrivals_.empty() && arrivals_.front() != Arrival::missing; expected_++) {
        if (arrivals_.front() == Arrival::ends_message) {
            message_arrived();
        }
        arrivals_.pop_front();
    }
    return true;
}

void ReliableQp::on_request(const Packet& packet) {
    latest_ = header_of(packet);
    latest_.marked = packet.marked;
    latest_.csig = packet.csig;
    latest_path_ = {packet.plane, packet.entropy};
    latest_arrived_ = now();
    if (pacer_ != nullptr) {
        pacer_->on_ask(*this, latest_.credit);
    }
    if (latest_.kind == Kind::probe || packet.trim != Trim::whole) {
        reply(latest_.kind == Kind::probe ? Kind::probe_ack : Kind::trimmed);
        return;
    }
    // RoCE sends one NAK for a gap. One for each packet spares it the timeout if a resend is lost.
    if (model_.recovery == Recovery::go_back_n &&
        static_cast<int32_t>(latest_.psn - expected_) > 0) {
        stack_.counts.discarded++;
        reply(Kind::out_of_sequence);
        return;
    }

    const bool is_new = place(latest_);
    flow_.counts.needless_resends += !is_new;
    recent_[placed_++ % recent_.size()] = latest_.psn;
    const bool shows_loss = !model_.sprays() && !arrivals_.empty();
    if (++unacknowledged_ == model_.packets_per_ack || latest_.ack_request || packet.marked ||
        !is_new || shows_loss) {
        reply(Kind::ack);
    }
    arm_timer(ack_due());
}

}  // namespace

std::unique_ptr<Qp> make_reliable_qp(ModelStack& stack, Flow& flow, uint64_t bytes_per_step,
                                     uint32_t number) {
    return std::make_unique<ReliableQp>(stack, flow, bytes_per_step, number);
}

}  // namespace mrc::sim::rival
