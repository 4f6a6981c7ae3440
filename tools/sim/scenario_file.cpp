// SPDX-License-Identifier: BSD-2-Clause
//
// A scenario is read in layers: the file that it extends, itself, then each override. A layer
// replaces the values that it names, and adds its link rules to the earlier ones.

#include "scenario_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>

#include "names.h"
#include "quantity.h"
#include "quoting.h"
#include "trace.h"
#include "yaml/text.h"

namespace mrc::sim {
namespace {

using Node = yaml::Value;

constexpr size_t max_file_size = 1 << 20;
constexpr size_t max_workload_size = 1 << 30;
constexpr size_t max_values = 1 << 19;
constexpr size_t max_layers = 8;
constexpr size_t max_rules = 1024;
constexpr size_t max_jobs = 64;
constexpr size_t max_indices = 1024;
constexpr const char* last_host = "1048575";

std::optional<size_t> find_word(std::string_view text, std::span<const std::string_view> all) {
    for (size_t i = 0; i < all.size(); i++) {
        if (is_word(text, all[i])) {
            return i;
        }
    }
    return {};
}

template <typename Words>
std::string listed(const Words& all) {
    std::string text;
    for (const auto& word : all) {
        text += (text.empty() ? "" : ", ") + std::string(word);
    }
    return text;
}

struct Layer {
    std::string origin(int line) const {
        return has_lines ? fmt::format("{}:{}", source, line) : source;
    }

    [[noreturn]] void refuse(int line, const std::string& cause) const {
        throw std::runtime_error(without_controls(origin(line) + ": " + cause));
    }

    std::string source;
    bool has_lines;
    ScenarioFile& file;
};

// A node, and where it was written.
class Value {
public:
    Value(const Layer& layer, const Node& node, std::string key, int line)
        : layer_(layer), node_(node), key_(std::move(key)), line_(line) {
        if (!key_.empty()) {
            layer.file.origins[key_] = layer.origin(line);
        }
    }

    const Node& node() const { return node_; }
    bool is(Node::Type type) const { return node_.type == type; }

    Value child(const Node& node, const std::string& name, int line) const {
        return {layer_, node, key_.empty() ? name : key_ + "." + name, line};
    }

    [[noreturn]] void refuse(const std::string& cause) const { refuse_at(line_, cause); }

    [[noreturn]] void refuse_at(int line, const std::string& cause) const {
        layer_.refuse(line, key_.empty() ? cause : key_ + ": " + cause);
    }

    std::string text(const std::string& expected = "text") const {
        if (!is(Node::Type::string)) {
            refuse((is(Node::Type::null) ? "has no value; expected " : "expected ") + expected);
        }
        return node_.text;
    }

    // A file's name, which counts from the file that gives it.
    std::string path() const {
        const std::filesystem::path giver = layer_.has_lines ? layer_.source : "";
        return giver.parent_path() / text("a file's name");
    }

    // The bounds are written as a user would.
    double number(const Quantity& quantity, const char* low, const char* high) const {
        const std::string given = text(quantity.example);
        const std::optional<double> value = parse_quantity(given, quantity);
        if (!value) {
            refuse(explain_quantity(given, quantity));
        }
        if (value < parse_quantity(low, quantity) || value > parse_quantity(high, quantity)) {
            refuse(fmt::format("{} is not between {} and {}", in_quotes(given), low, high));
        }
        return *value;
    }

    template <typename Number>
    void read(Number& out, const Quantity& quantity, const char* low, const char* high) const {
        const double value = number(quantity, low, high);
        out = static_cast<Number>(std::is_integral_v<Number> ? std::round(value) : value);
    }

    void read(bool& out) const {
        const std::string given = text("true or false");
        out = find_word(given, words("true", "yes", "y", "on")).has_value();
        if (!out && !find_word(given, words("false", "no", "n", "off"))) {
            refuse(in_quotes(given) + " is not true or false");
        }
    }

    template <typename Enum>
    void read(Enum& out) const {
        const auto names = names_of(Enum{});
        const std::string given = text("one of " + listed(names));
        const auto found = find_word(given, names);
        if (!found) {
            refuse(in_quotes(given) + " is not one of " + listed(names));
        }
        out = static_cast<Enum>(*found);
    }

