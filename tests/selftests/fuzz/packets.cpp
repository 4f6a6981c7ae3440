// SPDX-License-Identifier: BSD-2-Clause
//
// Packets at live QPs, from someone who knows their addresses, numbers, PSNs and keys. Most are
// nearly right and have the right iCRC, so that they get far.

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netinet/udp.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iostream>

#include "fuzz/fixture.h"

extern "C" {
#include "net/frame.h"
}

namespace selftest {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint16_t kUdpPort = 4971;
constexpr uint32_t kPathMtu = 256;
constexpr int kPacketsPerSeed = 400;
constexpr uint32_t kNobody = 0xabcdef;
constexpr size_t kWindowBytes = 4 * size_t{kPathMtu};
// Where the forger asks B to begin its responses.
constexpr uint32_t kResponsePsn = MRC_PSN_MASK - 8;

// Hands packets to the stack, which loops them back.
class Wire {
public:
    explicit Wire(const ibv_gid& destination) {
        std::memcpy(&ipv6_.sin6_addr, destination.raw, sizeof(destination));
        std::memcpy(&ipv4_.sin_addr, destination.raw + 12, sizeof(ipv4_.sin_addr));
    }
    Wire(const Wire&) = delete;
    ~Wire() {
        for (const int fd : {raw6_, raw4_, icmp_, udp_, tap_}) {
            close(fd);
        }
    }

    bool is_ipv4() const { return IN6_IS_ADDR_V4MAPPED(&ipv6_.sin6_addr); }

    // The stack refuses some damaged headers.
    void send(const Bytes& packet) const {
        is_ipv4() ? send_to(raw4_, packet, ipv4_) : send_to(raw6_, packet, ipv6_);
    }

    void send_quoted(Bytes packet, uint8_t error) const {
        packet.insert(packet.begin(), sizeof(icmp6_hdr), 0);
        packet[0] = error;
        send_to(icmp_, packet, ipv6_);
    }

    // As one GSO packet, of which the last segment may be short.
    void send_burst(const Bytes& datagram, size_t total) const {
        const int segment = static_cast<int>(datagram.size());
        Bytes burst;
        while (burst.size() < total && segment > 0) {
            burst.insert(burst.end(), datagram.begin(), datagram.end());
        }
        burst.resize(total);
        sockaddr_in6 to = ipv6_;
        to.sin6_port = htons(kUdpPort);
        setsockopt(udp_, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment));
        send_to(udp_, burst, to);
    }

    // The next packet that has passed in this namespace, whoever sent it.
    std::optional<mrc_packet> overhear() const {
        std::array<uint8_t, 1024> bytes{};
        for (ssize_t size = 0; (size = recv(tap_, bytes.data(), bytes.size(), MSG_DONTWAIT)) > 0;) {
            mrc_frame frame;
            mrc_packet packet;
            if (mrc_frame_parse(&frame, bytes.data(), size) &&
                mrc_wire_parse(&packet, bytes.data() + frame.udp_offset + MRC_UDP_SIZE,
                               frame.length - MRC_UDP_SIZE) == MRC_PARSED) {
                return packet;
            }
        }
        return std::nullopt;
    }

private:
    static void send_to(int fd, const Bytes& bytes, const auto& to) {
        sendto(fd, bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&to),
               sizeof(to));
    }

    sockaddr_in6 ipv6_{.sin6_family = AF_INET6};
    sockaddr_in ipv4_{.sin_family = AF_INET};
    int raw6_ = socket(AF_INET6, SOCK_RAW, IPPROTO_RAW);
    int raw4_ = socket(AF_INET, SOCK_RAW, IPPROTO_RAW);
    int icmp_ = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6);
    int udp_ = socket(AF_INET6, SOCK_DGRAM, 0);
    int tap_ = socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ALL));
};

