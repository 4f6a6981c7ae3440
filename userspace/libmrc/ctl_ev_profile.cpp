// SPDX-License-Identifier: BSD-2-Clause
#include "libmrc/controller.h"
#include "libmrc/ctl_values.h"

using namespace mrc::api;
using namespace mrc::control;

namespace {

constexpr int kEvOperation = MRC_CTL_EV_PROFILE_EV_OP;
constexpr int kFieldsOperation = MRC_CTL_EV_PROFILE_EV_FIELDS_OP;
constexpr int kSettings = kAnyProfile | MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_FMT_ID |
                          MRC_CTL_EV_PROFILE_COUNT | MRC_CTL_EV_PROFILE_MIN_ACTIVE |
                          MRC_CTL_EV_PROFILE_EVENT_MASK;

constexpr Enumeration<mrc_ctl_ev_mode, EvSource, 3> kModes{
    "no such EV mode",
    {{MRC_CTL_EV_MODE_AUTO, EvSource::automatic},
     {MRC_CTL_EV_MODE_EXP, EvSource::explicit_list},
     {MRC_CTL_EV_MODE_GEN, EvSource::generated}}};

static_assert(int{MRC_CTL_EV_GOOD} == MRC_EV_EVENT_MASK_GOOD &&
              int{MRC_CTL_EV_ASSUMED_BAD} == MRC_EV_EVENT_MASK_ASSUMED_BAD);

enum class Operation { none, replace, set_states, get_states, get_array, set_fields, get_fields };

constexpr Enumeration<mrc_ctl_ev_op, Operation, 4> kEvOperations{
    "no such EV operation",
    {{MRC_CTL_EV_OP_REPLACE_EV, Operation::replace},
     {MRC_CTL_EV_OP_MODIFY_EV_STATE, Operation::set_states},
     {MRC_CTL_EV_OP_QUERY_EV_STATE, Operation::get_states},
     {MRC_CTL_EV_OP_QUERY_EV_ARRAY, Operation::get_array}}};

constexpr Enumeration<mrc_ctl_ev_fields_op, Operation, 2> kFieldsOperations{
    "no such fields operation",
    {{MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, Operation::set_fields},
     {MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS, Operation::get_fields}}};

Operation operation_of(const mrc_ctl_ev_profile_attr* attr, int mask) {
    require_all(attr);
    require_known(mask, kSettings | kEvOperation | kFieldsOperation);
    if (mask & kEvOperation) {
        require(!(mask & kFieldsOperation), "EV_OP and EV_FIELDS_OP exclude each other");
        array_of(attr->ev_op.entries, attr->ev_op.entry_count);
        return to_driver(kEvOperations, attr->ev_op.op);
    }
    if (mask & kFieldsOperation) {
        array_of(attr->ev_fields_op.fields, attr->ev_fields_op.field_count);
        return to_driver(kFieldsOperations, attr->ev_fields_op.op);
    }
    return Operation::none;
}

bool changes_evs(Operation operation) {
    return operation == Operation::replace || operation == Operation::set_states;
}

std::vector<Field> fields_of(const mrc_ctl_ev_profile_attr& attr) {
    const auto given = array_of(attr.ev_fields_op.fields, attr.ev_fields_op.field_count);
    require(given.size() <= MRC_MAX_EV_FIELDS, "too many fields", E2BIG);
    std::vector<Field> fields;
    for (const mrc_ctl_ev_field& field : given) {
        fields.push_back({.width = field.width,
                          .init = field.init_val,
                          .mask = field.mask,
                          .low = field.min_val,
                          .high = field.max_val});
    }
    return fields;
}

EvProfile changes_of(uint64_t id, const mrc_ctl_ev_profile_attr& attr, int mask) {
    auto changes = common_changes<EvProfile>(id, attr, mask);
    if (mask & MRC_CTL_EV_PROFILE_MODE) {
        changes.source = to_driver(kModes, attr.ev_mode);
    }
    if (mask & MRC_CTL_EV_PROFILE_FMT_ID) {
        changes.format = attr.ev_fmt_profile_id;
    }
    if (mask & MRC_CTL_EV_PROFILE_COUNT) {
        changes.count = attr.ev_count;
    }
    if (mask & MRC_CTL_EV_PROFILE_MIN_ACTIVE) {
        changes.min_active = attr.ev_min_active;
    }
    if (mask & MRC_CTL_EV_PROFILE_EVENT_MASK) {
        changes.event_mask = attr.ev_event_mask;
    }
    return changes;
}

void give_settings(const EvProfile& profile, mrc_ctl_ev_profile_attr& attr, int mask) {
    give_common(profile, attr, mask);
    if (mask & MRC_CTL_EV_PROFILE_MODE) {
        attr.ev_mode = from_driver(kModes, profile.source);
    }
    if (mask & MRC_CTL_EV_PROFILE_FMT_ID) {
        attr.ev_fmt_profile_id = profile.format.value_or(0);
    }
    if (mask & MRC_CTL_EV_PROFILE_COUNT) {
        attr.ev_count = profile.count.value_or(0);
    }
    if (mask & MRC_CTL_EV_PROFILE_MIN_ACTIVE) {
        attr.ev_min_active = profile.min_active.value_or(0);
    }
    if (mask & MRC_CTL_EV_PROFILE_EVENT_MASK) {
        attr.ev_event_mask = static_cast<int>(profile.event_mask.value_or(0));
    }
}

// Nothing if the entry is invalid.
std::optional<EvChange> change_of(const mrc_ctl_ev_op_entry& entry, bool replaces) {
    const bool good = entry.state == MRC_CTL_EV_GOOD || (replaces && entry.state == 0);
    if ((!good && entry.state != MRC_CTL_EV_DENIED) ||
        (entry.flags & ~MRC_CTL_EV_OP_F_ALL_COPIES)) {
        return std::nullopt;
    }
    return EvChange{
        .ev = to_driver(entry.ev),
        .replacement = replaces ? std::optional(to_driver(entry.ev_new)) : std::nullopt,
        .status = good ? EvStatus::good : EvStatus::denied,
        .all_copies = entry.flags != 0,
    };
}

// The operations on one profile's EVs and fields.
struct Target {
    Client& client;
    const std::string& device;
    uint64_t id;
    mrc_ctl_ev_profile_attr& attr;

