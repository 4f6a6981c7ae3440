# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The choice between KVM and emulation. Both /dev/kvm and QEMU are fakes."""

import dataclasses

import pytest

from softmrc import BUSYBOX, CHECKOUT, ToolError, accel, guest, kernel, launch, output_of, overlay


@pytest.fixture(scope="module")
def machine():
    release = output_of("make", "-s", "-C", CHECKOUT, "guest-release")
    return guest.Machine(kernel.find(release), overlay.Additions(BUSYBOX, overlay.SYSTEM_PATH, {}))


@pytest.fixture(autouse=True)
def host_with_kvm(qemu, tmp_path, monkeypatch):
    monkeypatch.delenv("MRC_VM_ACCEL")
    monkeypatch.setattr(accel, "CACHE", tmp_path)
    monkeypatch.setattr(accel, "_TRIAL_SECONDS", 3)
    monkeypatch.setattr(accel, "_kvm_is_offered", lambda: True)


def test_kvm_is_used_after_one_good_trial(qemu, machine):
    qemu.plays(kvm={"result": "0 0"})
    assert [accel.choose(machine)[0] for _ in range(2)] == ["kvm", "kvm"]
    assert [boot["accel"] for boot in qemu.boots()] == ["kvm"]


@pytest.mark.parametrize("fate", [{}, {"seconds": 100}], ids=["crashes", "hangs"])
def test_kvm_whose_guest_fails_is_not_used(qemu, machine, fate):
    qemu.plays(kvm=fate)
    chosen, reason = accel.choose(machine)
    assert chosen == "tcg"
    assert "trial boot on KVM failed" in reason


def test_a_host_without_kvm_emulates(qemu, machine, monkeypatch):
    monkeypatch.setattr(accel, "_kvm_is_offered", lambda: False)
    assert accel.choose(machine) == ("tcg", "no access to /dev/kvm")
    assert qemu.boots() == []


def test_tcg_on_request_does_not_even_look_at_kvm(qemu, machine, monkeypatch):
    monkeypatch.setenv("MRC_VM_ACCEL", "tcg")
    monkeypatch.setattr(accel, "_kvm_is_offered", lambda: pytest.fail("looked at /dev/kvm"))
    assert accel.choose(machine)[0] == "tcg"
    assert qemu.boots() == []


@pytest.mark.parametrize("wish", ["kvm", "xen"])
def test_a_wish_that_cannot_be_met_is_an_error(qemu, machine, monkeypatch, wish):
    qemu.plays(kvm={})
    monkeypatch.setenv("MRC_VM_ACCEL", wish)
    with pytest.raises(ToolError, match=wish):
        accel.choose(machine)


@pytest.mark.parametrize("sanitizer", ["has_kasan", "has_kcsan"])
def test_time_scale_grows_with_emulation_and_with_a_sanitizer(machine, sanitizer):
    native = dataclasses.replace(machine, accel="kvm")
    checked = dataclasses.replace(machine.kernel, **{sanitizer: True})
    slowest = dataclasses.replace(machine, kernel=checked)
    assert 1 == launch.time_scale(native) < launch.time_scale(machine) < launch.time_scale(slowest)