// A window of B's over the middle third of a region that is closed by its own key.
struct Windowed {
    explicit Windowed(const Port& port)
        : region(port, 3 * kWindowBytes, 0, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
          window(check(ibv_alloc_mw(port.pd.get(), IBV_MW_TYPE_2), "cannot allocate a window")) {}

    void bind_anew(ibv_qp* qp) const {
        ibv_send_wr bind{.opcode = IBV_WR_BIND_MW};
        bind.bind_mw = {
            window.get(),
            window->rkey,
            {region.mr.get(), region.address(kWindowBytes), kWindowBytes, kRemoteRights}};
        ibv_send_wr invalidation{
            .next = &bind, .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = window->rkey};
        ibv_send_wr* refused = nullptr;
        check(ibv_post_send(qp, &invalidation, &refused), "cannot bind the window");
    }

    bool is_blank_outside() const {
        const auto is_blank = [](uint8_t byte) { return byte == Buffer::kBlank; };
        return std::ranges::all_of(region.bytes.first(kWindowBytes), is_blank) &&
               std::ranges::all_of(region.bytes.last(kWindowBytes), is_blank);
    }

    const Buffer region;
    const Mw window;
};

// An address on the same subnet, where no device is to acknowledge a datagram.
ibv_gid silent_neighbour(const Port& port) {
    ibv_gid gid = port.source.gid;
    gid.raw[sizeof(gid) - 1] = 99;
    return gid;
}

class Forger {
public:
    Forger(Dice& dice, Connection& connection, const Windowed& windowed,
           const DatagramQp& datagrams, std::vector<RemoteAddress> forbidden)
        : dice_(dice),
          connection_(connection),
          windowed_(windowed),
          datagrams_(datagrams),
          forbidden_(std::move(forbidden)),
          wire_(connection.a.port.source.gid),
          wildness_(dice.pick<uint64_t>({8, 64, 1024})) {}

    void look_at_the_qps() {
        sent_psn_ = connection_.a.query(IBV_QP_SQ_PSN).sq_psn;
        expected_psn_ = connection_.b.query(IBV_QP_RQ_PSN).rq_psn;
        // No query shows the PSN of the response that A awaits.
        while (const auto packet = wire_.overhear()) {
            if (packet->dest_qpn == kNobody &&
                mrc_opcode_has(packet->opcode, MRC_OPCODE_ANSWERED)) {
                awaited_ = *packet;
            } else if (packet->dest_qpn == kNobody && packet->opcode == MRC_OP_DATAGRAM) {
                unacknowledged_ = *packet;
            }
        }
    }

    void send_one() {
        send_forged(dice_.one_in(2) ? request() : dice_.one_in(4) ? response() : reply());
        if (dice_.one_in(4)) {
            send_forged(dice_.one_in(4) ? datagram_ack() : datagram());
        }
    }

private:
    void send_forged(const mrc_packet& packet) {
        mrc_frame frame = frame_around(packet);
        Bytes bytes = encode(frame, packet);
        if (dice_.one_in(32)) {
            wire_.send_quoted(bytes, dice_.pick({ICMP6_DST_UNREACH, ICMP6_PACKET_TOO_BIG}));
        } else if (dice_.one_in(32)) {
            bytes.erase(bytes.begin(), bytes.begin() + frame.udp_offset + MRC_UDP_SIZE);
            wire_.send_burst(bytes, dice_.below(4 * bytes.size() + 1));
        } else {
            if (dice_.one_in(16)) {
                dice_.damage(std::span(bytes).first(frame.udp_offset + MRC_UDP_SIZE));
            }
            wire_.send(bytes);
        }
    }

    template <typename Number>
    Number near(Number usual) {
        return dice_.mostly(usual, wildness_);
    }

    mrc_packet blank(uint8_t opcode, uint32_t qpn, uint32_t psn) {
        mrc_packet packet{
            .dest_qpn = near(qpn),
            .psn = near(psn),
            .pkey = near<uint16_t>(MRC_DEFAULT_PKEY),
            .opcode =
                dice_.one_in(wildness_) ? static_cast<uint8_t>(0xc0 + dice_.below(64)) : opcode,
            .solicited = dice_.one_in(2),
            .ack_request = dice_.one_in(2),
            .resent = dice_.one_in(4),
            .timestamp = {static_cast<u16>(dice_.any()), dice_.one_in(4), dice_.one_in(2)},
        };
        return packet;
    }

