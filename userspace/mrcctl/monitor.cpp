// SPDX-License-Identifier: BSD-2-Clause
#include <fmt/core.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <poll.h>

#include <algorithm>
#include <system_error>

#include "mrcctl/health.h"
#include "mrcctl/listing.h"
#include "mrcctl/words.h"
#include "mrcctl/writer.h"

namespace mrc::ctl {
namespace {

using control::Group;

std::string state_after(const control::ChangeEvent& event) {
    if (event.object == Object::port) {
        return event.state ? "active" : "down";
    }
    if (event.state == 0) {
        return "deleted";
    }
    return event.object == Object::device ? "present" : name_of(kStateNames, event.state);
}

// Describes the events of one read, which share the time and the devices' formats.
class Describer {
public:
    Describer(control::Client& client, bool json) : client_(client), json_(json) {}

    std::string line_for(const control::Event& event) {
        Value map = Value::map({{"time", time_}, {"device", event.device}});
        const std::string text = std::visit(
            [&](const auto& what) { return describe(event.device, what, map); }, event.what);
        return json_ ? to_json(map, Layout::one_line) : time_ + " " + text + "\n";
    }

private:
    std::string describe(const std::string& device, const control::EvEvent& event, Value& map) {
        const Notations notations(config_of(device), event.profile);
        map.add("event", "ev");
        map.add("profile", event.profile);
        for (Member& member : notations.describe(event).members) {
            map.members.push_back(std::move(member));
        }
        return fmt::format("{}: EV {} {}", Place{device, Object::ev_profile, event.profile}.text(),
                           notations.configured.format(event.ev),
                           paint_state(name_of(kStatusNames, event.status)));
    }

    std::string describe(const std::string& device, const control::PeerPath& path, Value& map) {
        const Notations notations(config_of(device), path.profile);
        map.add("event", "path");
        map.add("remote", format_address(path.remote));
        map.add("profile", path.profile);
        for (Member& member : notations.describe(path, path.has_value).members) {
            map.members.push_back(std::move(member));
        }
        return fmt::format("{}: EV {} to {} {}",
                           Place{device, Object::ev_profile, path.profile}.text(),
                           notations.label(path, path.has_value), format_address(path.remote),
                           paint_state(name_of(kStatusNames, path.status)));
    }

    std::string describe(const std::string& device, const control::PeerPortsEvent& event,
                         Value& map) {
        const auto down = port_numbers(ports_missing_from(event.peer_ports, config_of(device)));
        const Value list = Value::list_of(down, [](unsigned port) { return port; });
        map.add("event", "peer-ports");
        map.add("remote", format_address(event.remote));
        map.add("profile", event.profile);
        map.add("down-ports", list);
        return fmt::format("{}: {} reports {}", device, format_address(event.remote),
                           down.empty() ? "all its ports " + paint_state("active")
                                        : "its port " + to_words(list) + " " + paint_state("down"));
    }

    static std::string describe(const std::string& device, const control::ChangeEvent& event,
                                Value& map) {
        map.add("event", "change");
        map.add("object", name_of(kObjectNames, event.object));
        map.add("id", event.object == Object::device ? Value() : Value(event.id));
        map.add("state", state_after(event));
        return Place{device, event.object, event.id}.text() + ": " +
               paint_state(state_after(event));
    }

    static std::string describe(const std::string& device, const control::LostEvents& lost,
                                Value& map) {
        const std::string group = name_of(kGroupNames, lost.group);
        map.add("event", "lost");
        map.add("group", group);
        map.add("count", lost.count);
        return device + ": " + paint(Colour::red, counted(lost.count, group + " event") + " lost");
    }

    const DeviceConfig& config_of(const std::string& device) {
        const auto [entry, is_new] = configs_.try_emplace(device);
        try {
            if (is_new) {
                entry->second = load_config(client_, device);
            }
        } catch (const Fault&) {
            // It has gone since, so its EVs are shown in hex.
        }
        return entry->second;
    }

    control::Client& client_;
    bool json_;
    std::string time_ = timestamp();
    std::map<std::string, DeviceConfig> configs_;
};

// The kernel takes a listener out of the family's groups when the module goes, and tells only
// those who listen to nlctrl.
class UnloadWatch {
public:
    UnloadWatch() {
        succeed(socket_ ? genl_connect(socket_.get()) : -NLE_NOMEM);
        const int group = succeed(genl_ctrl_resolve_grp(socket_.get(), "nlctrl", "notify"));
        succeed(nl_socket_add_membership(socket_.get(), group));
    }

    int fd() const { return nl_socket_get_fd(socket_.get()); }

    // Takes one notification, so fd() must be readable.
    bool read_unloaded() {
        sockaddr_nl sender{};
        unsigned char* data = nullptr;
        const int size = succeed(nl_recv(socket_.get(), &sender, &data, nullptr));
        const std::unique_ptr<unsigned char, decltype(&free)> owner(data, free);
        auto* header = reinterpret_cast<nlmsghdr*>(data);
        if (sender.nl_pid != 0 || !nlmsg_ok(header, size) || header->nlmsg_type != GENL_ID_CTRL) {
            return false;
        }
        const control::Attributes family(nlmsg_attrdata(header, GENL_HDRLEN),
                                         nlmsg_attrlen(header, GENL_HDRLEN));
        return genlmsg_hdr(header)->cmd == CTRL_CMD_DELFAMILY &&
               family.string(CTRL_ATTR_FAMILY_NAME) == MRC_FAMILY_NAME;
    }

private:
    static int succeed(int result) {
        if (result < 0) {
            throw std::runtime_error(
                fmt::format("cannot watch the module: {}", nl_geterror(result)));
        }
        return result;
    }

    std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_{nl_socket_alloc(), nl_socket_free};
};

}  // namespace

int monitor(const Invocation& invocation) {
    std::vector<Group> groups = {Group::ev, Group::change, Group::path};
    if (const auto group = invocation.text("--group")) {
        groups = {static_cast<Group>(parse_choice("--group", *group, kGroupNames))};
    }
    uint64_t left = invocation.number("--count", 1, UINT32_MAX).value_or(UINT64_MAX);
    const std::optional<std::string> only = invocation.word(0);
    UnloadWatch watch;  // first, so that the module cannot go unseen
    control::Client client;
    const std::vector<std::string> names = device_names(client, only);
    if (!names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
            return client.device(name).foreign;
        })) {
        throw Fault({names[0]}, "its events go only to the network namespace of its netdev");
    }
    control::Listener listener(groups);
    // A script can wait for this before it acts.
    std::fputs("mrcctl: listening\n", stderr);
    while (left > 0) {
        pollfd sockets[] = {{.fd = listener.fd(), .events = POLLIN},
                            {.fd = watch.fd(), .events = POLLIN}};
        if (poll(sockets, std::size(sockets), -1) < 0 && errno != EINTR) {
            throw std::system_error(errno, std::generic_category(), "cannot wait for events");
        }
        Describer describer(client, invocation.json);
        std::string text;
        for (const control::Event& event : listener.read()) {
            if (left > 0 && (!only || event.device == *only)) {
                text += describer.line_for(event);
                --left;
            }
        }
        print(text);
        if (left > 0 && sockets[1].revents && watch.read_unloaded()) {
            throw std::runtime_error("the module rdma_mrc was unloaded");
        }
    }
    return kSuccess;
}

}  // namespace mrc::ctl
