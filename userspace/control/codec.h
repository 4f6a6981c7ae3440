// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/netlink.h"
#include "control/traffic.h"

// Between the client's types and netlink attributes.
namespace mrc::control {

// Every attribute set has the device's name in the same place.
constexpr uint16_t kNameAttribute = MRC_A_DEVICE_NAME;

void decode(const Attributes& from, Device& device);
void decode(const Attributes& from, Port& port);
void decode(const Attributes& from, Counter& counter);
void decode(const Attributes& from, Format& format);
void decode(const Attributes& from, EvProfile& profile);
void decode(const Attributes& from, CcProfile& profile);
void decode(const Attributes& from, EvSlot& slot);
void decode(const Attributes& from, Path& path);
void decode(const Attributes& from, Prefix& prefix);
void decode(const Attributes& from, Qp& qp);
void decode(const Attributes& from, Peer& peer);
void decode(const Attributes& from, PeerPath& path);
void decode(const Attributes& from, BadPath& path);
void decode(const Attributes& from, LocalAddress& address);
void decode(const Attributes& from, RouteAnswer& route);
void decode(const Attributes& from, EndpointAnswer& answer);

void encode(Request& to, SettingTable table, const SettingValues& values);
void encode(Request& to, uint16_t value_type, uint16_t port_type, const Ev& ev);
void encode(Request& to, const Format& format);
void encode(Request& to, const EvProfile& profile);
void encode(Request& to, const CcProfile& profile);
void encode(Request& to, const EvChange& change);
void encode(Request& to, const Prefix& prefix);
void encode(Request& to, const EndpointRequest& request);
void encode(Request& to, const EndpointBatch& batch);

}  // namespace mrc::control