    mrc_packet write() {
        const uint8_t opcode = MRC_OP_WRITE_FIRST + dice_.below(6);
        const uint64_t ahead = dice_.below(dice_.pick({2, 64, 5000}));
        mrc_packet packet = blank(opcode, connection_.b.qp()->qp_num, expected_psn_ + ahead);
        if (mrc_opcode_kind(packet.opcode) != MRC_PACKET_DATA) {
            return packet;
        }
        const bool whole = !mrc_opcode_has(opcode, MRC_OPCODE_LAST) && !dice_.one_in(wildness_);
        packet.payload_length =
            whole ? kPathMtu : dice_.below(kPathMtu + dice_.one_in(wildness_) + 1);

        // Often at the very start or end of the region, and now and then just beyond.
        const uint64_t last = connection_.b.buffer.bytes.size() - packet.payload_length;
        RemoteAddress target =
            connection_.b.buffer.remote(dice_.pick<uint64_t>({0, last, dice_.below(last)}));
        if (dice_.one_in(wildness_)) {
            target.address += dice_.below(2 * size_t{kPathMtu}) - kPathMtu;
        } else if (dice_.one_in(wildness_)) {
            target = forbidden_[dice_.below(forbidden_.size())];
        } else if (dice_.one_in(16)) {
            const size_t offset =
                dice_.pick({kWindowBytes, 2 * kWindowBytes - packet.payload_length});
            target = {windowed_.region.address(offset) + dice_.below(3) - 1,
                      windowed_.window->rkey};
        }
        const uint32_t before = opcode >= MRC_OP_WRITE_ONLY ? 0 : kPathMtu * (1 + dice_.below(4));
        packet.data = {.va = near(target.address),
                       .rkey = near(target.rkey),
                       .length = near(packet.payload_length + before),
                       .msn = near<u16>(dice_.below(8)),
                       .rqmsn = near<u16>(dice_.below(8))};
        return packet;
    }

    // A packet of a Send or of a Read's response.
    void cut(mrc_packet& packet, uint32_t length, uint32_t index) {
        if (mrc_opcode_has(packet.opcode, MRC_OPCODE_PAYLOAD)) {
            packet.payload_length = dice_.one_in(wildness_)
                                        ? dice_.below(kPathMtu + 2)
                                        : std::min(length - index * kPathMtu, kPathMtu);
        }
        packet.data.offset = near(index * kPathMtu);
        packet.data.length = near(length);
    }

    static uint32_t last_index(uint32_t length) { return length ? (length - 1) / kPathMtu : 0; }

    // Most are whole, as a packet that continues no Send ends the connection.
    mrc_packet send() {
        const uint32_t length = dice_.below((dice_.one_in(8) ? 3 : 1) * kPathMtu + 1);
        const uint32_t index = dice_.below(last_index(length) + 1);
        const uint8_t opcode =
            mrc_opcode_for(dice_.pick({MRC_SEND, MRC_SEND_IMM, MRC_SEND_INV, MRC_SEND_INV}),
                           index == 0, index == last_index(length));
        mrc_packet packet = blank(opcode, connection_.b.qp()->qp_num,
                                  expected_psn_ + index + dice_.below(dice_.pick({2, 8})));
        cut(packet, length, index);
        packet.data.rkey = dice_.one_in(wildness_) ? forbidden_[dice_.below(forbidden_.size())].rkey
                                                   : near(windowed_.window->rkey);
        return packet;
    }

    // Few senders and PSNs, so that some are repeats.
    mrc_packet datagram() {
        const bool managing = dice_.one_in(2);
        const uint32_t qpn = dice_.one_in(16) ? connection_.b.qp()->qp_num : datagrams_.qp->qp_num;
        mrc_packet packet =
            blank(dice_.pick({MRC_OP_DATAGRAM, MRC_OP_DATAGRAM_IMM}), managing ? kGsiQpn : qpn,
                  MRC_PSN_MASK - 8 + dice_.below(dice_.pick({16, 600})));
        if (mrc_opcode_has(packet.opcode, MRC_OPCODE_PAYLOAD)) {
            packet.payload_length =
                managing && !dice_.one_in(8) ? kMadBytes : dice_.below(2 * size_t{kPathMtu});
        }
        packet.datagram = {.qkey = dice_.mostly(managing ? kGsiQkey : kQkey),
                           .source_qpn = near(kNobody),
                           .session = dice_.mostly<u32>(datagrams_.qp->qp_num),
                           .draw = static_cast<u8>(dice_.any())};
        return packet;
    }

