// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "support/connection.h"
#include "support/extension_counters.h"
#include "support/handles.h"

namespace selftest {

inline constexpr uint32_t kQkey = 0x1234'5678;
inline constexpr size_t kGrhBytes = sizeof(ibv_grh);
inline constexpr size_t kLongestDatagram = 4096;

// Where management datagrams go, and their size.
inline constexpr uint32_t kGsiQpn = 1;
inline constexpr uint32_t kGsiQkey = 0x8001'0000;
inline constexpr size_t kMadBytes = 256;

struct DatagramOptions {
    uint32_t slots = 16;  // as many receives can be posted, and as many sends
    size_t slot_bytes = kGrhBytes + kLongestDatagram;
    uint32_t qkey = kQkey;
    bool wr_calls = false;  // post through ibv_wr_*()
    bool with_srq = false;
};

// A range of the sender's `source`.
struct Datagram {
    size_t length = 0;
    size_t offset = 0;
    std::optional<uint32_t> immediate;
    unsigned int flags = 0;  // each is signalled too
    uint32_t qkey = kQkey;
    std::vector<ibv_sge> sges;  // in place of length and offset
};

// From INIT to RTS, for a QP in RESET.
std::vector<Transition> datagram_steps(uint32_t qkey = kQkey);

ibv_ah_attr address_from(const Port& port, const ibv_gid& destination);

// A UD QP in RTS. Whatever returns no errno throws on failure.
class DatagramQp {
public:
    explicit DatagramQp(const Place& place, const DatagramOptions& options = {});
    ~DatagramQp();

    void modify(Transition step) const;
    ibv_qp_state state() const;
    // Through RESET, so that it begins a new session and forgets its receives.
    void restart();

    void aim_at(const DatagramQp& peer) { aim_at(peer.port.source.gid, peer.qp->qp_num); }
    void aim_at(const ibv_gid& destination, uint32_t qpn);
    // At the sender of this receive.
    void aim_back(ibv_wc received);

    [[nodiscard]] int try_post(Datagram datagram);
    void post(const Datagram& datagram) { check(try_post(datagram), "cannot post a datagram"); }
    // Awaits the oldest send.
    ibv_wc complete(ibv_wc_status status = IBV_WC_SUCCESS);
    ibv_wc send(const Datagram& datagram) {
        post(datagram);
        return complete();
    }

    // They take the slots of `landing` in turn, and each is blank beforehand.
    void post_receives(size_t count);
    void post_receive(std::vector<ibv_sge> sges);
    // Awaits the oldest receive.
    ibv_wc await_receive(ibv_wc_status status = IBV_WC_SUCCESS);
    std::span<uint8_t> slot(uint64_t id) const;
    // Checks the length, the payload, and that the rest of the slot is blank.
    [[nodiscard]] testing::AssertionResult holds(const ibv_wc& received, const DatagramQp& sender,
                                                 const Datagram& datagram) const;

    const DatagramOptions options;
    Port port;
    Buffer source;  // holds a pattern
    Buffer landing;
    Cq send_cq;
    Cq recv_cq;
    SrqHandle srq;
    Qp qp;
    Ah target;
    uint32_t target_qpn = 0;
    Counters counters;
    ExtensionCounters extension;

private:
    int post_send(Datagram& datagram) const;
    int call_wr(const Datagram& datagram) const;

    uint64_t sends_posted_ = 0;
    uint64_t sends_completed_ = 0;
    uint64_t receives_posted_ = 0;
    uint64_t receives_completed_ = 0;
};

// Sends one to a peer that it is aimed at, and checks what arrives. Returns the receive.
ibv_wc expect_delivery(DatagramQp& sender, DatagramQp& receiver, const Datagram& datagram);

}  // namespace selftest
