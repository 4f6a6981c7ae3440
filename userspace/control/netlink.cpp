// SPDX-License-Identifier: BSD-2-Clause
#include "control/netlink.h"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <rdma/mrc_netlink.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace mrc::control {
namespace {

// The most that the kernel puts in one datagram of a dump.
constexpr size_t kDumpDatagram = 32768;

void check(int result) {
    if (result < 0) {
        throw Error(result == -NLE_NOMEM     ? ENOMEM
                    : result == -NLE_MSGSIZE ? E2BIG
                                             : EIO,
                    std::string("netlink: ") + nl_geterror(result));
    }
}

// For calls that fail only in a system call, whose errno says more than libnl's code.
void check_errno(int result) {
    if (result < 0) {
        const int code = errno;
        throw Error(code, "netlink: " + std::generic_category().message(code));
    }
}

template <typename Object>
Object* allocated(Object* object) {
    check(object ? 0 : -NLE_NOMEM);
    return object;
}

Attributes attributes_after(const nlmsghdr* header, int fixed_size) {
    return {nlmsg_attrdata(header, fixed_size), nlmsg_attrlen(header, fixed_size)};
}

void deliver(const nlmsghdr* header, const Socket::Handler& handler) {
    handler(static_cast<const genlmsghdr*>(nlmsg_data(header))->cmd,
            attributes_after(header, GENL_HDRLEN));
}

void blame(Error& error, const nlmsghdr* request, size_t offset) {
    const auto* blamed = reinterpret_cast<const char*>(request) + offset;
    const nlattr* attribute = nullptr;
    int left = 0;
    size_t run = 0;
    int previous_type = 0;
    nlmsg_for_each_attr(attribute, request, GENL_HDRLEN, left) {
        run = nla_type(attribute) == previous_type ? run + 1 : 0;
        previous_type = nla_type(attribute);
        const auto* start = reinterpret_cast<const char*>(attribute);
        if (start <= blamed && blamed < start + attribute->nla_len) {
            error.attribute = nla_type(attribute);
            error.entry = run;
        }
    }
}

// libnl 3.7 does not read extended acknowledgements.
Error decode_refusal(int code, const Attributes& details, const nlmsghdr* request) {
    std::string cause = details.string(NLMSGERR_ATTR_MSG);
    if (cause.empty()) {
        cause = code == EPERM ? "changes need CAP_NET_ADMIN; run this as root"
                              : std::generic_category().message(code);
    }
    Error error(code, cause);
    if (const auto offset = details.number(NLMSGERR_ATTR_OFFS)) {
        blame(error, request, *offset);
    }
    for (const Attributes& policy : details.nests(NLMSGERR_ATTR_POLICY)) {
        const auto lowest = policy.number(NL_POLICY_TYPE_ATTR_MIN_VALUE_U);
        const auto highest = policy.number(NL_POLICY_TYPE_ATTR_MAX_VALUE_U);
        if (lowest && highest) {
            error.allowed = Error::Range{*lowest, *highest};
        }
    }
    return error;
}

// An acknowledgement and the end of a dump both start with a status. With NETLINK_CAP_ACK the
// request's payload is not echoed, so the details are at a fixed place.
void check_verdict(const nlmsghdr* verdict, const nlmsghdr* request) {
    const int status = *static_cast<const int*>(nlmsg_data(verdict));
    if (status < 0) {
        const int fixed_size = verdict->nlmsg_type == NLMSG_ERROR ? sizeof(nlmsgerr) : sizeof(int);
        throw decode_refusal(-status, attributes_after(verdict, fixed_size), request);
    }
}

// Not through nl_recvmsgs, which copies each message and lets no exception pass.
// Returns libnl's status.
int receive_datagram(nl_sock* socket, const std::function<void(const nlmsghdr*)>& on_message) {
    sockaddr_nl sender{};
    unsigned char* data = nullptr;
    int left = nl_recv(socket, &sender, &data, nullptr);
    if (left <= 0) {
        return left;
    }
    const std::unique_ptr<unsigned char, decltype(&free)> owner(data, free);
    for (auto* header = reinterpret_cast<nlmsghdr*>(data);
         sender.nl_pid == 0 && nlmsg_ok(header, left); header = nlmsg_next(header, &left)) {
        on_message(header);
    }
    return 0;
}

}  // namespace

Request::Request(uint8_t command, Scope scope, size_t capacity)
    : message_(allocated(nlmsg_alloc_size(capacity)), nlmsg_free) {
    allocated(genlmsg_put(message(), NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0,
                          scope == Scope::all ? NLM_F_DUMP : 0, command, MRC_FAMILY_VERSION));
}

void Request::put_string(uint16_t type, const std::string& text) {
    check(nla_put_string(message(), type, text.c_str()));
}

void Request::put_bytes(uint16_t type, std::span<const uint8_t> bytes) {
    if (nla_put(message(), type, static_cast<int>(bytes.size()), bytes.data()) < 0) {
        check(-NLE_MSGSIZE);
    }
}

