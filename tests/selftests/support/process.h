// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

namespace selftest {

struct Outcome {
    bool succeeded;
    std::string output;  // with the error stream
};

// Runs shell commands up to the first that fails.
Outcome try_run(const std::string& commands);
// The same, but returns the output, and throws it on failure.
std::string run(const std::string& commands);

// One end of a conversation between two processes.
class Line {
public:
    explicit Line(int fd) : fd_(fd) {}
    Line(const Line&) = delete;
    Line& operator=(const Line&) = delete;
    ~Line();

    template <typename Message>
    void send(const Message& message) const {
        send_bytes(&message, sizeof(message));
    }

    template <typename Message>
    Message receive() const {
        Message message{};
        receive_bytes(&message, sizeof(message));
        return message;
    }

    void signal() const { send(true); }
    void await_signal() const { receive<bool>(); }

private:
    void send_bytes(const void* bytes, size_t size) const;
    void receive_bytes(void* bytes, size_t size) const;

    int fd_;
};

// Part of a case that runs in a process of its own. It is killed unless it was awaited.
class Child {
public:
    explicit Child(const std::function<void(const Line& parent)>& body);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    // Returns once the process has stopped.
    void stop() const;
    void resume() const;
    // Waits for the end. True if the body returned with all its expectations met.
    [[nodiscard]] bool succeeded();

private:
    int start(const std::function<void(const Line&)>& body);

    pid_t pid_ = 0;

public:
    const Line line;
};

}  // namespace selftest
