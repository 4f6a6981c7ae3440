// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/netlink.h"
#include "control/traffic.h"

namespace mrc::control {

// The driver's operations, on the devices of the caller's network namespace. All throw Error.
// For one thread at a time.
class Client {
public:
    // Sorted by name.
    std::vector<Device> devices();
    Device device(const std::string& name);
    // Changes all of them or none.
    void set_device(const std::string& name, const SettingValues& changes,
                    std::optional<uint32_t> suspended_defaults = {});
    void add_link(const std::string& name, const std::vector<uint32_t>& ifindexes,
                  uint32_t suspended_defaults = 0);
    void delete_link(const std::string& name);
    std::vector<Counter> stats(const std::string& device);

    std::vector<Port> ports(const std::string& device);
    Port port(const std::string& device, uint8_t number);
    void set_port(const std::string& device, uint8_t number, bool enabled);

    // The lists are sorted by id and lack the built-in profile 0. An unused id reads as init.
    // Each set is one request, which moves the profile by at most one state.
    std::vector<Format> formats(const std::string& device);
    Format format(const std::string& device, uint64_t id);
    void set_format(const std::string& device, const Format& changes);
    std::vector<EvProfile> ev_profiles(const std::string& device);
    EvProfile ev_profile(const std::string& device, uint64_t id);
    void set_ev_profile(const std::string& device, const EvProfile& changes);
    std::vector<CcProfile> cc_profiles(const std::string& device);
    CcProfile cc_profile(const std::string& device, uint64_t id);
    void set_cc_profile(const std::string& device, const CcProfile& changes);

    std::vector<EvSlot> evs(const std::string& device, uint64_t profile);
    EvSlot find_ev(const std::string& device, uint64_t profile, const Ev& ev);
    // Any number, in order. After an Error, those before its entry have been made, and no others.
    void change_evs(const std::string& device, uint64_t profile, std::span<const EvChange> changes);

    PrefixTable prefixes(const std::string& device);
    void set_prefix(const std::string& device, const Prefix& prefix, uint64_t ev_profile);
    void delete_prefix(const std::string& device, const Prefix& prefix);

    // Sorted by number.
    std::vector<Qp> qps(const std::string& device);
    std::vector<Path> paths(const std::string& device, uint32_t qpn);
    std::vector<Peer> peers(const std::string& device);
    std::vector<BadPath> bad_paths(const std::string& device);

    std::vector<LocalAddress> addresses(const std::string& device);
    // The one that the driver would take. If there is none, the Error has the cause.
    RouteAnswer route(const std::string& device, const EndpointRequest& packet);
    // In order of arrival. Requests that are not answered in time are no error.
    std::vector<EndpointAnswer> send(const std::string& device, const EndpointBatch& batch);
    // As send(), but asks the peers for receipts. One for each request.
    std::vector<ProbeFate> probe(const std::string& device, const EndpointBatch& batch);

private:
    Socket socket_;
};

}  // namespace mrc::control