    std::span<mrc_ctl_ev_op_entry> entries() const {
        return array_of(attr.ev_op.entries, attr.ev_op.entry_count);
    }

    void change_evs(bool replaces) const {
        std::vector<EvChange> changes;
        for (const mrc_ctl_ev_op_entry& entry : entries()) {
            const std::optional<EvChange> change = change_of(entry, replaces);
            if (!change) {
                break;
            }
            changes.push_back(*change);
        }
        client.change_evs(device, id, changes);
        require(changes.size() == entries().size(),
                "an entry has an unknown flag, or a state other than GOOD or DENIED");
    }

    void give_states() const {
        for (mrc_ctl_ev_op_entry& entry : entries()) {
            entry.state = state_of(client.find_ev(device, id, to_driver(entry.ev)));
        }
    }

    void give_evs() const {
        give_array(client.evs(device, id), attr.ev_op.entries, attr.ev_op.entry_count,
                   [](mrc_ctl_ev_op_entry& entry, const EvSlot& slot) {
                       entry.ev = from_driver(slot.ev);
                       entry.state = state_of(slot);
                   });
    }

    void give_fields() const {
        give_array(client.ev_profile(device, id).fields.value_or(std::vector<Field>{}),
                   attr.ev_fields_op.fields, attr.ev_fields_op.field_count,
                   [](mrc_ctl_ev_field& to, const Field& from) {
                       to = {.width = from.width,
                             .init_val = from.init,
                             .min_val = from.low,
                             .max_val = from.high,
                             .mask = from.mask};
                   });
    }

    void run(Operation operation) const {
        if (changes_evs(operation)) {
            change_evs(operation == Operation::replace);
        } else if (operation == Operation::get_states) {
            give_states();
        } else if (operation == Operation::get_array) {
            give_evs();
        } else if (operation == Operation::get_fields) {
            give_fields();
        }
    }
};

}  // namespace

int mrc_ctl_modify_ev_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_profile_attr* attr,
                              int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        const Operation operation = operation_of(attr, mask);
        EvProfile changes = changes_of(id, *attr, mask);
        if (operation == Operation::set_fields) {
            changes.fields = fields_of(*attr);
        }
        // The same call may fill the last slots and go online.
        EvProfile afterwards;
        afterwards.id = id;
        if (changes_evs(operation) && changes.state == ProfileState::online) {
            std::swap(afterwards.state, changes.state);
        }
        controller.call([&](Client& client, const auto& device) {
            if ((mask & kSettings) || changes.fields) {
                client.set_ev_profile(device, changes);
            }
            Target{client, device, id, *attr}.run(operation);
            if (afterwards.state) {
                client.set_ev_profile(device, afterwards);
            }
        });
    });
}

int mrc_ctl_query_ev_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_profile_attr* attr,
                             int mask) {
    return zero_or_minus_one([&] {
        Controller& controller = privileged(context);
        const Operation operation = operation_of(attr, mask);
        require(!changes_evs(operation) && operation != Operation::set_fields,
                "not a query operation");
        controller.call([&](Client& client, const auto& device) {
            if (mask & kSettings) {
                give_settings(client.ev_profile(device, id), *attr, mask);
            }
            Target{client, device, id, *attr}.run(operation);
        });
    });
}
