// SPDX-License-Identifier: BSD-2-Clause
#include "control/listener.h"

#include <poll.h>

#include "control/codec.h"

namespace mrc::control {
namespace {

constexpr size_t kEventsPerRead = 4096;
constexpr int kBufferSize = 4 << 20;

constexpr const char* kGroups[] = {MRC_MCGRP_EV, MRC_MCGRP_CHANGE, MRC_MCGRP_PATH};
constexpr uint32_t Device::*kSequences[] = {&Device::ev_sequence, &Device::change_sequence,
                                            &Device::path_sequence};

// Sequence numbers wrap.
bool is_after(uint32_t one, uint32_t other) {
    return static_cast<int32_t>(one - other) > 0;
}

}  // namespace

Listener::Listener(const std::vector<Group>& groups) : groups_(groups) {
    set_buffer_size(kBufferSize);
    for (const Group group : groups) {
        socket_.join(kGroups[static_cast<size_t>(group)]);
    }
    latest_ = ask_sequences();
}

// Events lost at the end of a burst leave no gap until the next one, which may never come. So
// after an overrun the devices are asked how far they have got, and the socket is emptied again.
std::vector<Event> Listener::read() {
    std::vector<Event> events;
    const Socket::Handler on_event = [&](uint8_t command, const Attributes& message) {
        accept(command, message, events);
    };
    std::optional<Sequences> sent;
    while (events.size() < kEventsPerRead || !readable()) {
        const Socket::Arrival arrival = socket_.receive_event(on_event);
        if (arrival == Socket::Arrival::overrun) {
            overrun_ = true;
            sent.reset();
        } else if (arrival == Socket::Arrival::none && overrun_ && !sent) {
            sent = ask_sequences();
        } else if (arrival == Socket::Arrival::none) {
            count_lost_tails(sent.value_or(Sequences()), events);
            overrun_ = false;
            break;
        }
    }
    return events;
}

Listener::Sequences Listener::ask_sequences() {
    Sequences sequences;
    for (const Device& device : client_.devices()) {
        for (const Group group : groups_) {
            sequences[{device.name, group}] = device.*kSequences[static_cast<size_t>(group)];
        }
    }
    return sequences;
}

void Listener::accept(uint8_t command, const Attributes& message, std::vector<Event>& events) {
    const std::string device = message.string(kNameAttribute);
    uint32_t sequence = 0;
    if (command == MRC_CMD_EV_NTF) {
        EvEvent event;
        decode(message, event);
        message.get(MRC_A_EV_PROFILE, event.profile);
        message.get(MRC_A_EV_SEQUENCE, sequence);
        if (advance({device, Group::ev}, sequence, events)) {
            events.push_back({device, event});
        }
    } else if (command == MRC_CMD_PATH_NTF) {
        accept_path(device, message, events);
    } else if (command == MRC_CMD_CHANGE_NTF) {
        ChangeEvent event;
        message.get(MRC_A_CHANGE_OBJECT, event.object);
        message.get(MRC_A_CHANGE_ID, event.id);
        message.get(MRC_A_CHANGE_STATE, event.state);
        message.get(MRC_A_CHANGE_SEQUENCE, sequence);
        if (advance({device, Group::change}, sequence, events)) {
            events.push_back({device, event});
        }
        if (event.object == Object::device && event.state == 0) {
            for (const Group group : groups_) {
                latest_.erase({device, group});
            }
        }
    }
}

void Listener::accept_path(const std::string& device, const Attributes& message,
                           std::vector<Event>& events) {
    if (!advance({device, Group::path}, message.number(MRC_A_EV_SEQUENCE).value_or(0), events)) {
        return;
    }
    PeerPath path;
    decode(message, path);
    if (const auto ports = message.number(MRC_A_EV_PEER_PORTS)) {
        events.push_back(
            {device, PeerPortsEvent{path.remote, path.profile, static_cast<uint32_t>(*ports)}});
    } else {
        events.push_back({device, path});
    }
}

// Returns false for an event that is older than the listener, or has been counted as lost.
bool Listener::advance(const Stream& stream, uint32_t sequence, std::vector<Event>& events) {
    // An unknown name is a new device or a renamed one, which has lost nothing without an overrun.
    uint32_t& latest = latest_.try_emplace(stream, overrun_ ? 0 : sequence - 1).first->second;
    if (!is_after(sequence, latest)) {
        const bool name_reused = is_after(latest, ask_sequences()[stream]);
        if (!name_reused) {
            return false;
        }
        latest = 0;
    }
    if (const uint32_t lost = sequence - latest - 1) {
        events.push_back({stream.first, LostEvents{stream.second, lost}});
    }
    latest = sequence;
    return true;
}

void Listener::count_lost_tails(const Sequences& sent, std::vector<Event>& events) {
    for (const auto& [stream, sequence] : sent) {
        uint32_t& latest = latest_[stream];
        if (is_after(sequence, latest)) {
            events.push_back({stream.first, LostEvents{stream.second, sequence - latest}});
            latest = sequence;
        }
    }
}

bool Listener::readable() const {
    pollfd socket{.fd = fd(), .events = POLLIN};
    return poll(&socket, 1, 0) > 0;
}

}  // namespace mrc::control
