// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <variant>

#include "control/client.h"

namespace mrc::control {

enum class Group : uint8_t { ev, change, path };
enum class Object : uint8_t { device, port, format, ev_profile, cc_profile };

struct EvEvent : EvSlot {
    uint64_t profile = 0;
};

struct ChangeEvent {
    Object object = Object::device;
    uint64_t id = 0;    // of the profile, or the number of the port
    uint8_t state = 0;  // a ProfileState; 1 for an active port; 0 for a device being deleted
};

struct PeerPortsEvent {
    Address remote{};
    uint64_t profile = 0;
    uint32_t peer_ports = 0;  // bit N for port N
};

// Stands where the events that the socket had no room for would have.
struct LostEvents {
    Group group = Group::ev;
    uint32_t count = 0;
};

struct Event {
    std::string device;
    std::variant<EvEvent, ChangeEvent, LostEvents, PeerPath, PeerPortsEvent> what;
};

// The events of every device in the caller's network namespace. Each that happens after the
// constructor has returned is either reported or counted as lost, once. Throws Error.
// For one thread at a time.
class Listener {
public:
    explicit Listener(const std::vector<Group>& groups);

    // Readable when read() has work.
    int fd() const { return socket_.fd(); }
    // Never blocks. Under a flood it returns early, and fd() stays readable.
    std::vector<Event> read();
    // The kernel doubles this, after limiting it to net.core.rmem_max.
    void set_buffer_size(int bytes) { socket_.set_receive_buffer(bytes); }

private:
    using Stream = std::pair<std::string, Group>;
    using Sequences = std::map<Stream, uint32_t>;

    Sequences ask_sequences();
    void accept(uint8_t command, const Attributes& message, std::vector<Event>& events);
    void accept_path(const std::string& device, const Attributes& message,
                     std::vector<Event>& events);
    bool advance(const Stream& stream, uint32_t sequence, std::vector<Event>& events);
    void count_lost_tails(const Sequences& sent, std::vector<Event>& events);
    bool readable() const;

    std::vector<Group> groups_;
    Client client_;
    Socket socket_;
    Sequences latest_;  // reported or counted
    bool overrun_ = false;
};

}  // namespace mrc::control