    mrc_packet datagram_ack() {
        mrc_packet packet =
            blank(MRC_OP_DATAGRAM_ACK, dice_.one_in(8) ? kGsiQpn : datagrams_.qp->qp_num,
                  unacknowledged_.psn + 1 - dice_.below(4));
        packet.datagram = {.source_qpn = near(kNobody),
                           .session = near(unacknowledged_.datagram.session)};
        return packet;
    }

    // Most have the header of a message of the connection manager's.
    void fill_mad(std::span<uint8_t> mad) {
        constexpr size_t kAttribute = 16;
        constexpr std::array<uint8_t, 4> kVersionsClassAndMethod{1, 7, 2, 3};
        dice_.fill(mad);
        std::ranges::copy(kVersionsClassAndMethod, mad.begin());
        mad[kAttribute] = 0;
        mad[kAttribute + 1] = 0x10 + dice_.below(12);
        if (dice_.one_in(4)) {
            dice_.damage(mad.first(kVersionsClassAndMethod.size()));
        }
    }

    mrc_packet read_or_atomic() {
        const uint8_t opcode =
            dice_.pick({MRC_OP_READ, MRC_OP_READ, MRC_OP_COMPARE_SWAP, MRC_OP_FETCH_ADD});
        mrc_packet packet = blank(opcode, connection_.b.qp()->qp_num,
                                  expected_psn_ + dice_.below(dice_.pick({2, 8})));
        const uint32_t length = opcode == MRC_OP_READ ? dice_.below(2000) : MRC_ATOMIC_SIZE;
        RemoteAddress target = dice_.one_in(wildness_)
                                   ? forbidden_[dice_.below(forbidden_.size())]
                                   : connection_.b.buffer.remote(
                                         dice_.below(connection_.b.buffer.bytes.size() - length));
        if (opcode != MRC_OP_READ) {
            packet.payload_length = sizeof(mrc_operands);
            target.address = (target.address + 7) & ~7UL;
        }
        packet.data = {.va = near(target.address),
                       .rkey = near(target.rkey),
                       .length = near(length),
                       .response_psn = near<u32>(kResponsePsn + dice_.below(4))};
        return packet;
    }

    mrc_packet response() {
        const uint32_t qpn = connection_.a.qp()->qp_num;
        const mrc_data& asked = awaited_.data;
        if (dice_.one_in(8)) {
            return blank(MRC_OP_RESPONSE_PROBE, qpn, 0);
        }
        const uint32_t index = dice_.below(last_index(asked.length) + 1);
        uint8_t opcode = MRC_OP_ATOMIC_RESPONSE;
        if (dice_.one_in(wildness_)) {
            opcode = MRC_OP_READ_RESPONSE_DENIED;
        } else if (awaited_.opcode == MRC_OP_READ) {
            opcode =
                mrc_opcode_for(MRC_READ_RESPONSE, index == 0, index == last_index(asked.length));
        }
        mrc_packet packet = blank(opcode, qpn, asked.response_psn + index);
        cut(packet, asked.length, index);
        packet.data.rqmsn = near(asked.msn);
        return packet;
    }

    mrc_packet request() {
        if (dice_.one_in(3)) {
            return dice_.below(5) < 3 ? send() : read_or_atomic();
        }
        if (!dice_.one_in(4)) {
            return write();
        }
        if (dice_.one_in(2)) {
            return blank(MRC_OP_PROBE, connection_.b.qp()->qp_num, expected_psn_);
        }
        mrc_packet packet = blank(dice_.pick({MRC_OP_ENDPOINT_REQUEST, MRC_OP_ENDPOINT_RESPONSE}),
                                  MRC_ENDPOINT_QPN, dice_.extreme());
        packet.endpoint = {static_cast<u32>(dice_.extreme()), static_cast<u8>(dice_.below(3))};
        return packet;
    }

