// SPDX-License-Identifier: BSD-2-Clause
//
// Any text as a scenario file, followed by overrides that each start a line with "--set ". The
// parser opens no file: all that it can extend are copies in memory of the tree's scenarios.

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <typeinfo>

#include "require.h"
#include "scenario_file.h"

namespace mrc::sim {
namespace {

using test::require;
using Path = std::filesystem::path;

// By name alone, as an input has lost the directory of the seed that it came from.
std::map<std::string, std::string> shipped_scenarios() {
    std::map<std::string, std::string> texts;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SCENARIOS)) {
        if (entry.is_regular_file()) {
            texts[entry.path().filename()] = read_from_disk(entry.path(), entry.file_size());
        }
    }
    return texts;
}

const auto shipped = shipped_scenarios();

bool is_printable(char byte) {
    return static_cast<unsigned char>(byte) >= ' ' && byte != '\x7f';
}

void check_refusal(const std::runtime_error& error) {
    const std::string_view message = error.what();
    require(typeid(error) == typeid(std::runtime_error), "no library's exception escapes");
    require(message.find(".yaml:") != message.npos || message.starts_with("--set '"),
            "a refusal names a file or an override");
    require(std::all_of(message.begin(), message.end(), is_printable),
            "a refusal is one line, without control characters");
}

std::optional<ScenarioFile> read(const std::string& text, const std::vector<std::string>& sets) {
    const auto read_from_memory = [&](const std::string& path, size_t most) {
        const std::string name = Path(path).filename();
        if (name != "input.yaml" && !shipped.contains(name)) {
            throw std::system_error(ENOENT, std::generic_category());
        }
        return (name == "input.yaml" ? text : shipped.at(name)).substr(0, most);
    };
    try {
        return read_scenario("input.yaml", sets, read_from_memory);
    } catch (const std::runtime_error& error) {
        check_refusal(error);
        return std::nullopt;
    }
}

void check_link(const LinkSettings& link) {
    require(link.rate > 0 && link.delay >= 0 && link.jitter >= 0 && link.queue >= 1 &&
                link.ecn_min <= link.ecn_max && link.loss >= 0 && link.loss <= 1,
            "every link can be built");
}

// What the simulator divides by, indexes with, or needs in order to end.
void check_scenario(const Scenario& scenario) {
    const Workload& workload = scenario.workload;
    const uint32_t hosts = scenario.fabric.hosts();
    require(hosts >= 2 && hosts <= max_hosts && scenario.fabric.routes(0, hosts - 1) > 0,
            "hosts are within the limit, and joined");
    require(scenario.transport.mtu >= 256 && scenario.transport.qps > 0 && workload.message > 0,
            "data can be cut into packets");
    require(scenario.warmup >= 0 && scenario.warmup < scenario.duration, "time is left to measure");
    require(workload.size != endless || scenario.duration != never, "the run ends");
    for (const ListedFlow& flow : workload.flows) {
        require(flow.from < hosts && flow.to < hosts && flow.from != flow.to,
                "a flow joins two hosts");
    }
    check_link(scenario.fabric.link);
    require(scenario.links.size() <= 1024, "rules are within the limit");
    for (const LinkRule& rule : scenario.links) {
        LinkSettings link = scenario.fabric.link;
        rule.change.apply_to(link);
        check_link(link);
        require(rule.every == never || scenario.duration / rule.every <= 100'000,
                "repeats are within the limit");
    }
}

// Only text that is plainly ASCII has one meaning in both forms.
std::optional<std::string> as_saved_on_windows(const std::string& text) {
    std::string saved = "\xef\xbb\xbf";
    for (const char byte : text) {
        if (byte != '\n' && (byte < ' ' || byte > '~')) {
            return std::nullopt;
        }
        saved += byte == '\n' ? "\r\n" : std::string(1, byte);
    }
    return saved;
}

void check_input(std::string text) {
    constexpr std::string_view marker = "\n--set ";
    std::vector<std::string> sets;
    for (size_t at = text.rfind(marker); at != text.npos; at = text.rfind(marker)) {
        sets.insert(sets.begin(), text.substr(at + marker.size()));
        text.resize(at);
    }
    const std::optional<ScenarioFile> file = read(text, sets);
    if (!file) {
        return;
    }
    check_scenario(file->scenario);
    if (const auto saved = as_saved_on_windows(text)) {
        const std::optional<ScenarioFile> again = read(*saved, sets);
        require(again && again->origins == file->origins,
                "a BOM and CRLF leave the same keys on the same lines");
    }
}

}  // namespace
}  // namespace mrc::sim

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    mrc::sim::check_input({reinterpret_cast<const char*>(data), size});
    return 0;
}