    template <typename Inner>
    void read(std::optional<Inner>& out) const {
        read(out.emplace());
    }

    template <typename Inner>
    void read(std::optional<Inner>& out, const Quantity& quantity, const char* low,
              const char* high) const {
        read(out.emplace(), quantity, low, high);
    }

    // One index, or a list of them.
    void read(std::vector<uint32_t>& out) const {
        out.clear();
        if (!is(Node::Type::list)) {
            read(out.emplace_back(), a_count, "0", last_host);
            return;
        }
        const size_t count = node_.items.size();
        if (count == 0 || count > max_indices) {
            refuse(fmt::format("lists {} numbers; 1 to {} are possible", count, max_indices));
        }
        for (const Node& item : node_.items) {
            Value(layer_, item, key_, item.line).read(out.emplace_back(), a_count, "0", last_host);
        }
    }

private:
    const Layer& layer_;
    const Node& node_;
    std::string key_;
    int line_;
};

// Remembers which keys were asked for, so that finish() can refuse the others.
class Mapping {
public:
    explicit Mapping(const Value& value) : value_(value) {
        if (!value.is(Node::Type::map)) {
            value.refuse(value.is(Node::Type::null) ? "is empty" : "expected keys with values");
        }
    }

    std::optional<Value> find(const std::string& key) {
        known_.push_back(key);
        for (const yaml::Member& member : value_.node().members) {
            if (member.key == key) {
                return value_.child(member.value, key, member.line);
            }
        }
        return {};
    }

    template <typename Out>
    void read(const std::string& key, Out& out) {
        if (const auto value = find(key)) {
            value->read(out);
        }
    }

    template <typename Out>
    void read(const std::string& key, Out& out, const Quantity& quantity, const char* low,
              const char* high) {
        if (const auto value = find(key)) {
            value->read(out, quantity, low, high);
        }
    }

    template <typename Out>
    void section(const std::string& key, Out& out, void (*read_keys)(Mapping&, Out&)) {
        if (const auto value = find(key)) {
            read_all(*value, out, read_keys);
        }
    }

    template <typename Out>
    static void read_all(const Value& value, Out& out, void (*read_keys)(Mapping&, Out&)) {
        Mapping mapping(value);
        read_keys(mapping, out);
        mapping.finish();
    }

