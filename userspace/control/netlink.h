// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/socket.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

// Requests and replies of the generic netlink family "mrc".
namespace mrc::control {

// The message names the cause, in the kernel's words where it gave any.
class Error : public std::runtime_error {
public:
    struct Range {
        uint64_t lowest;
        uint64_t highest;
    };

    Error(int code, const std::string& message) : std::runtime_error(message), code(code) {}

    int code;                           // an errno
    std::optional<uint16_t> attribute;  // the type of the one that the kernel blames
    std::optional<Range> allowed;       // its range, if the family's policy refused it
};

class Request {
public:
    enum class Scope { one, all };

    explicit Request(uint8_t command, Scope scope = Scope::one);

    void put_string(uint16_t type, const std::string& text);
    // As an attribute of 1, 2 or 4 bytes.
    void put_number(uint16_t type, size_t size, uint32_t number);

    nl_msg* message() const { return message_.get(); }

private:
    std::unique_ptr<nl_msg, decltype(&nlmsg_free)> message_;
};

class Reply {
public:
    explicit Reply(nlmsghdr* header) : header_(header) {}

    std::optional<std::string> string(uint16_t type) const;
    std::optional<uint32_t> number(uint16_t type) const;

private:
    nlmsghdr* header_;
};

// Belongs to the network namespace in which it was made. For one thread at a time.
class Socket {
public:
    Socket();

    // Returns once the kernel has finished with the request. Throws Error if it refused.
    void exchange(const Request& request, const std::function<void(const Reply&)>& on_reply = {});

private:
    std::unique_ptr<nl_sock, decltype(&nl_socket_free)> socket_;
    int family_;
};

}  // namespace mrc::control