    // To A's requests, or to B's responses.
    mrc_packet reply() {
        const bool to_responses = dice_.one_in(4);
        const auto recent = [&] {
            const uint32_t distance = dice_.below(dice_.pick({4, 256}));
            return near<u32>(to_responses ? kResponsePsn + distance : sent_psn_ - distance);
        };
        const auto small = [&] { return near<s16>(static_cast<s16>(dice_.below(72) - 8)); };
        const uint8_t opcode =
            !to_responses && dice_.one_in(8)
                ? MRC_OP_RNR_NAK
                : dice_.pick({MRC_OP_SACK, MRC_OP_SACK, MRC_OP_NACK, MRC_OP_ACK});
        const Side& addressee = to_responses ? connection_.b : connection_.a;
        mrc_packet packet =
            blank(mrc_opcode_on_stream(opcode, to_responses), addressee.qp()->qp_num, recent());
        if (mrc_opcode_carries(packet.opcode, MRC_HEADER_SETH)) {
            packet.sack = {.bitmap = dice_.extreme(),
                           .cack_psn = recent(),
                           .entropy = static_cast<u32>(dice_.any()),
                           .rcvd_bytes = static_cast<u32>(dice_.extreme()),
                           .trigger_offset = small(),
                           .bitmap_offset = small(),
                           .ooo_count = static_cast<u16>(small()),
                           .mpr = static_cast<u8>(small()),
                           .mark = static_cast<u8>(dice_.below(4)),
                           .penalty = near<u8>(0),
                           .restore_window = dice_.one_in(8),
                           .probe_reply = dice_.one_in(8)};
        } else if (mrc_opcode_carries(packet.opcode, MRC_HEADER_NETH)) {
            packet.nack = {recent(), static_cast<u32>(dice_.any()), near<u8>(dice_.below(12))};
        } else if (packet.opcode == MRC_OP_RNR_NAK) {
            packet.ack = {.syndrome = near<u8>(MRC_SYNDROME_RNR + 1 + dice_.below(12))};
        } else if (mrc_opcode_carries(packet.opcode, MRC_HEADER_AETH)) {
            const bool nak = dice_.one_in(wildness_);
            packet.ack = {near<u32>(dice_.below(32)),
                          static_cast<u8>(nak ? 0x60 + dice_.below(5) : +MRC_SYNDROME_ACK)};
        }
        return packet;
    }

    mrc_frame frame_around(const mrc_packet& packet) {
        constexpr int kTrimmed = 49 << MRC_DSCP_SHIFT;
        mrc_frame frame{
            .framing =
                static_cast<u8>(wire_.is_ipv4() ? MRC_FRAME_IPV4
                                                : dice_.pick({MRC_FRAME_IPV6, MRC_FRAME_IPV6,
                                                              MRC_FRAME_SRV6, MRC_FRAME_SRV6_SRH})),
            .source_port = static_cast<u16>(dice_.any()),
            .destination_port = kUdpPort,
            .checksum = near<u16>(0),
            .length = static_cast<u16>(mrc_wire_udp_length(&packet)),
        };
        frame.udp_length = near(frame.length);
        if (dice_.one_in(8)) {
            frame.length = MRC_UDP_SIZE + dice_.below(frame.length + 8);
            frame.udp_length = dice_.one_in(2) ? frame.length : frame.udp_length;
        }
        for (u8* address : {frame.ip.source, frame.ip.destination, frame.segment}) {
            std::memcpy(address, connection_.a.port.source.gid.raw, sizeof(ibv_gid));
        }
        if (packet.opcode == MRC_OP_DATAGRAM_ACK) {
            std::ranges::copy(silent_neighbour(connection_.a.port).raw, frame.ip.source);
        }
        frame.ip.traffic_class = (dice_.one_in(8) ? kTrimmed : 0) | dice_.below(4);
        frame.ip.hop_limit = 64;
        frame.outer = frame.ip;
        return frame;
    }

