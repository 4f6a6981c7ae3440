// SPDX-License-Identifier: BSD-2-Clause
#include "support/counters.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

#include <stdexcept>

#include "support/wait.h"

namespace selftest {
namespace {

using mrc::verbs::Releaser;
using Socket = std::unique_ptr<nl_sock, Releaser<nl_socket_free>>;
using Message = std::unique_ptr<nl_msg, Releaser<nlmsg_free>>;

void check_netlink(int result) {
    if (result < 0) {
        throw std::runtime_error(std::string("cannot read counters: ") + nl_geterror(result));
    }
}

nlattr* member(nlattr* nest, int type) {
    return nla_find(static_cast<nlattr*>(nla_data(nest)), nla_len(nest), type);
}

int collect(nl_msg* reply, void* result) {
    auto& values = *static_cast<std::map<std::string, uint64_t>*>(result);
    nlattr* table = nlmsg_find_attr(nlmsg_hdr(reply), 0, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
    int left = table ? nla_len(table) : 0;
    for (auto* entry = table ? static_cast<nlattr*>(nla_data(table)) : nullptr; nla_ok(entry, left);
         entry = nla_next(entry, &left)) {
        values[nla_get_string(member(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME))] =
            nla_get_u64(member(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE));
    }
    return NL_STOP;
}

}  // namespace

Counters::Counters(const mrc::verbs::Port& port)
    : device_index_(ibv_get_device_index(port.context->device)), start_(read()) {}

Counters::Values Counters::read() const {
    Values values;
    const Socket socket(nl_socket_alloc());
    nl_socket_disable_auto_ack(socket.get());
    check_netlink(nl_connect(socket.get(), NETLINK_RDMA));
    check_netlink(nl_socket_modify_cb(socket.get(), NL_CB_VALID, NL_CB_CUSTOM, collect, &values));

    const Message request(
        nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_GET), 0));
    check_netlink(nla_put_u32(request.get(), RDMA_NLDEV_ATTR_DEV_INDEX, device_index_));
    check_netlink(
        nla_put_u32(request.get(), RDMA_NLDEV_ATTR_PORT_INDEX, mrc::verbs::Port::kNumber));
    check_netlink(nl_send_auto(socket.get(), request.get()));
    check_netlink(nl_recvmsgs_default(socket.get()));
    return values;
}

uint64_t Counters::operator[](const std::string& name) const {
    if (!start_.contains(name)) {
        throw std::runtime_error("the device has no counter " + name);
    }
    return read().at(name) - start_.at(name);
}

void Counters::await_rise(const std::string& name, uint64_t amount) const {
    await(name + " to rise", [&] { return (*this)[name] >= amount; });
}

std::string Counters::summary() const {
    std::string text;
    try {
        for (const auto& [name, value] : read()) {
            if (value != start_.at(name)) {
                text += " " + name + "=" + std::to_string(value - start_.at(name));
            }
        }
    } catch (const std::runtime_error&) {
        return " the device is gone";
    }
    return text;
}

}  // namespace selftest