    void finish() const {
        for (const yaml::Member& member : value_.node().members) {
            if (std::find(known_.begin(), known_.end(), member.key) == known_.end()) {
                value_.refuse_at(member.line, fmt::format("unknown key {}; the keys here are: {}",
                                                          in_quotes(member.key), listed(known_)));
            }
        }
    }

private:
    const Value& value_;
    std::vector<std::string> known_;
};

template <typename Settings>
void read_link(Mapping& keys, Settings& link) {
    keys.read("rate", link.rate, a_rate, "100kbps", "10Tbps");
    keys.read("delay", link.delay, a_time, "0", "1s");
    keys.read("jitter", link.jitter, a_time, "0", "1s");
    keys.read("queue", link.queue, a_depth, "1", "100000");
    keys.read("overflow", link.overflow);
    keys.read("ecn", link.ecn);
    keys.read("ecn_min", link.ecn_min, a_depth, "0", "100000");
    keys.read("ecn_max", link.ecn_max, a_depth, "0", "100000");
    keys.read("ecn_pmax", link.ecn_pmax, a_share, "0%", "100%");
    keys.read("priority", link.priority);
    keys.read("loss", link.loss, a_share, "0%", "100%");
    keys.read("dead", link.dead);
    keys.read("withdrawn", link.withdrawn);
    keys.read("retry", link.retry);
}

void read_selectors(Mapping& keys, LinkRule& rule) {
    keys.read("tier", rule.tier);
    keys.read("direction", rule.direction);
    keys.read("plane", rule.plane);
    keys.read("pod", rule.pod);
    keys.read("host", rule.host);
    keys.read("leaf", rule.leaf);
    keys.read("spine", rule.spine);
    keys.read("core", rule.core);
}

void read_rule(Mapping& keys, LinkRule& rule) {
    read_selectors(keys, rule);
    keys.read("at", rule.at, a_time, "0", "3600s");
    keys.read("for", rule.lasts, a_time, "1ns", "3600s");
    keys.read("every", rule.every, a_time, "1ns", "3600s");
    read_link(keys, rule.change);
}

// A list adds rules. Keys are the numbers of earlier rules, and change them.
void read_rules(const Value& value, std::vector<LinkRule>& rules) {
    if (value.is(Node::Type::map) && !rules.empty()) {
        Mapping numbered(value);
        for (size_t i = 0; i < rules.size(); i++) {
            numbered.section(std::to_string(i), rules[i], read_rule);
        }
        numbered.finish();
        return;
    }
    if (!value.is(Node::Type::list)) {
        value.refuse("expected a list of rules");
    }
    if (rules.size() + value.node().items.size() > max_rules) {
        value.refuse(fmt::format("more than {} rules", max_rules));
    }
    for (const Node& item : value.node().items) {
        const Value rule = value.child(item, std::to_string(rules.size()), item.line);
        Mapping::read_all(rule, rules.emplace_back(), read_rule);
    }
}

void read_fabric(Mapping& keys, Fabric& fabric) {
    keys.read("planes", fabric.planes, a_count, "1", "8");
    keys.read("pods", fabric.pods, a_count, "1", "1024");
    keys.read("leaves", fabric.leaves, a_count, "1", "4096");
    keys.read("hosts_per_leaf", fabric.hosts_per_leaf, a_count, "1", "4096");
    keys.read("spines", fabric.spines, a_count, "1", "1024");
    keys.read("cores", fabric.cores, a_count, "1", "1024");
    keys.read("rails", fabric.rails, a_count, "1", "128");
    keys.read("routing", fabric.routing);
    keys.read("flowlet_gap", fabric.flowlet_gap, a_time, "1ns", "1s");
    keys.read("framing", fabric.framing, a_size, "0", "256");
    keys.read("nic_queue", fabric.nic_queue, a_count, "1", "100000");
    keys.read("shared_buffer", fabric.shared_buffer, a_size, "0", "64GiB");
    keys.read("pause_alpha", fabric.pause_alpha, a_share, "0.01%", "6400%");
    keys.section("link", fabric.link, read_link<LinkSettings>);
}

template <typename Size>
void read_size(Mapping& keys, Size& size) {
    if (const auto value = keys.find("size")) {
        if (is_word(value->text("a size, or endless"), "endless")) {
            size = endless;
        } else {
            value->read(size, a_size, "1", "1024GiB");
        }
    }
}

void read_flow(Mapping& keys, ListedFlow& flow) {
    keys.read("from", flow.from, a_count, "0", last_host);
    keys.read("to", flow.to, a_count, "0", last_host);
    read_size(keys, flow.size);
    keys.read("start", flow.start, a_time, "0", "3600s");
}

void read_flows(const Value& value, std::vector<ListedFlow>& flows) {
    if (!value.is(Node::Type::list)) {
        value.refuse("expected a list of flows");
    }
    flows.clear();
    for (const Node& item : value.node().items) {
        const Value flow = value.child(item, std::to_string(flows.size()), item.line);
        Mapping::read_all(flow, flows.emplace_back(), read_flow);
        if (!item.find("from") || !item.find("to")) {
            flow.refuse("needs 'from' and 'to'");
        }
    }
}

void read_workload(Mapping& keys, Workload& workload) {
    keys.read("pattern", workload.pattern);
    read_size(keys, workload.size);
    keys.read("offset", workload.offset, a_count, "0", last_host);
    keys.read("senders", workload.senders, a_count, "1", last_host);
    keys.read("first_sender", workload.first_sender, a_count, "0", last_host);
    keys.read("receiver", workload.receiver, a_count, "0", last_host);
    keys.read("parallel", workload.parallel, a_count, "1", last_host);
    keys.read("channels", workload.channels, a_count, "1", "64");
    keys.read("start_spread", workload.start_spread, a_time, "0", "3600s");
    keys.read("operation", workload.operation);
    keys.read("message", workload.message, a_size, "1", "2GiB");
    keys.read("queue_depth", workload.queue_depth, a_count, "1", "32768");
    if (const auto flows = keys.find("flows")) {
        read_flows(*flows, workload.flows);
    }
    keys.read("load", workload.load, a_share, "0.001%", "1000%");
    keys.read("arrivals", workload.arrivals, a_count, "1", "16777216");
    if (const auto file = keys.find("file")) {
        workload.file = file->path();
    }
    keys.read("time_unit", workload.time_unit, a_time, "1ps", "1s");
    keys.read("first_host", workload.first_host, a_count, "0", last_host);
    keys.read("host_stride", workload.host_stride, a_count, "1", last_host);
    keys.read("hosts", workload.hosts, a_count, "2", "1048576");
}

void read_nscc(Mapping& keys, Nscc& nscc) {
    keys.read("base_rtt", nscc.base_rtt, a_time, "1ns", "1s");
    keys.read("target_delay", nscc.target_delay, a_time, "1ns", "1s");
    keys.read("quick_adapt_delay", nscc.quick_adapt_delay, a_time, "1ns", "4s");
    keys.read("max_window", nscc.max_window, a_size, "256", "127MiB");
}

void read_dcqcn(Mapping& keys, Dcqcn& dcqcn) {
    keys.read("cnp_interval", dcqcn.cnp_interval, a_time, "0", "1s");
    keys.read("timer", dcqcn.timer, a_time, "1us", "1s");
    keys.read("byte_counter", dcqcn.byte_counter, a_size, "4KiB", "1024GiB");
    keys.read("increase", dcqcn.increase, a_rate, "1kbps", "10Tbps");
    keys.read("gain", dcqcn.gain, a_share, "0.01%", "100%");
    keys.read("clamp_target", dcqcn.clamp_target);
}

void read_transport(Mapping& keys, Transport& transport) {
    keys.read("protocol", transport.protocol);
    keys.read("qps", transport.qps, a_count, "1", "1024");
    keys.read("mtu", transport.mtu, a_size, "256", "4096");
    keys.read("congestion", transport.congestion);
    keys.section("nscc", transport.nscc, read_nscc);
    keys.section("dcqcn", transport.dcqcn, read_dcqcn);
    keys.read("cc", transport.cc);
    keys.read("policy", transport.policy);
    keys.read("evs", transport.evs, a_count, "0", "65536");
    keys.read("mpr", transport.mpr, a_count, "1", "255");
    keys.read("reorder_blocks", transport.reorder_blocks, a_count, "0", "32767");
    keys.read("dynamic_mpr", transport.dynamic_mpr);
    keys.read("timestamps", transport.timestamps);
    keys.read("hints", transport.hints);
    keys.read("sack_threshold", transport.sack_threshold, a_size, "0", "16MiB");
    keys.read("timer_floor", transport.timer_floor, a_time, "1ns", "1s");
    keys.read("timeout", transport.timeout, a_count, "0", "24");
    keys.read("linear_retries", transport.linear_retries, a_count, "0", "7");
    keys.read("exponential_retries", transport.exponential_retries, a_count, "0", "24");
    keys.read("min_timeout", transport.min_timeout, a_time, "1ns", "10s");
}

void read_watch(Mapping& keys, Watch& watch) {
    keys.read("flows", watch.flows);
    if (const auto links = keys.find("links")) {
        if (!links->is(Node::Type::list) || links->node().items.size() > max_rules) {
            links->refuse(fmt::format("expected a list of up to {} selectors", max_rules));
        }
        watch.links.clear();
        for (const Node& item : links->node().items) {
            const Value each = links->child(item, std::to_string(watch.links.size()), item.line);
            Mapping::read_all(each, watch.links.emplace_back(), read_selectors);
        }
    }
}

void read_top(Mapping& keys, Scenario& scenario) {
    if (const auto name = keys.find("name")) {
        scenario.name = name->text();
    }
    keys.read("seed", scenario.seed, a_count, "0", "4294967295");
    keys.read("duration", scenario.duration, a_time, "1ns", "3600s");
    keys.read("warmup", scenario.warmup, a_time, "0", "3600s");
    keys.read("sample", scenario.sample, a_time, "1ns", "3600s");
    keys.section("fabric", scenario.fabric, read_fabric);
    if (const auto rules = keys.find("links")) {
        read_rules(*rules, scenario.links);
    }
    keys.section("workload", scenario.workload, read_workload);
    keys.section("transport", scenario.transport, read_transport);
    keys.find("jobs");
    keys.section("watch", scenario.watch, read_watch);
}

void read_job(Mapping& keys, Job& job) {
    if (const auto name = keys.find("name")) {
        job.name = name->text();
    }
    keys.section("workload", job.workload, read_workload);
    keys.section("transport", job.transport, read_transport);
}

// A list adds jobs. Keys are the numbers of earlier jobs, and change them.
void read_jobs(const Value& value, Scenario& scenario) {
    std::vector<Job>& jobs = scenario.jobs;
    if (value.is(Node::Type::map) && !jobs.empty()) {
        Mapping numbered(value);
        for (size_t i = 0; i < jobs.size(); i++) {
            numbered.section(std::to_string(i), jobs[i], read_job);
        }
        numbered.finish();
        return;
    }
    if (!value.is(Node::Type::list)) {
        value.refuse("expected a list of jobs");
    }
    if (jobs.size() + value.node().items.size() > max_jobs) {
        value.refuse(fmt::format("more than {} jobs", max_jobs));
    }
    for (const Node& item : value.node().items) {
        const std::string number = std::to_string(jobs.size());
        jobs.push_back({"job" + number, scenario.workload, scenario.transport});
        Mapping::read_all(value.child(item, number, item.line), jobs.back(), read_job);
    }
}

// A job starts from the scenario's final workload and transport, so jobs are read last.
struct JobLayers {
    void note(const Layer& layer, const Node& top) {
        if (const Node* jobs = top.find("jobs")) {
            all.emplace_back(layer, *jobs);
        }
    }