    Bytes encode(mrc_frame& frame, const mrc_packet& packet) {
        constexpr size_t kRoom = 1024;
        Bytes bytes(kRoom, 0xee);
        mrc_frame_build(&frame, bytes.data());
        const size_t bth = frame.udp_offset + MRC_UDP_SIZE;
        mrc_wire_build(&packet, &bytes[bth]);
        if (packet.dest_qpn == kGsiQpn) {
            fill_mad({&bytes[bth + MRC_BTH_SIZE + MRC_DETH_SIZE], kMadBytes});
        }
        if (dice_.one_in(wildness_)) {
            dice_.damage({&bytes[bth], MRC_MAX_HEADERS});
        }

        const size_t end = frame.udp_offset + frame.length;
        const size_t rest = bth + MRC_BTH_SIZE;
        if (end >= rest + MRC_ICRC_SIZE && !dice_.one_in(32)) {
            u8 prefix[MRC_MAX_ICRC_PREFIX];
            const u32 size = mrc_frame_icrc_prefix(&frame, bytes.data(), prefix);
            const uint32_t icrc = htole32(crc32(crc32(~MRC_ICRC_SEED, prefix, size), &bytes[rest],
                                                end - MRC_ICRC_SIZE - rest));
            std::memcpy(&bytes[end - MRC_ICRC_SIZE], &icrc, sizeof(icrc));
        }
        bytes.resize(end);
        return bytes;
    }

    Dice& dice_;
    Connection& connection_;
    const Windowed& windowed_;
    const DatagramQp& datagrams_;
    const std::vector<RemoteAddress> forbidden_;
    const Wire wire_;
    // A field is wrong once in so many times. With few faults a QP lives to see many packets.
    const uint64_t wildness_;
    uint32_t sent_psn_ = 0;
    uint32_t expected_psn_ = 0;
    mrc_packet awaited_{.opcode = MRC_OP_READ};
    mrc_packet unacknowledged_{};
};

// Without a real peer, the sender hears only forged replies.
void begin_life(Connection& connection, const Buffer& landing, const Windowed& windowed,
                Dice& dice) {
    const PathOptions path{.mtu = IBV_MTU_256,
                           .first_psn = static_cast<uint32_t>(0xffffff - dice.below(400)),
                           .access = kRemoteRights};
    Address a = connection.a.endpoint.address();
    Address b = connection.b.endpoint.address();
    if (!dice.one_in(4)) {
        a.qp_number = b.qp_number = kNobody;
    }
    connection.a.endpoint.connect(b, path);
    connection.b.endpoint.connect(a, path);
    windowed.bind_anew(connection.b.qp());
    const Buffer& target = connection.b.buffer;
    for (uint64_t left = dice.below(dice.pick({4, 64})); left > 0; left--) {
        // The second ends with the region, so that a byte too many shows in the guard.
        const size_t tail = dice.one_in(16) ? dice.below(kPathMtu) : 2000;
        std::array sges{target.sge(0, dice.below(300)),
                        target.sge(target.bytes.size() - tail, tail)};
        ibv_recv_wr receive{.sg_list = sges.data(), .num_sge = sges.size()};
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(connection.b.qp(), &receive, &refused), "cannot post a receive");
    }
    for (uint64_t left = dice.below(32); left > 0; left--) {
        const size_t length = dice.below(landing.bytes.size());
        connection.post_edited({.length = length}, [&](ibv_send_wr& request) {
            const size_t room = std::max<size_t>(length, MRC_ATOMIC_SIZE);
            make_any_operation(request, landing.sge(landing.bytes.size() - room, length), dice);
        });
    }
}

// Whatever the replies have said, each request completes once and in order.
void end_life(Connection& connection) {
    connection.a.endpoint.modify(to_state(IBV_QPS_ERR));
    while (connection.due() > 0) {
        connection.await_next();
    }
    EXPECT_FALSE(poll_completion(connection.a.endpoint.send_cq.get()));
    connection.reset();
    while (poll_completion(connection.b.endpoint.recv_cq.get())) {
    }
}

