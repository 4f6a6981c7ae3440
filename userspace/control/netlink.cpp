// SPDX-License-Identifier: BSD-2-Clause
#include "control/netlink.h"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <rdma/mrc_netlink.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

namespace mrc::control {
namespace {

using Message = std::unique_ptr<nl_msg, decltype(&nlmsg_free)>;

void check(int result) {
    if (result < 0) {
        throw Error(result == -NLE_NOMEM ? ENOMEM : EIO,
                    std::string("netlink: ") + nl_geterror(result));
    }
}

template <typename Object>
Object* allocated(Object* object) {
    check(object ? 0 : -NLE_NOMEM);
    return object;
}

std::string text_of(const nlattr* attribute) {
    const auto* text = static_cast<const char*>(nla_data(attribute));
    return {text, strnlen(text, nla_len(attribute))};
}

std::optional<Error::Range> range_of(const nlattr* policy) {
    const auto* first = static_cast<const nlattr*>(nla_data(policy));
    const nlattr* lowest = nla_find(first, nla_len(policy), NL_POLICY_TYPE_ATTR_MIN_VALUE_U);
    const nlattr* highest = nla_find(first, nla_len(policy), NL_POLICY_TYPE_ATTR_MAX_VALUE_U);
    if (!lowest || !highest) {
        return std::nullopt;
    }
    return Error::Range{nla_get_u64(lowest), nla_get_u64(highest)};
}

// libnl 3.7 does not read extended acknowledgements. With NETLINK_CAP_ACK, their attributes
// follow the error structure directly.
Error decode_refusal(nlmsghdr* refusal, const nlmsghdr* request) {
    const int code = -static_cast<const nlmsgerr*>(nlmsg_data(refusal))->error;
    const auto find = [&](int type) { return nlmsg_find_attr(refusal, sizeof(nlmsgerr), type); };

    std::string cause = std::generic_category().message(code);
    if (const nlattr* text = find(NLMSGERR_ATTR_MSG)) {
        cause = text_of(text);
    } else if (code == EPERM) {
        cause = "changes need CAP_NET_ADMIN; run this as root";
    }

    Error error(code, cause);
    const nlattr* offset = find(NLMSGERR_ATTR_OFFS);
    if (offset && nla_get_u32(offset) + sizeof(nlattr) <= request->nlmsg_len) {
        error.attribute = nla_type(reinterpret_cast<const nlattr*>(
            reinterpret_cast<const char*>(request) + nla_get_u32(offset)));
    }
    if (const nlattr* policy = find(NLMSGERR_ATTR_POLICY)) {
        error.allowed = range_of(policy);
    }
    return error;
}

// Nothing may be thrown through libnl, so its callbacks only collect.
struct Answer {
    std::vector<Message> replies;
    Message refusal{nullptr, nlmsg_free};
};

int keep_reply(nl_msg* reply, void* answer) noexcept {
    try {
        static_cast<Answer*>(answer)->replies.emplace_back(reply, nlmsg_free);
    } catch (const std::bad_alloc&) {
        return -NLE_NOMEM;
    }
    nlmsg_get(reply);
    return NL_OK;
}

int keep_refusal(sockaddr_nl* /*sender*/, nlmsgerr* error, void* answer) noexcept {
    auto* header = reinterpret_cast<nlmsghdr*>(reinterpret_cast<char*>(error) - NLMSG_HDRLEN);
    static_cast<Answer*>(answer)->refusal.reset(nlmsg_convert(header));
    return NL_STOP;
}

}  // namespace

Request::Request(uint8_t command, Scope scope) : message_(allocated(nlmsg_alloc()), nlmsg_free) {
    allocated(genlmsg_put(message(), NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0,
                          scope == Scope::all ? NLM_F_DUMP : 0, command, MRC_FAMILY_VERSION));
}

void Request::put_string(uint16_t type, const std::string& text) {
    check(nla_put_string(message(), type, text.c_str()));
}

void Request::put_number(uint16_t type, size_t size, uint32_t number) {
    check(size == 1   ? nla_put_u8(message(), type, number)
          : size == 2 ? nla_put_u16(message(), type, number)
                      : nla_put_u32(message(), type, number));
}

std::optional<std::string> Reply::string(uint16_t type) const {
    const nlattr* attribute = nlmsg_find_attr(header_, GENL_HDRLEN, type);
    return attribute ? std::optional(text_of(attribute)) : std::nullopt;
}

std::optional<uint32_t> Reply::number(uint16_t type) const {
    const nlattr* attribute = nlmsg_find_attr(header_, GENL_HDRLEN, type);
    switch (attribute ? nla_len(attribute) : 0) {
    case 1:
        return nla_get_u8(attribute);
    case 2:
        return nla_get_u16(attribute);
    case 4:
        return nla_get_u32(attribute);
    default:
        return std::nullopt;
    }
}

Socket::Socket() : socket_(allocated(nl_socket_alloc()), nl_socket_free) {
    check(genl_connect(socket_.get()));
    for (const int option : {NETLINK_EXT_ACK, NETLINK_CAP_ACK}) {
        const int on = 1;
        if (setsockopt(nl_socket_get_fd(socket_.get()), SOL_NETLINK, option, &on, sizeof(on))) {
            check(-nl_syserr2nlerr(errno));
        }
    }
    family_ = genl_ctrl_resolve(socket_.get(), MRC_FAMILY_NAME);
    if (family_ == -NLE_OBJ_NOTFOUND) {
        throw Error(ENOENT, "the module rdma_mrc is not loaded; load it with modprobe or insmod");
    }
    check(family_);
}

void Socket::exchange(const Request& request, const std::function<void(const Reply&)>& on_reply) {
    nlmsghdr* header = nlmsg_hdr(request.message());
    header->nlmsg_type = family_;
    check(nl_send_auto(socket_.get(), request.message()));

    Answer answer;
    bool finished = false;
    const auto finish = [](nl_msg* /*last*/, void* flag) -> int {
        *static_cast<bool*>(flag) = true;
        return NL_STOP;
    };
    const std::unique_ptr<nl_cb, decltype(&nl_cb_put)> callbacks(
        allocated(nl_cb_alloc(NL_CB_DEFAULT)), nl_cb_put);
    nl_cb_set(callbacks.get(), NL_CB_VALID, NL_CB_CUSTOM, keep_reply, &answer);
    nl_cb_set(callbacks.get(), NL_CB_ACK, NL_CB_CUSTOM, finish, &finished);
    nl_cb_set(callbacks.get(), NL_CB_FINISH, NL_CB_CUSTOM, finish, &finished);
    nl_cb_err(callbacks.get(), NL_CB_CUSTOM, keep_refusal, &answer);
    while (!finished) {
        const int result = nl_recvmsgs(socket_.get(), callbacks.get());
        if (answer.refusal) {
            throw decode_refusal(nlmsg_hdr(answer.refusal.get()), header);
        }
        check(result);
    }

    for (const Message& reply : answer.replies) {
        if (on_reply) {
            on_reply(Reply(nlmsg_hdr(reply.get())));
        }
    }
}

}  // namespace mrc::control