void Request::put_number(uint16_t type, size_t size, uint64_t number) {
    check(size == 1   ? nla_put_u8(message(), type, number)
          : size == 2 ? nla_put_u16(message(), type, number)
          : size == 4 ? nla_put_u32(message(), type, number)
                      : nla_put_u64(message(), type, number));
}

void Request::put_nest(uint16_t type, const std::function<void()>& put_members) {
    nlattr* nest = allocated(nla_nest_start(message(), type | NLA_F_NESTED));
    put_members();
    check(nla_nest_end(message(), nest));
}

bool Attributes::has(uint16_t type) const {
    return nla_find(first_, size_, type) != nullptr;
}

std::span<const uint8_t> Attributes::bytes(uint16_t type) const {
    const nlattr* found = nla_find(first_, size_, type);
    if (!found) {
        return {};
    }
    return {static_cast<const uint8_t*>(nla_data(found)), static_cast<size_t>(nla_len(found))};
}

std::string Attributes::string(uint16_t type) const {
    const auto found = bytes(type);
    const auto* text = reinterpret_cast<const char*>(found.data());
    return found.empty() ? std::string() : std::string(text, strnlen(text, found.size()));
}

std::vector<Attributes> Attributes::nests(uint16_t type) const {
    std::vector<Attributes> found;
    const nlattr* attribute = nullptr;
    int left = 0;
    nla_for_each_attr(attribute, first_, size_, left) {
        if (nla_type(attribute) == type) {
            found.emplace_back(static_cast<const nlattr*>(nla_data(attribute)), nla_len(attribute));
        }
    }
    return found;
}

std::optional<uint64_t> Attributes::number(uint16_t type) const {
    const nlattr* attribute = nla_find(first_, size_, type);
    switch (attribute ? nla_len(attribute) : 0) {
    case 1:
        return nla_get_u8(attribute);
    case 2:
        return nla_get_u16(attribute);
    case 4:
        return nla_get_u32(attribute);
    case 8:
        return nla_get_u64(attribute);
    default:
        return std::nullopt;
    }
}

void Attributes::get_bytes(uint16_t type, std::span<uint8_t> out) const {
    nla_memcpy(out.data(), nla_find(first_, size_, type), static_cast<int>(out.size()));
}

Socket::Socket() : socket_(allocated(nl_socket_alloc()), nl_socket_free) {
    check_errno(genl_connect(socket_.get()));
    for (const int option : {NETLINK_EXT_ACK, NETLINK_CAP_ACK}) {
        const int on = 1;
        check_errno(setsockopt(fd(), SOL_NETLINK, option, &on, sizeof(on)));
    }
    check_errno(nl_socket_set_buffer_size(socket_.get(), Request::kLargest, Request::kLargest));
    check(nl_socket_set_msg_buf_size(socket_.get(), kDumpDatagram));
    nl_socket_enable_msg_peek(socket_.get());
    family_ = genl_ctrl_resolve(socket_.get(), MRC_FAMILY_NAME);
    if (family_ == -NLE_OBJ_NOTFOUND) {
        throw Error(ENOENT, "the module rdma_mrc is not loaded; load it with modprobe or insmod");
    }
    check(family_);
}

void Socket::exchange(const Request& request, const Handler& on_reply) {
    nlmsghdr* sent = nlmsg_hdr(request.message());
    sent->nlmsg_type = family_;
    check_errno(nl_send_auto(socket_.get(), request.message()));

    bool finished = false;
    while (!finished) {
        check_errno(receive_datagram(socket_.get(), [&](const nlmsghdr* header) {
            if (header->nlmsg_seq != sent->nlmsg_seq) {
                return;  // left by an exchange that threw
            }
            if (header->nlmsg_type == NLMSG_ERROR || header->nlmsg_type == NLMSG_DONE) {
                finished = true;
                check_verdict(header, sent);
            } else if (on_reply) {
                deliver(header, on_reply);
            }
        }));
    }
}

void Socket::join(const char* group) {
    // Asked on another socket, as events may already be arriving on this one.
    const int id = genl_ctrl_resolve_grp(Socket().socket_.get(), MRC_FAMILY_NAME, group);
    if (id == -NLE_OBJ_NOTFOUND) {
        throw Error(EOPNOTSUPP, std::string("the module has no event group ") + group);
    }
    check(id);
    check_errno(nl_socket_add_membership(socket_.get(), id));
    check_errno(nl_socket_set_nonblocking(socket_.get()));
}

Socket::Arrival Socket::receive_event(const Handler& on_event) {
    const int status = receive_datagram(socket_.get(), [&](const nlmsghdr* header) {
        if (header->nlmsg_type == family_) {
            deliver(header, on_event);
        }
    });
    if (status == -NLE_AGAIN) {
        return Arrival::none;
    }
    if (status < 0 && errno == ENOBUFS) {
        return Arrival::overrun;
    }
    check_errno(status);
    return Arrival::message;
}

void Socket::set_receive_buffer(int bytes) {
    check_errno(nl_socket_set_buffer_size(socket_.get(), bytes, Request::kLargest));
}

int Socket::fd() const {
    return nl_socket_get_fd(socket_.get());
}

}  // namespace mrc::control
