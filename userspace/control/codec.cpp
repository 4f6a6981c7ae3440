// SPDX-License-Identifier: BSD-2-Clause
#include "control/codec.h"

#include <cerrno>

namespace mrc::control {
namespace {

// The three kinds of profile begin with the same attributes.
static_assert(+MRC_A_FORMAT_VENDOR_CONFIG == MRC_A_EV_PROFILE_VENDOR_CONFIG &&
              +MRC_A_FORMAT_VENDOR_CONFIG == MRC_A_CC_PROFILE_VENDOR_CONFIG);

void decode_common(const Attributes& from, Profile& profile) {
    from.get(MRC_A_FORMAT_ID, profile.id);
    from.get(MRC_A_FORMAT_STATE, profile.state);
    from.get(MRC_A_FORMAT_USERS, profile.users);
    if (from.has(MRC_A_FORMAT_VENDOR_CONFIG)) {
        from.get_bytes(MRC_A_FORMAT_VENDOR_CONFIG, profile.vendor_config.emplace());
    }
}

void encode_common(Request& to, const Profile& profile) {
    to.put(MRC_A_FORMAT_ID, profile.id);
    to.put(MRC_A_FORMAT_STATE, profile.state);
    to.put(MRC_A_FORMAT_EXPECTED_STATE, profile.expected_state);
    if (profile.vendor_config) {
        to.put_bytes(MRC_A_FORMAT_VENDOR_CONFIG, *profile.vendor_config);
    }
}

SettingValues decode_settings(const Attributes& from, SettingTable table) {
    SettingValues values;
    for (const Setting& setting : table) {
        if (const auto value = from.number(setting.attribute)) {
            values[setting.attribute] = *value;
        }
    }
    return values;
}

Error refusal_of(uint16_t attribute, const char* cause) {
    Error error(EINVAL, cause);
    error.attribute = attribute;
    return error;
}

Field decode_field(const Attributes& from) {
    Field field;
    from.get(MRC_A_FIELD_WIDTH, field.width);
    from.get(MRC_A_FIELD_INIT, field.init);
    from.get(MRC_A_FIELD_MASK, field.mask);
    from.get(MRC_A_FIELD_LOW, field.low);
    from.get(MRC_A_FIELD_HIGH, field.high);
    return field;
}

void encode_field(Request& to, const Field& field) {
    to.put(MRC_A_FIELD_WIDTH, field.width);
    to.put(MRC_A_FIELD_INIT, field.init);
    to.put(MRC_A_FIELD_MASK, field.mask);
    to.put(MRC_A_FIELD_LOW, field.low);
    to.put(MRC_A_FIELD_HIGH, field.high);
}

void encode_request(Request& to, const EndpointRequest& request) {
    to.put_bytes(MRC_A_REQUEST_LOCAL, request.local);
    to.put_bytes(MRC_A_REQUEST_REMOTE, request.remote);
    to.put(MRC_A_REQUEST_MODE, request.mode);
    to.put(MRC_A_REQUEST_PORT_MASK, request.port_mask);
    encode(to, MRC_A_REQUEST_VALUE, MRC_A_REQUEST_PORT, request.ev);
}

}  // namespace

void decode(const Attributes& from, Device& device) {
    device.name = from.string(MRC_A_DEVICE_NAME);
    device.settings = decode_settings(from, device_settings());
    from.get(MRC_A_DEVICE_IFINDEX, device.ifindex);
    from.get(MRC_A_DEVICE_PORT_COUNT, device.port_count);
    from.get(MRC_A_DEVICE_FREE_EVS, device.free_evs);
    from.get(MRC_A_DEVICE_EV_SEQUENCE, device.ev_sequence);
    from.get(MRC_A_DEVICE_CHANGE_SEQUENCE, device.change_sequence);
    from.get(MRC_A_DEVICE_SUSPENDED_DEFAULTS, device.suspended_defaults);
    from.get(MRC_A_DEVICE_PATH_SEQUENCE, device.path_sequence);
    device.foreign = from.has(MRC_A_DEVICE_FOREIGN);
}

void decode(const Attributes& from, Port& port) {
    from.get(MRC_A_PORT_PORT, port.number);
    from.get(MRC_A_PORT_IFINDEX, port.ifindex);
    from.get(MRC_A_PORT_ENABLED, port.enabled);
    from.get(MRC_A_PORT_ACTIVE, port.active);
    from.get(MRC_A_PORT_TX_PACKETS, port.tx_packets);
    from.get(MRC_A_PORT_RX_PACKETS, port.rx_packets);
    from.get(MRC_A_PORT_MTU, port.mtu);
    port.foreign = from.has(MRC_A_PORT_FOREIGN);
}

void decode(const Attributes& from, Counter& counter) {
    counter.name = from.string(MRC_A_COUNTER_NAME);
    from.get(MRC_A_COUNTER_VALUE, counter.value);
}

void decode(const Attributes& from, Format& format) {
    decode_common(from, format);
    from.get(MRC_A_FORMAT_MODE, format.mode);
    if (const auto widths = from.bytes(MRC_A_FORMAT_WIDTHS); !widths.empty()) {
        format.widths.emplace(widths.begin(), widths.end());
    }
}

void decode(const Attributes& from, EvProfile& profile) {
    decode_common(from, profile);
    from.get(MRC_A_EV_PROFILE_SOURCE, profile.source);
    from.get(MRC_A_EV_PROFILE_FORMAT, profile.format);
    from.get(MRC_A_EV_PROFILE_COUNT, profile.count);
    from.get(MRC_A_EV_PROFILE_MIN_ACTIVE, profile.min_active);
    from.get(MRC_A_EV_PROFILE_EVENT_MASK, profile.event_mask);
    from.get(MRC_A_EV_PROFILE_SEED, profile.seed);
    from.get(MRC_A_EV_PROFILE_POLICY, profile.policy);
    from.get(MRC_A_EV_PROFILE_FILLED, profile.filled);
    from.get(MRC_A_EV_PROFILE_DENIED, profile.denied);
    for (const Attributes& field : from.nests(MRC_A_EV_PROFILE_FIELD)) {
        (profile.fields ? *profile.fields : profile.fields.emplace())
            .push_back(decode_field(field));
    }
}

void decode(const Attributes& from, CcProfile& profile) {
    decode_common(from, profile);
    from.get(MRC_A_CC_PROFILE_ALGORITHM, profile.algorithm);
    profile.parameters = decode_settings(from, cc_parameters());
}

void decode(const Attributes& from, EvSlot& slot) {
    from.get(MRC_A_EV_SLOT, slot.slot);
    from.get(MRC_A_EV_PORT, slot.ev.port);
    from.get(MRC_A_EV_STATUS, slot.status);
    from.get_bytes(MRC_A_EV_VALUE, slot.ev.value);
    from.get_bytes(MRC_A_EV_WIRE, slot.wire);
}

void decode(const Attributes& from, Path& path) {
    decode(from, static_cast<EvSlot&>(path));
    path.has_value = from.has(MRC_A_EV_VALUE);
    from.get(MRC_A_EV_PACKETS, path.packets);
    from.get(MRC_A_EV_MARKS, path.marks);
    from.get(MRC_A_EV_LOSSES, path.losses);
}

void decode(const Attributes& from, Prefix& prefix) {
    from.get_bytes(MRC_A_PREFIX_ADDRESS, prefix.address);
    from.get(MRC_A_PREFIX_LENGTH, prefix.length);
}

void decode(const Attributes& from, Qp& qp) {
    qp.connected = from.has(MRC_A_QP_REMOTE);
    qp.sending = from.has(MRC_A_QP_WINDOW);
    qp.verifies_evs = from.has(MRC_A_QP_VERIFIES_EVS);
    from.get_bytes(MRC_A_QP_LOCAL, qp.local);
    from.get_bytes(MRC_A_QP_REMOTE, qp.remote);
    from.get(MRC_A_QP_QPN, qp.qpn);
    from.get(MRC_A_QP_STATE, qp.state);
    from.get(MRC_A_QP_PEER_QPN, qp.peer_qpn);
    from.get(MRC_A_QP_EV_PROFILE, qp.ev_profile);
    from.get(MRC_A_QP_CC_PROFILE, qp.cc_profile);
    from.get(MRC_A_QP_PEER_PORTS, qp.peer_ports);
    from.get(MRC_A_QP_EV_COUNT, qp.ev_count);
    from.get(MRC_A_QP_WINDOW, qp.window);
    from.get(MRC_A_QP_INFLIGHT, qp.inflight);
    from.get(MRC_A_QP_SRTT_NS, qp.srtt_ns);
    from.get(MRC_A_QP_BASE_RTT_NS, qp.base_rtt_ns);
    from.get(MRC_A_QP_PACKETS, qp.packets);
    from.get(MRC_A_QP_RESENDS, qp.resends);
}

void decode(const Attributes& from, Peer& peer) {
    from.get_bytes(MRC_A_PEER_LOCAL, peer.local);
    from.get_bytes(MRC_A_PEER_REMOTE, peer.remote);
    from.get(MRC_A_PEER_EV_PROFILE, peer.ev_profile);
    from.get(MRC_A_PEER_QP_COUNT, peer.qp_count);
    from.get(MRC_A_PEER_PEER_PORTS, peer.peer_ports);
    from.get(MRC_A_PEER_EV_COUNT, peer.ev_count);
    from.get(MRC_A_PEER_BAD_EVS, peer.bad_evs);
    from.get(MRC_A_PEER_UNVERIFIED_EVS, peer.unverified_evs);
    from.get(MRC_A_PEER_PACKETS, peer.packets);
    from.get(MRC_A_PEER_LOSSES, peer.losses);
    from.get(MRC_A_PEER_RESENDS, peer.resends);
}

void decode(const Attributes& from, PeerPath& path) {
    decode(from, static_cast<EvSlot&>(path));
    path.has_value = from.has(MRC_A_EV_VALUE);
    from.get(MRC_A_EV_PROFILE, path.profile);
    from.get_bytes(MRC_A_EV_REMOTE, path.remote);
}

void decode(const Attributes& from, BadPath& path) {
    decode(from, static_cast<PeerPath&>(path));
    from.get(MRC_A_EV_AGE_MS, path.age_ms);
}

void decode(const Attributes& from, LocalAddress& address) {
    from.get_bytes(MRC_A_ADDRESS_ADDRESS, address.address);
    from.get(MRC_A_ADDRESS_IFINDEX, address.ifindex);
    from.get(MRC_A_ADDRESS_MTU, address.mtu);
    address.usable = from.has(MRC_A_ADDRESS_USABLE);
}

void decode(const Attributes& from, RouteAnswer& route) {
    from.get(MRC_A_ENDPOINT_IFINDEX, route.ifindex);
    from.get(MRC_A_ENDPOINT_MTU, route.mtu);
}

void decode(const Attributes& from, EndpointAnswer& answer) {
    from.get(MRC_A_ANSWER_INDEX, answer.index);
    from.get(MRC_A_ANSWER_PORT, answer.port);
    from.get(MRC_A_ANSWER_RTT_NS, answer.rtt_ns);
    from.get(MRC_A_ANSWER_SERVICE_NS, answer.service_ns);
}

void encode(Request& to, SettingTable table, const SettingValues& values) {
    for (const auto& [attribute, value] : values) {
        const Setting* setting = find_setting(table, attribute);
        if (!setting || value > setting->largest_encodable()) {
            throw refusal_of(attribute, setting ? "the value is too large" : "no such setting");
        }
        to.put_number(attribute, setting->size, value);
    }
}

void encode(Request& to, uint16_t value_type, uint16_t port_type, const Ev& ev) {
    to.put_bytes(value_type, ev.value);
    to.put(port_type, ev.port);
}

void encode(Request& to, const Format& format) {
    encode_common(to, format);
    to.put(MRC_A_FORMAT_MODE, format.mode);
    if (format.widths) {
        to.put_bytes(MRC_A_FORMAT_WIDTHS, *format.widths);
    }
}

void encode(Request& to, const EvProfile& profile) {
    encode_common(to, profile);
    to.put(MRC_A_EV_PROFILE_SOURCE, profile.source);
    to.put(MRC_A_EV_PROFILE_FORMAT, profile.format);
    to.put(MRC_A_EV_PROFILE_COUNT, profile.count);
    to.put(MRC_A_EV_PROFILE_MIN_ACTIVE, profile.min_active);
    to.put(MRC_A_EV_PROFILE_EVENT_MASK, profile.event_mask);
    to.put(MRC_A_EV_PROFILE_SEED, profile.seed);
    to.put(MRC_A_EV_PROFILE_POLICY, profile.policy);
    if (!profile.fields) {
        return;
    }
    if (profile.fields->size() > MRC_MAX_EV_FIELDS) {
        throw Error(E2BIG, "an EV has at most " + std::to_string(MRC_MAX_EV_FIELDS) + " fields");
    }
    if (profile.fields->empty()) {
        to.put_flag(MRC_A_EV_PROFILE_NO_FIELDS);
    }
    for (const Field& field : *profile.fields) {
        to.put_nest(MRC_A_EV_PROFILE_FIELD, [&] { encode_field(to, field); });
    }
}

void encode(Request& to, const CcProfile& profile) {
    encode_common(to, profile);
    to.put(MRC_A_CC_PROFILE_ALGORITHM, profile.algorithm);
    encode(to, cc_parameters(), profile.parameters);
}

void encode(Request& to, const EvChange& change) {
    to.put_nest(MRC_A_EV_CHANGE, [&] {
        if (change.ev != Ev{}) {
            encode(to, MRC_A_EV_CHANGE_VALUE, MRC_A_EV_CHANGE_PORT, change.ev);
        }
        if (change.replacement) {
            encode(to, MRC_A_EV_CHANGE_NEW_VALUE, MRC_A_EV_CHANGE_NEW_PORT, *change.replacement);
        }
        to.put(MRC_A_EV_CHANGE_STATUS, change.status);
        to.put(MRC_A_EV_CHANGE_SLOT, change.slot);
        if (change.all_copies) {
            to.put_flag(MRC_A_EV_CHANGE_ALL_COPIES);
        }
    });
}

void encode(Request& to, const Prefix& prefix) {
    to.put_bytes(MRC_A_PREFIX_ADDRESS, prefix.address);
    to.put(MRC_A_PREFIX_LENGTH, prefix.length);
}

void encode(Request& to, const EndpointRequest& request) {
    to.put_nest(MRC_A_ENDPOINT_REQUEST, [&] { encode_request(to, request); });
}

void encode(Request& to, const EndpointBatch& batch) {
    if (batch.requests.size() > MRC_MAX_ENDPOINT_REQUESTS) {
        throw Error(EINVAL, "a batch has at most " + std::to_string(MRC_MAX_ENDPOINT_REQUESTS) +
                                " requests");
    }
    to.put(MRC_A_ENDPOINT_KIND, batch.kind);
    to.put(MRC_A_ENDPOINT_DSCP, batch.dscp);
    to.put(MRC_A_ENDPOINT_TIMEOUT_US, batch.timeout_us);
    to.put(MRC_A_ENDPOINT_RATE, batch.rate);
    for (const EndpointRequest& request : batch.requests) {
        encode(to, request);
    }
}

}  // namespace mrc::control
