// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/client.h"
#include "support/fixture.h"

namespace selftest {

// The direct link, whose devices get their settings back after each case.
class WithSettings : public OnDirectLink {
protected:
    void SetUp() override {
        OnDirectLink::SetUp();
        original_ = mrc::control::Client().devices();
    }

    void TearDown() override {
        for (const mrc::control::Device& device : original_) {
            if (fabric::has_device(device.name)) {
                mrc::control::Client().set_device(device.name, device.settings);
            }
        }
    }

private:
    std::vector<mrc::control::Device> original_;
};

inline void configure(const std::string& device, const std::string& settings) {
    run("mrcctl device set " + device + " " + settings);
}

inline mrc::control::SettingValues settings_of(const std::string& device) {
    return mrc::control::Client().device(device).settings;
}

}  // namespace selftest