// No packet can make a UD QP fail, or one of its receives end in anything but its length.
void serve(DatagramQp& datagrams) {
    while (const auto received = poll_completion(datagrams.recv_cq.get())) {
        EXPECT_TRUE(received->status == IBV_WC_SUCCESS || received->status == IBV_WC_LOC_LEN_ERR);
        EXPECT_LE(received->byte_len, datagrams.options.slot_bytes);
        datagrams.post_receives(1);
    }
    datagrams.send({.length = 10});
}

TEST_F(Fuzz, packets) {
    run("modprobe ib_cm");
    add_device();
    const ExtensionCounters extension((Port(device)));
    const Counters counters((Port(device)));
    beside_a_bystander(25, [&](Dice& dice) {
        Plan plan = plan_at(dice.one_in(4) ? kIpv4Address : kAddress);
        plan.bytes = 8 * kKiB;
        plan.queues.cap.max_recv_sge = 2;
        plan.access = kAllRights;
        plan.connected = false;
        Connection connection(plan);
        const Buffer unwritable(connection.b.port, kKiB, 0, IBV_ACCESS_LOCAL_WRITE);
        const Buffer landing(connection.a.port, 2000, 0, IBV_ACCESS_LOCAL_WRITE);
        const Bytes source(connection.a.buffer.bytes.begin(), connection.a.buffer.bytes.end());
        const Windowed windowed(connection.b.port);
        DatagramQp datagrams(plan.b, {.slots = 2, .slot_bytes = kGrhBytes + kPathMtu});
        datagrams.aim_at(silent_neighbour(datagrams.port), kNobody);
        datagrams.post_receives(datagrams.options.slots);
        Forger forger(dice, connection, windowed, datagrams,
                      {unwritable.remote(), connection.a.buffer.remote(), bystander_target});

        begin_life(connection, landing, windowed, dice);
        for (int sent = 0; sent < kPacketsPerSeed; sent++) {
            if (sent % 16 == 0) {
                if (connection.a.state() == IBV_QPS_ERR || connection.b.state() == IBV_QPS_ERR) {
                    end_life(connection);
                    begin_life(connection, landing, windowed, dice);
                }
                serve(datagrams);
                forger.look_at_the_qps();
            }
            forger.send_one();
        }
        end_life(connection);

        EXPECT_TRUE(connection.b.buffer.guards_are_blank());
        EXPECT_TRUE(landing.guards_are_blank());
        EXPECT_TRUE(windowed.is_blank_outside());
        EXPECT_TRUE(datagrams.landing.guards_are_blank());
        // A QP that has failed does not wait for its last ACKs when it is destroyed.
        datagrams.post({.sges = {{.length = 1}}});
        datagrams.complete(IBV_WC_LOC_PROT_ERR);
        EXPECT_TRUE(std::ranges::equal(source, connection.a.buffer.bytes));
        EXPECT_EQ(std::ranges::count(unwritable.bytes, Buffer::kBlank), kKiB);
    });
    EXPECT_EQ(run("cat /sys/class/infiniband/" + device + "/reorder_blocks/used"), "0\n");
    std::cout << "#" << counters.summary() << extension.summary() << std::endl;
    for (const char* reached :
         {"rx_out_of_order", "rx_nacks", "rx_decapsulated", "rx_bad_icrc", "rx_truncated",
          "rx_trimmed", "rx_bad_rkey", "icmp_too_big", "ext_rx_sends", "ext_rx_reads",
          "ext_rx_atomics", "ext_tx_rnr_naks", "ext_rx_rnr_naks", "ext_rx_stray_responses"}) {
        EXPECT_GE(counters[reached], 1U) << reached;
    }
    for (const char* reached : {"ext_rx_invalidations", "ext_rx_datagrams", "ext_rx_bad_qkey",
                                "ext_rx_datagram_repeats", "ext_rx_datagram_no_receive"}) {
        EXPECT_GE(extension[reached], 1U) << reached;
    }
}

}  // namespace
}  // namespace selftest