    std::vector<std::pair<Layer, Node>> all;
};

Node parse_yaml(const std::string& text, const Layer& layer) try {
    return yaml::parse(text, max_values);
} catch (const yaml::BadInput& error) {
    layer.refuse(error.line, error.what());
}

// Returns the cause if it cannot.
std::string slurp(const FileReader& read_file, const std::string& path, std::string& text,
                  size_t most = max_file_size) try {
    text = read_file(path, most + 1);
    return text.size() > most ? fmt::format("it is larger than {} MiB", most >> 20) : "";
} catch (const std::system_error& error) {
    return error.code().message();
}

void read_layer(const FileReader& read_file, const std::filesystem::path& path,
                const Value* extender, size_t depth, ScenarioFile& file, JobLayers& jobs) {
    std::string text;
    if (const std::string cause = slurp(read_file, path, text); !cause.empty()) {
        const std::string message = fmt::format("cannot read {}: {}", path.string(), cause);
        extender != nullptr ? extender->refuse(message)
                            : throw std::runtime_error(without_controls(message));
    }

    const Layer layer{path.string(), true, file};
    const Node document = parse_yaml(text, layer);
    const Value top(layer, document, "", 1);
    Mapping keys(top);
    if (const auto version = keys.find("version")) {
        version->number(a_count, "1", "1");
    }
    if (const auto base = keys.find("extends")) {
        if (depth == max_layers) {
            base->refuse(fmt::format("more than {} files extend each other", max_layers));
        }
        read_layer(read_file, base->path(), &*base, depth + 1, file, jobs);
    }
    file.scenario.name = path.stem().string();
    file.origins[""] = path.string();
    read_top(keys, file.scenario);
    jobs.note(layer, document);
    keys.finish();
}

// After all layers, as the last word on the pattern says what the file is.
void read_workload_file(const FileReader& read_file, Workload& workload, const std::string& key) {
    const Pattern pattern = workload.pattern;
    if (workload.file.empty()) {
        return;
    }
    if (pattern != Pattern::poisson && pattern != Pattern::matrix && pattern != Pattern::goal) {
        throw ScenarioError(key, "needs 'pattern: poisson', 'matrix' or 'goal'");
    }
    std::string text;
    const std::string cause = slurp(read_file, workload.file, text, max_workload_size);
    if (!cause.empty()) {
        throw ScenarioError(key, fmt::format("cannot read {}: {}", workload.file, cause));
    }
    try {
        if (pattern == Pattern::poisson) {
            workload.sizes = std::make_shared<SizeCdf>(parse_cdf(text));
        } else {
            workload.trace = std::make_shared<Trace>(
                pattern == Pattern::goal ? parse_goal(text, workload.time_unit.value_or(ns))
                                         : parse_matrix(text, workload.time_unit.value_or(1)));
        }
    } catch (const BadLine& error) {
        throw ScenarioError(key, fmt::format("{}:{}: {}", workload.file, error.line, error.what()));
    }
}

void read_workload_files(const FileReader& read_file, Scenario& scenario) {
    if (scenario.jobs.empty()) {
        read_workload_file(read_file, scenario.workload, "workload.file");
        return;
    }
    for (size_t i = 0; i < scenario.jobs.size(); i++) {
        read_workload_file(read_file, scenario.jobs[i].workload,
                           fmt::format("jobs.{}.workload.file", i));
    }
    scenario.workload = scenario.jobs[0].workload;
    scenario.transport = scenario.jobs[0].transport;
}

Node nest(std::string_view path, Node value) {
    const size_t dot = path.find('.');
    Node mapping = Node::map({});
    mapping.add(path.substr(0, dot),
                dot == path.npos ? std::move(value) : nest(path.substr(dot + 1), std::move(value)));
    return mapping;
}

void read_override(const std::string& text, ScenarioFile& file, JobLayers& jobs) {
    constexpr size_t longest_key = 256;
    const Layer layer{"--set " + in_quotes(text), false, file};
    const size_t equals = text.find('=');
    if (equals > longest_key) {
        throw std::runtime_error(layer.source + ": expected KEY=VALUE");
    }
    const Node tree = nest(text.substr(0, equals), parse_yaml(text.substr(equals + 1), layer));
    Mapping::read_all(Value(layer, tree, "", 0), file.scenario, read_top);
    jobs.note(layer, tree);
}

}  // namespace

std::string ScenarioFile::explain(const ScenarioError& error) const {
    // A key that was left at its default is blamed on its section.
    std::string key = error.key;
    while (!origins.contains(key)) {
        const size_t dot = key.rfind('.');
        key.resize(dot == key.npos ? 0 : dot);
    }
    return without_controls(fmt::format("{}: {}: {}", origins.at(key), error.key, error.what()));
}

std::string read_from_disk(const std::string& path, size_t most) {
    std::ifstream stream(path, std::ios::binary);
    std::string text;
    while (stream.good() && text.size() < most) {
        const size_t had = text.size();
        text.resize(std::min(2 * had + 4096, most));
        stream.read(&text[had], static_cast<std::streamsize>(text.size() - had));
        text.resize(had + stream.gcount());
    }
    if (!stream.is_open() || stream.bad()) {
        throw std::system_error(errno, std::generic_category());
    }
    return text;
}

ScenarioFile read_scenario(const std::string& path, const std::vector<std::string>& overrides,
                           const FileReader& reader) {
    ScenarioFile file;
    const FileReader read_file = [&](const std::string& name, size_t most) {
        file.paths.push_back(name);
        return reader(name, most);
    };
    JobLayers jobs;
    read_layer(read_file, path, nullptr, 1, file, jobs);
    for (const std::string& text : overrides) {
        read_override(text, file, jobs);
    }
    for (const auto& [layer, node] : jobs.all) {
        read_jobs(Value(layer, node, "jobs", node.line), file.scenario);
    }
    try {
        read_workload_files(read_file, file.scenario);
        validate(file.scenario);
    } catch (const ScenarioError& error) {
        throw std::runtime_error(file.explain(error));
    }
    return file;
}

}  // namespace mrc::sim
