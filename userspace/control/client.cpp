// SPDX-License-Identifier: BSD-2-Clause
#include "control/client.h"

#include <algorithm>
#include <cerrno>

#include "control/codec.h"

namespace mrc::control {
namespace {

using enum Request::Scope;

constexpr size_t kLongestDeviceName = 63;
// Of at most 112 bytes each, so they fit Request::kLargest.
constexpr size_t kChangesPerRequest = 1024;

Request request_about(const std::string& device, uint8_t command, Request::Scope scope = one,
                      size_t capacity = Request::kUsual) {
    if (device.size() > kLongestDeviceName) {
        throw Error(ENODEV, "no such MRC device; a name has at most 63 bytes");
    }
    Request request(command, scope, capacity);
    request.put_string(kNameAttribute, device);
    return request;
}

template <typename Object>
std::vector<Object> get_all(Socket& socket, const Request& request) {
    std::vector<Object> objects;
    socket.exchange(
        request, [&](uint8_t, const Attributes& reply) { decode(reply, objects.emplace_back()); });
    return objects;
}

template <typename Object>
Object get_one(Socket& socket, const Request& request) {
    Object object;
    socket.exchange(request, [&](uint8_t, const Attributes& reply) { decode(reply, object); });
    return object;
}

template <typename Object>
std::vector<Object> get_nests(Socket& socket, const Request& request, uint16_t type) {
    std::vector<Object> objects;
    socket.exchange(request, [&](uint8_t, const Attributes& reply) {
        for (const Attributes& nest : reply.nests(type)) {
            decode(nest, objects.emplace_back());
        }
    });
    return objects;
}

template <typename Object>
std::vector<Object> sorted(std::vector<Object> objects, auto key) {
    std::ranges::sort(objects, {}, key);
    return objects;
}

template <typename Kind>
std::vector<Kind> get_profiles(Socket& socket, const std::string& device, uint8_t command) {
    return sorted(get_all<Kind>(socket, request_about(device, command, all)), &Kind::id);
}

template <typename Kind>
Kind get_profile(Socket& socket, const std::string& device, uint8_t command, uint64_t id) {
    Request request = request_about(device, command);
    request.put(MRC_A_FORMAT_ID, id);
    return get_one<Kind>(socket, request);
}

void set_profile(Socket& socket, const std::string& device, uint8_t command, const auto& changes) {
    Request request = request_about(device, command);
    encode(request, changes);
    socket.exchange(request);
}

}  // namespace

std::vector<Device> Client::devices() {
    return sorted(get_all<Device>(socket_, Request(MRC_CMD_DEVICE_GET, all)), &Device::name);
}

Device Client::device(const std::string& name) {
    return get_one<Device>(socket_, request_about(name, MRC_CMD_DEVICE_GET));
}

void Client::set_device(const std::string& name, const SettingValues& changes,
                        std::optional<uint32_t> suspended_defaults) {
    Request request = request_about(name, MRC_CMD_DEVICE_SET);
    encode(request, device_settings(), changes);
    request.put(MRC_A_DEVICE_SUSPENDED_DEFAULTS, suspended_defaults);
    socket_.exchange(request);
}

void Client::add_link(const std::string& name, const std::vector<uint32_t>& ifindexes,
                      uint32_t suspended_defaults) {
    if (name.size() > kLongestDeviceName) {
        throw Error(EINVAL, "a name has at most 63 bytes");
    }
    Request request = request_about(name, MRC_CMD_LINK_ADD);
    for (const uint32_t ifindex : ifindexes) {
        request.put(MRC_A_DEVICE_PORT_IFINDEX, ifindex);
    }
    if (suspended_defaults) {
        request.put(MRC_A_DEVICE_SUSPENDED_DEFAULTS, suspended_defaults);
    }
    socket_.exchange(request);
}

void Client::delete_link(const std::string& name) {
    socket_.exchange(request_about(name, MRC_CMD_LINK_DEL));
}

std::vector<Counter> Client::stats(const std::string& device) {
    return get_nests<Counter>(socket_, request_about(device, MRC_CMD_STATS_GET),
                              MRC_A_STATS_COUNTER);
}

std::vector<Port> Client::ports(const std::string& device) {
    return get_all<Port>(socket_, request_about(device, MRC_CMD_PORT_GET, all));
}

Port Client::port(const std::string& device, uint8_t number) {
    Request request = request_about(device, MRC_CMD_PORT_GET);
    request.put(MRC_A_PORT_PORT, number);
    return get_one<Port>(socket_, request);
}

void Client::set_port(const std::string& device, uint8_t number, bool enabled) {
    Request request = request_about(device, MRC_CMD_PORT_SET);
    request.put(MRC_A_PORT_PORT, number);
    request.put<uint8_t>(MRC_A_PORT_ENABLED, enabled);
    socket_.exchange(request);
}

std::vector<Format> Client::formats(const std::string& device) {
    return get_profiles<Format>(socket_, device, MRC_CMD_FORMAT_GET);
}

Format Client::format(const std::string& device, uint64_t id) {
    return get_profile<Format>(socket_, device, MRC_CMD_FORMAT_GET, id);
}

void Client::set_format(const std::string& device, const Format& changes) {
    set_profile(socket_, device, MRC_CMD_FORMAT_SET, changes);
}

std::vector<EvProfile> Client::ev_profiles(const std::string& device) {
    return get_profiles<EvProfile>(socket_, device, MRC_CMD_EV_PROFILE_GET);
}

EvProfile Client::ev_profile(const std::string& device, uint64_t id) {
    return get_profile<EvProfile>(socket_, device, MRC_CMD_EV_PROFILE_GET, id);
}

void Client::set_ev_profile(const std::string& device, const EvProfile& changes) {
    set_profile(socket_, device, MRC_CMD_EV_PROFILE_SET, changes);
}

std::vector<CcProfile> Client::cc_profiles(const std::string& device) {
    return get_profiles<CcProfile>(socket_, device, MRC_CMD_CC_PROFILE_GET);
}

CcProfile Client::cc_profile(const std::string& device, uint64_t id) {
    return get_profile<CcProfile>(socket_, device, MRC_CMD_CC_PROFILE_GET, id);
}

void Client::set_cc_profile(const std::string& device, const CcProfile& changes) {
    set_profile(socket_, device, MRC_CMD_CC_PROFILE_SET, changes);
}

std::vector<EvSlot> Client::evs(const std::string& device, uint64_t profile) {
    Request request = request_about(device, MRC_CMD_EV_GET, all);
    request.put(MRC_A_EV_PROFILE, profile);
    return get_all<EvSlot>(socket_, request);
}

EvSlot Client::find_ev(const std::string& device, uint64_t profile, const Ev& ev) {
    Request request = request_about(device, MRC_CMD_EV_GET);
    request.put(MRC_A_EV_PROFILE, profile);
    encode(request, MRC_A_EV_VALUE, MRC_A_EV_PORT, ev);
    return get_one<EvSlot>(socket_, request);
}

void Client::change_evs(const std::string& device, uint64_t profile,
                        std::span<const EvChange> changes) {
    for (size_t done = 0; done < changes.size(); done += kChangesPerRequest) {
        try {
            Request request = request_about(device, MRC_CMD_EV_SET, one, Request::kLargest);
            request.put(MRC_A_EV_PROFILE, profile);
            for (const EvChange& change :
                 changes.subspan(done, std::min(kChangesPerRequest, changes.size() - done))) {
                encode(request, change);
            }
            socket_.exchange(request);
        } catch (Error& error) {
            error.entry = done + (error.attribute == MRC_A_EV_CHANGE ? *error.entry : 0);
            throw;
        }
    }
}

PrefixTable Client::prefixes(const std::string& device) {
    PrefixTable table;
    socket_.exchange(request_about(device, MRC_CMD_PREFIX_GET, all),
                     [&](uint8_t, const Attributes& reply) {
                         Prefix prefix;
                         decode(reply, prefix);
                         reply.get(MRC_A_PREFIX_EV_PROFILE, table[prefix]);
                     });
    return table;
}

void Client::set_prefix(const std::string& device, const Prefix& prefix, uint64_t ev_profile) {
    Request request = request_about(device, MRC_CMD_PREFIX_SET);
    encode(request, prefix);
    request.put(MRC_A_PREFIX_EV_PROFILE, ev_profile);
    socket_.exchange(request);
}

void Client::delete_prefix(const std::string& device, const Prefix& prefix) {
    Request request = request_about(device, MRC_CMD_PREFIX_DEL);
    encode(request, prefix);
    socket_.exchange(request);
}

std::vector<Qp> Client::qps(const std::string& device) {
    return sorted(get_all<Qp>(socket_, request_about(device, MRC_CMD_QP_GET, all)), &Qp::qpn);
}

std::vector<Path> Client::paths(const std::string& device, uint32_t qpn) {
    Request request = request_about(device, MRC_CMD_PATH_GET, all);
    request.put(MRC_A_EV_QPN, qpn);
    return get_all<Path>(socket_, request);
}

std::vector<Peer> Client::peers(const std::string& device) {
    return get_all<Peer>(socket_, request_about(device, MRC_CMD_PEER_GET, all));
}

std::vector<BadPath> Client::bad_paths(const std::string& device) {
    return get_all<BadPath>(socket_, request_about(device, MRC_CMD_BAD_PATH_GET, all));
}

std::vector<LocalAddress> Client::addresses(const std::string& device) {
    return sorted(get_all<LocalAddress>(socket_, request_about(device, MRC_CMD_ADDRESS_GET, all)),
                  &LocalAddress::address);
}

RouteAnswer Client::route(const std::string& device, const EndpointRequest& packet) {
    Request request = request_about(device, MRC_CMD_ROUTE_GET);
    encode(request, packet);
    return get_one<RouteAnswer>(socket_, request);
}

std::vector<EndpointAnswer> Client::send(const std::string& device, const EndpointBatch& batch) {
    Request request = request_about(device, MRC_CMD_ENDPOINT_SEND, one, Request::kLargest);
    encode(request, batch);
    return get_nests<EndpointAnswer>(socket_, request, MRC_A_ENDPOINT_ANSWER);
}

std::vector<ProbeFate> Client::probe(const std::string& device, const EndpointBatch& batch) {
    Request request = request_about(device, MRC_CMD_ENDPOINT_SEND, one, Request::kLargest);
    encode(request, batch);
    request.put_flag(MRC_A_ENDPOINT_RECEIPTS);
    std::vector<ProbeFate> fates(batch.requests.size());
    socket_.exchange(request, [&](uint8_t, const Attributes& reply) {
        for (const Attributes& nest : reply.nests(MRC_A_ENDPOINT_ANSWER)) {
            EndpointAnswer answer;
            decode(nest, answer);
            fates.at(answer.index) = {.arrived = true, .known = true, .answer = answer};
        }
        for (const Attributes& nest : reply.nests(MRC_A_ENDPOINT_RECEIPT)) {
            fates.at(nest.number(MRC_A_ANSWER_INDEX).value_or(SIZE_MAX)) = {
                .arrived = nest.has(MRC_A_ANSWER_ARRIVED), .known = true};
        }
    });
    return fates;
}

}  // namespace mrc::control
