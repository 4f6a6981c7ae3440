// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "mrcctl/listing.h"
#include "mrcctl/network.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::Address;
using control::FormatMode;

// A device that may send the probes.
struct Origin {
    DeviceConfig config;
    std::vector<control::Port> ports;
    std::vector<Address> gids;
};

std::vector<Origin> load_origins(control::Client& client, const SurveyOptions& options) {
    std::vector<Origin> origins;
    for (const std::string& name : device_names(client, options.device)) {
        origins.push_back(
            {load_config(client, name), client.ports(name), sources_among(client.addresses(name))});
    }
    return origins;
}

// Like a QP, the probes have one source address on all planes.
std::optional<Address> source_on(const Origin& origin, const SurveyOptions& options,
                                 const Address& remote) {
    const auto source = options.source ? options.source : choose_source(origin.gids, remote);
    return source && std::ranges::count(origin.gids, *source) > 0 ? source : std::nullopt;
}

bool reaches(control::Client& client, const Origin& origin, const Address& source,
             const Address& remote) {
    return source != remote && std::ranges::any_of(origin.ports, [&](const auto& port) {
               return !check_route(client, origin.config.name,
                                   {source, remote, FormatMode::udp, {.port = port.number}})
                           .error;
           });
}

const Origin& choose_origin(control::Client& client, std::span<const Origin> origins,
                            const SurveyOptions& options, const Address& remote) {
    std::vector<const Origin*> fit;
    for (const Origin& origin : origins) {
        if (source_on(origin, options, remote)) {
            fit.push_back(&origin);
        }
    }
    if (fit.empty()) {
        throw std::runtime_error(fmt::format(
            "{} {}; see mrcctl doctor",
            options.device ? *options.device + " does not have" : "no MRC device has",
            options.source ? "the address " + format_address(*options.source)
                           : "an address from which to reach " + format_address(remote)));
    }
    if (fit.size() > 1) {
        std::erase_if(fit, [&](const Origin* origin) {
            return !reaches(client, *origin, *source_on(*origin, options, remote), remote);
        });
    }
    if (fit.size() != 1) {
        throw std::runtime_error(
            fmt::format("{} a route to {}; choose one with --device",
                        fit.empty() ? "no MRC device has" : "several MRC devices have",
                        format_address(remote)));
    }
    return *fit[0];
}

std::vector<ProbedEv> random_evs(const Origin& origin, const SurveyOptions& options,
                                 FormatMode mode) {
    constexpr uint8_t kEphemeralPorts = 0xc0;
    std::mt19937 random(options.seed);
    const EvNotation notation{mode, origin.ports.size() > 1};
    const size_t size = bytes_of(mode);
    std::vector<ProbedEv> evs;
    for (const control::Port& port : origin.ports) {
        for (uint64_t index = 0; index < options.spread; ++index) {
            control::Ev ev{.port = port.number};
            std::generate_n(ev.value.begin(), size, std::ref(random));
            ev.value[size - 2] |= kEphemeralPorts;
            evs.push_back(
                {notation.format(ev), notation.format_value(ev.value), {.mode = mode, .ev = ev}});
        }
    }
    return evs;
}

std::vector<ProbedEv> listed_evs(control::Client& client, const DeviceConfig& device,
                                 const EvConfig& profile) {
    const Notations notations(device, profile.id);
    const Place place{device.name, Object::ev_profile, profile.id};
    if (!notations.wire.mode) {
        throw Fault(place, fmt::format("format {} does not exist", profile.format.value_or(0)));
    }
    std::vector<ProbedEv> evs;
    for (const control::EvSlot& slot : client.evs(device.name, profile.id)) {
        if (slot.ev.port) {
            evs.push_back({notations.configured.format(slot.ev),
                           notations.wire.format_value(slot.wire),
                           {.mode = *notations.wire.mode, .ev = {slot.wire, slot.ev.port}},
                           slot.status == control::EvStatus::denied});
        }
    }
    if (evs.empty()) {
        throw Fault(place, "it has no EV to probe");
    }
    return evs;
}

ProbedPeer plan_peer(control::Client& client, const Origin& origin, const SurveyOptions& options,
                     const Address& remote) {
    const DeviceConfig& device = origin.config;
    const uint64_t id = options.profile.value_or(device.ev_profile_for(remote));
    const EvConfig* profile = find_id(device.ev_profiles, id);
    if (id != 0 && !profile) {
        throw Fault({device.name, Object::ev_profile, id}, "it does not exist");
    }
    const bool port_only = is_ipv4(remote) || Notations(device, id).wire.mode == FormatMode::udp;
    ProbedPeer peer{device.name, *source_on(origin, options, remote), remote, id};
    peer.evs =
        !profile || profile->is(control::EvSource::automatic)
            ? random_evs(origin, options, port_only ? FormatMode::udp : FormatMode::structured)
            : listed_evs(client, device, *profile);
    for (ProbedEv& ev : peer.evs) {
        ev.request.local = peer.local;
        ev.request.remote = remote;
        ev.port_active = origin.ports.at(ev.request.ev.port - 1).active;
    }
    return peer;
}

