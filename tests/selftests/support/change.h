// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <string>
#include <utility>

#include "support/process.h"

namespace selftest {

// Lasts as long as this object. It is for what one command undoes, and so needs no new fabric.
class Change {
public:
    Change(const std::string& commands, std::string undo) : undo_(std::move(undo)) {
        run(commands);
    }
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change() { try_run(undo_); }

private:
    std::string undo_;
};

// The second packet of a burst repeats an EV, and how many bursts there are depends on speed.
inline Change without_bursts() {
    const std::string parameter = "/sys/module/rdma_mrc/parameters/bursts";
    return {"echo N >" + parameter, "echo Y >" + parameter};
}

}  // namespace selftest
