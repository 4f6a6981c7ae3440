// SPDX-License-Identifier: BSD-2-Clause
#include "support/process.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "verbs/handles.h"

namespace selftest {

using mrc::verbs::check;

Outcome try_run(const std::string& commands) {
    FILE* pipe = check(popen(("exec 2>&1; set -e; " + commands).c_str(), "re"), "popen");
    std::string output;
    char chunk[4096];
    while (const size_t size = std::fread(chunk, 1, sizeof(chunk), pipe)) {
        output.append(chunk, size);
    }
    return {pclose(pipe) == 0, output};
}

std::string run(const std::string& commands) {
    Outcome outcome = try_run(commands);
    if (!outcome.succeeded) {
        throw std::runtime_error("`" + commands + "` failed: " + outcome.output);
    }
    return outcome.output;
}

Line::~Line() {
    close(fd_);
}

void Line::send_bytes(const void* bytes, size_t size) const {
    check(::send(fd_, bytes, size, MSG_NOSIGNAL) < 0 ? errno : 0, "the other process has gone");
}

void Line::receive_bytes(void* bytes, size_t size) const {
    if (recv(fd_, bytes, size, 0) != static_cast<ssize_t>(size)) {
        throw std::runtime_error("the other process has gone");
    }
}

Child::Child(const std::function<void(const Line&)>& body) : line(start(body)) {}

int Child::start(const std::function<void(const Line&)>& body) {
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? errno : 0, "socketpair");
    pid_ = fork();
    check(pid_ < 0 ? errno : 0, "fork");
    if (pid_ > 0) {
        close(ends[1]);
        return ends[0];
    }
    close(ends[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        body(Line(ends[1]));
    } catch (const std::exception& failure) {
        ADD_FAILURE() << "in the child: " << failure.what();
    }
    _exit(testing::Test::HasFailure() ? 1 : 0);
}

Child::~Child() {
    if (pid_ > 0) {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
}

void Child::stop() const {
    kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
}

void Child::resume() const {
    kill(pid_, SIGCONT);
}

bool Child::succeeded() {
    int status = -1;
    waitpid(pid_, &status, 0);
    pid_ = 0;
    return status == 0;
}

}  // namespace selftest
