# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""A file as an NVMe disk over RDMA, by the kernel's own target and host."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from .. import ToolError, output_of
from . import IPV4, TIME_SCALE

_CONFIGFS = Path("/sys/kernel/config")
_NQN = "nqn.2014-08.org.nvmexpress:uuid:736f6674-2d6d-4263-8000-000000000001"
_SERVICE = 4420
# Of the target's ports. A machine that has its own will have begun at 1.
_PORT_ID = 4971


@contextlib.contextmanager
def _item(directory: Path, **attributes: object) -> Iterator[Path]:
    directory.mkdir()
    try:
        for name, value in attributes.items():
            (directory / name).write_text(str(value))
        yield directory
    finally:
        directory.rmdir()


@contextlib.contextmanager
def _exported(backing: Path, address: str) -> Iterator[None]:
    root = _CONFIGFS / "nvmet"
    with (
        _item(root / "subsystems" / _NQN, attr_allow_any_host=1) as subsystem,
        _item(subsystem / "namespaces/1", buffered_io=1, device_path=backing, enable=1),
        _item(
            root / f"ports/{_PORT_ID}",
            addr_trtype="rdma",
            addr_adrfam="ipv4",
            addr_traddr=address,
            addr_trsvcid=_SERVICE,
        ) as port,
    ):
        link = port / "subsystems" / _NQN
        link.symlink_to(subsystem)
        try:
            yield
        finally:
            link.unlink()


def _wait_until_gone(controller: Path) -> None:
    deadline = time.monotonic() + 30 * TIME_SCALE
    while controller.exists():
        if time.monotonic() > deadline:
            raise ToolError(f"the controller {controller.name} is not deleted")
        time.sleep(0.05)


@contextlib.contextmanager
def _connected(options: str) -> Iterator[Path]:
    """Does what `nvme connect` does, and gives the controller's directory in sysfs."""
    with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
        fabrics.write(options.encode())
        instance = re.findall(rb"instance=(\d+)", fabrics.read(256))[0]
    controller = Path(f"/sys/class/nvme/nvme{int(instance)}")
    try:
        yield controller
    finally:
        # One that has lost its connection deletes itself.
        with contextlib.suppress(OSError):
            (controller / "delete_controller").write_text("1")
        _wait_until_gone(controller)


def _disk_of(controller: Path) -> Path:
    deadline = time.monotonic() + 15 * TIME_SCALE
    while controller.exists() and time.monotonic() < deadline:
        # With multipathing, the controller has a hidden disk whose name also holds its number.
        for entry in controller.glob("nvme*n1"):
            if (disk := Path("/dev", re.sub(r"c\d+", "", entry.name))).exists():
                return disk
        time.sleep(0.05)
    raise ToolError(f"the controller {controller.name} got no disk")


@contextlib.contextmanager
def disk(backing: Path, target: str, host: str, io_queues: int = 0) -> Iterator[Path]:
    """Takes the sides, a or b. The host never reconnects, so that no failure is hidden."""
    output_of("modprobe", "-a", "nvmet-rdma", "nvme-rdma")
    if not os.path.ismount(_CONFIGFS):
        output_of("mount", "-t", "configfs", "none", _CONFIGFS)
    options = f"transport=rdma,traddr={IPV4[target]},host_traddr={IPV4[host]},trsvcid={_SERVICE}"
    options += f",nqn={_NQN},ctrl_loss_tmo=0,keep_alive_tmo={5 * TIME_SCALE}"
    options += f",nr_io_queues={io_queues}" if io_queues else ""
    with _exported(backing, IPV4[target]), _connected(options) as controller:
        yield _disk_of(controller)
