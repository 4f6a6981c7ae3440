# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
import json
from pathlib import Path

import pytest


class FakeQemu:
    def __init__(self, directory, monkeypatch):
        self._monkeypatch = monkeypatch
        self._log = directory / "boots"
        self._log.touch()
        monkeypatch.setenv("MRC_QEMU", str(Path(__file__).with_name("fake-qemu")))
        monkeypatch.setenv("FAKE_BOOTS", str(self._log))
        monkeypatch.setenv("MRC_VM_ACCEL", "tcg")

    def plays(self, **guest_by_accel):
        self._monkeypatch.setenv("FAKE_GUEST", json.dumps(guest_by_accel))

    def boots(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]


@pytest.fixture
def qemu(tmp_path, monkeypatch):
    return FakeQemu(tmp_path, monkeypatch)