std::vector<ProbedPeer> plan_peers(control::Client& client, const SurveyOptions& options) {
    constexpr size_t kMostEvs = size_t{1} << 20;
    const std::vector<Origin> origins = load_origins(client, options);
    std::vector<ProbedPeer> peers;
    size_t evs = 0;
    const auto add = [&](std::span<const Origin> among, const Address& remote) {
        peers.push_back(
            plan_peer(client, choose_origin(client, among, options, remote), options, remote));
        evs += peers.back().evs.size();
        if (evs > kMostEvs) {
            throw std::runtime_error(
                fmt::format("these peers have more than {} EVs; probe fewer at once", kMostEvs));
        }
    };
    for (const Address& remote : options.peers) {
        add(origins, remote);
    }
    for (const Origin& origin : options.peers.empty() ? origins : std::span<const Origin>()) {
        for (const auto& [prefix, id] : origin.config.prefixes) {
            if (prefix.length == kAddressBits) {
                add({&origin, 1}, prefix.address);
            }
        }
    }
    if (peers.empty()) {
        throw BadInput("name a peer's address, as no device has a prefix of a single host");
    }
    return peers;
}

// Gathers probes into batches. A batch that has a loss waits out its timeout, so they are long.
class Prober {
public:
    Prober(control::Client& client, control::EndpointBatch batch)
        : client_(client), batch_(std::move(batch)) {}

    void add(const std::string& device, ProbedEv& ev) {
        if (device != device_ || evs_.size() == MRC_MAX_ENDPOINT_REQUESTS) {
            flush();
            device_ = device;
        }
        batch_.requests.push_back(ev.request);
        evs_.push_back(&ev);
    }

    void flush() try {
        if (evs_.empty()) {
            return;
        }
        const std::vector<control::ProbeFate> fates = client_.probe(device_, batch_);
        for (size_t index = 0; index < evs_.size(); ++index) {
            count(*evs_[index], fates[index]);
        }
        batch_.requests.clear();
        evs_.clear();
    } catch (const control::Error& error) {
        throw Fault({device_}, error.code == EPERM ? "probing needs CAP_NET_ADMIN; run this as root"
                                                   : error.what());
    }

private:
    static void count(ProbedEv& ev, const control::ProbeFate& fate) {
        ++ev.sent;
        ev.tries += ev.arrived ? 0 : 1;
        ev.arrived += fate.arrived ? 1 : 0;
        ev.unknown += fate.known ? 0 : 1;
        if (fate.answer) {
            ev.rtts_ns.push_back(fate.answer->rtt_ns);
            ev.answer_port = ev.answer_port.value_or(fate.answer->port);
        }
    }

    control::Client& client_;
    control::EndpointBatch batch_;
    std::string device_;
    std::vector<ProbedEv*> evs_;
};

// 64 probes miss a loss of 10 % once in 850 times. Many EVs get fewer, to end within seconds.
uint64_t usual_count(const std::vector<ProbedPeer>& peers) {
    constexpr uint64_t kUsualTotal = 16384;
    uint64_t evs = 0;
    for (const ProbedPeer& peer : peers) {
        evs += peer.evs.size();
    }
    return std::clamp<uint64_t>(kUsualTotal / std::max<uint64_t>(evs, 1), 3, 64);
}

}  // namespace

std::vector<ProbedPeer> survey(control::Client& client, const SurveyOptions& options) {
    std::vector<ProbedPeer> peers = plan_peers(client, options);
    const uint64_t count = options.count.value_or(usual_count(peers));
    Prober prober(client, options.batch);
    // A peer's probes stay together, so that one receipt covers many.
    const auto pass = [&](uint64_t rounds) {
        for (ProbedPeer& peer : peers) {
            for (uint64_t round = 0; round < rounds; ++round) {
                for (ProbedEv& ev : peer.evs) {
                    if (ev.port_active && !(options.until_one_arrives && ev.arrived)) {
                        prober.add(peer.device, ev);
                    }
                }
            }
        }
        prober.flush();
    };
    for (uint64_t done = 0; done < (options.until_one_arrives ? count : 1); ++done) {
        pass(options.until_one_arrives ? 1 : count);
    }
    return peers;
}

}  // namespace mrc::ctl
