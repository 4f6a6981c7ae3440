// SPDX-License-Identifier: BSD-2-Clause

#include "describe.h"

#include <nlohmann/json.hpp>

#include "footprint.h"
#include "names.h"
#include "simulation.h"

namespace mrc::sim {
namespace {

using Json = nlohmann::ordered_json;

Json seconds_or_null(Time time) {
    return time == never ? Json() : Json(in_seconds(time));
}

// Of a link's settings, the times are the only integers.
template <typename Value>
void put(Json& object, const char* key, const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        object[key] = name_of(value);
    } else if constexpr (std::is_same_v<Value, Time>) {
        object[key] = seconds_or_null(value);
    } else {
        object[key] = value;
    }
}

template <typename Value>
void put(Json& object, const char* key, const std::optional<Value>& value) {
    if (value) {
        put(object, key, *value);
    }
}

template <typename Settings>
Json settings_of(const Settings& link) {
    Json keys = Json::object();
    put(keys, "rate", link.rate);
    put(keys, "delay", link.delay);
    put(keys, "jitter", link.jitter);
    put(keys, "queue", link.queue);
    put(keys, "overflow", link.overflow);
    put(keys, "ecn", link.ecn);
    put(keys, "ecn_min", link.ecn_min);
    put(keys, "ecn_max", link.ecn_max);
    put(keys, "priority", link.priority);
    put(keys, "loss", link.loss);
    put(keys, "dead", link.dead);
    put(keys, "withdrawn", link.withdrawn);
    // Only the simulator has these, so they appear only if they are used.
    if (std::optional(link.ecn_pmax).value_or(1) != 1) {
        put(keys, "ecn_pmax", link.ecn_pmax);
    }
    if (link.retry == true) {
        put(keys, "retry", link.retry);
    }
    return keys;
}

Json rule_of(const LinkRule& rule) {
    Json selectors = Json::object();
    if (rule.tier) {
        selectors["tier"].push_back(name_of(*rule.tier));
    }
    if (rule.direction) {
        selectors["direction"].push_back(name_of(*rule.direction));
    }
    for (const auto& [key, numbers] :
         {std::pair{"plane", &rule.plane}, std::pair{"pod", &rule.pod},
          std::pair{"host", &rule.host}, std::pair{"leaf", &rule.leaf},
          std::pair{"spine", &rule.spine}, std::pair{"core", &rule.core}}) {
        if (!numbers->empty()) {
            selectors[key] = *numbers;
        }
    }
    Json keys;
    keys["selectors"] = selectors;
    put(keys, "at", rule.at);
    put(keys, "for", rule.lasts);
    put(keys, "every", rule.every);
    keys["settings"] = settings_of(rule.change);
    return keys;
}

Json fabric_of(const Fabric& fabric) {
    Json keys;
    put(keys, "planes", fabric.planes);
    put(keys, "pods", fabric.pods);
    put(keys, "leaves", fabric.leaves);
    put(keys, "hosts_per_leaf", fabric.hosts_per_leaf);
    put(keys, "spines", fabric.spines);
    put(keys, "cores", fabric.cores);
    put(keys, "routing", fabric.routing);
    put(keys, "framing", fabric.framing);
    keys["link"] = settings_of(fabric.link);
    return keys;
}

// Only what the file gives, as the driver has defaults of its own for the rest.
Json transport_of(const ScenarioFile& file) {
    const Transport& transport = file.scenario.transport;
    Json keys = Json::object();
    const auto put_given = [&](const char* key, const auto& value) {
        if (file.origins.contains(std::string("transport.") + key)) {
            put(keys, key, value);
        }
    };
    put_given("protocol", transport.protocol);
    put_given("congestion", transport.congestion);
    put_given("cc", transport.cc);
    put_given("policy", transport.policy);
    put_given("evs", transport.evs);
    put_given("sack_threshold", transport.sack_threshold);
    return keys;
}

Json nscc_of(const Nscc& nscc) {
    Json keys;
    put(keys, "base_rtt", nscc.base_rtt);
    put(keys, "target_delay", nscc.target_delay);
    put(keys, "quick_adapt_delay", nscc.quick_adapt_delay);
    put(keys, "max_window", nscc.max_window);
    return keys;
}

}  // namespace

std::string describe(const ScenarioFile& file) {
    const Scenario& scenario = file.scenario;
    if (scenario.fabric.rails > 1) {
        throw ScenarioError("fabric.rails", "only the simulator has rails");
    }
    Network network(scenario, frame_of(scenario));
    Tally tally(second);
    const bool configured = file.origins.contains("transport.congestion") &&
                            scenario.transport.congestion == Congestion::configured;

    Json keys;
    keys["name"] = scenario.name;
    keys["seed"] = scenario.seed;
    keys["frame"] = network.frame;
    keys["fabric"] = fabric_of(scenario.fabric);
    keys["links"] = Json::array();
    for (const LinkRule& rule : scenario.links) {
        keys["links"].push_back(rule_of(rule));
    }
    keys["transport"] = transport_of(file);
    keys["nscc"] =
        nscc_of(configured ? resolve_nscc({scenario, network, tally}) : scenario.transport.nscc);
    return keys.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string describe_needs(const ScenarioFile& file) {
    Json keys;
    keys["seed"] = file.scenario.seed;
    keys["memory_bytes"] = static_cast<uint64_t>(estimate_memory(file.scenario));
    keys["memory_limit_bytes"] = static_cast<uint64_t>(available_memory());
    keys["files"] = file.paths;
    return keys.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace mrc::sim
