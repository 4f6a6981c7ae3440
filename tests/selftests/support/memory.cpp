// SPDX-License-Identifier: BSD-2-Clause
#include "support/memory.h"

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "support/process.h"
#include "support/wait.h"

namespace selftest {

int64_t labelled_number(const std::string& path, const std::string& label) {
    std::ifstream file(path);
    for (std::string word; file >> word;) {
        if (int64_t number = 0; word == label && file >> number) {
            return number;
        }
    }
    throw std::runtime_error("no " + label + " in " + path);
}

int64_t pinned_kib() {
    return labelled_number("/proc/self/status", "VmPin:");
}

int64_t kernel_memory_kib() {
    std::ofstream("/sys/module/rcutree/parameters/do_rcu_barrier") << 1;
    std::ofstream("/proc/sys/vm/drop_caches") << 2;
    // This also empties KASAN's quarantine.
    for (const auto& cache : std::filesystem::directory_iterator("/sys/kernel/slab")) {
        if (!cache.is_symlink()) {
            std::ofstream(cache.path() / "shrink") << 1;
        }
    }
    return labelled_number("/proc/meminfo", "SUnreclaim:") +
           labelled_number("/proc/meminfo", "VmallocUsed:");
}

void await_no_objects(const std::string& device) {
    // The RDMA core keeps these on each port, for management datagrams.
    const std::string own = std::to_string(std::ranges::distance(
        std::filesystem::directory_iterator("/sys/class/infiniband/" + device + "/ports")));
    const std::string idle = " pd " + own + " cq " + own + " qp " + own + " cm_id 0 mr 0 ctx 0";
    await("all objects of " + device + " to be freed", [&] {
        const std::string counts = run("rdma resource show " + device);
        return counts.find(idle) != std::string::npos;
    });
}

}  // namespace selftest
