// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "control/error.h"

struct nl_msg;
struct nl_sock;
struct nlattr;

// Requests and replies of the generic netlink family "mrc".
namespace mrc::control {

class Request {
public:
    enum class Scope { one, all };

    // Enough for MRC_MAX_ENDPOINT_REQUESTS, and within the default limit of a socket's buffer.
    static constexpr size_t kLargest = size_t{128} * 1024;
    static constexpr size_t kUsual = 4096;

    explicit Request(uint8_t command, Scope scope = Scope::one, size_t capacity = kUsual);

    void put_string(uint16_t type, const std::string& text);
    void put_bytes(uint16_t type, std::span<const uint8_t> bytes);
    // As an attribute of 1, 2, 4 or 8 bytes. The spec's uint takes 8.
    void put_number(uint16_t type, size_t size, uint64_t number);
    void put_flag(uint16_t type) { put_bytes(type, {}); }
    void put_nest(uint16_t type, const std::function<void()>& put_members);

    template <typename Number>
    void put(uint16_t type, Number number) {
        put_number(type, sizeof(Number), static_cast<uint64_t>(number));
    }
    template <typename Number>
    void put(uint16_t type, const std::optional<Number>& number) {
        if (number) {
            put(type, *number);
        }
    }

    nl_msg* message() const { return message_.get(); }

private:
    std::unique_ptr<nl_msg, void (*)(nl_msg*)> message_;
};

// A view of the attributes of a message or a nest.
class Attributes {
public:
    Attributes(const nlattr* first, int size) : first_(first), size_(size) {}

    bool has(uint16_t type) const;
    // These three are empty if it is absent.
    std::string string(uint16_t type) const;
    std::span<const uint8_t> bytes(uint16_t type) const;
    std::vector<Attributes> nests(uint16_t type) const;
    // Of any size.
    std::optional<uint64_t> number(uint16_t type) const;

    // These leave `out` alone if it is absent.
    template <typename Number>
    void get(uint16_t type, Number& out) const {
        if (const auto found = number(type)) {
            out = static_cast<Number>(*found);
        }
    }
    template <typename Number>
    void get(uint16_t type, std::optional<Number>& out) const {
        if (const auto found = number(type)) {
            out = static_cast<Number>(*found);
        }
    }
    void get_bytes(uint16_t type, std::span<uint8_t> out) const;

private:
    const nlattr* first_;
    int size_;
};

// Belongs to the network namespace in which it was made. For one thread at a time.
class Socket {
public:
    using Handler = std::function<void(uint8_t command, const Attributes&)>;
    enum class Arrival { message, none, overrun };

    Socket();

    // Returns once the kernel has finished with the request. Throws Error if it refused.
    void exchange(const Request& request, const Handler& on_reply = {});

    // A socket that has joined a group never blocks, and is not for exchanges.
    void join(const char* group);
    Arrival receive_event(const Handler& on_event);
    void set_receive_buffer(int bytes);
    int fd() const;

private:
    std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
    int family_;
};

}  // namespace mrc::control
