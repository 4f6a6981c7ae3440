# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""What tools/vm makes of a guest's fate. QEMU is a fake here; test_boot.py uses the real one."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from softmrc import CHECKOUT, testrun

VM = [CHECKOUT / "tools/vm", "--no-module", "--no-build"]


def vm(*options):
    command = [*VM, *options, "--", "true"]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=60)


def saved_console(done):
    return Path(re.search(r"console in (.*)", done.stderr)[1]).read_text()


def test_output_and_status_are_the_commands(qemu):
    qemu.plays(tcg={"stdout": "hello\n", "result": "7 0"})
    done = vm()
    assert (done.stdout, done.returncode) == ("hello\n", 7)


def test_emulation_is_announced(qemu):
    qemu.plays(tcg={"result": "0 0"})
    assert "emulated (MRC_VM_ACCEL=tcg)" in vm().stderr


@pytest.mark.parametrize(
    "splat",
    [
        "WARNING: CPU: 0 PID: 1 at net/core/dev.c:1 f+0x1/0x2",
        "BUG: KASAN: slab-use-after-free in f+0x1/0x2",
        "BUG kmalloc-64 (Not tainted): Poison overwritten",
        "UBSAN: shift-out-of-bounds in a.c:1:1",
        "watchdog: BUG: soft lockup - CPU#1 stuck for 23s! [a:1]",
        "INFO: task rdma:90 blocked for more than 120 seconds.",
        "rcu: INFO: rcu_preempt self-detected stall on CPU",
        "unregister_netdevice: waiting for a0 to become free. Usage count = 2",
        "kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)",
    ],
    ids=lambda splat: splat.split(":")[0],
)
def test_a_splat_fails_a_command_that_succeeded(qemu, splat):
    qemu.plays(tcg={"console": f"[   12.500000] {splat}\r\n", "result": "0 0"})
    done = vm()
    assert done.returncode == 125
    assert splat in done.stderr
    assert splat in saved_console(done)


def test_advice_and_an_out_of_tree_module_are_no_faults(qemu):
    advice = "[    0.100000] RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable\n"
    qemu.plays(tcg={"console": advice, "result": f"0 {1 << 12 | 1 << 13}"})
    assert vm().returncode == 0


def test_a_warning_kept_off_the_console_still_fails(qemu):
    qemu.plays(tcg={"result": f"0 {1 << 9}"})
    done = vm()
    assert done.returncode == 125
    assert "tainted by a warning" in done.stderr


def test_a_guest_that_gives_no_result_fails(qemu):
    qemu.plays(tcg={"console": "guest-init: cannot load the modules\n"})
    done = vm()
    assert done.returncode == 125
    assert "cannot load the modules" in done.stderr


@pytest.mark.parametrize(
    "path",
    [
        "home/user/app/out.xml",
        "usr/src/app/.coverage",
        "root/out",
        "results/a b\n",
        "{project}/out",
    ],
)
def test_a_lost_write_fails_a_command_that_succeeded(qemu, path):
    with tempfile.TemporaryDirectory(dir="/tmp") as project:
        path = path.format(project=project[1:])
        qemu.plays(tcg={"result": f"0 0\n./{path}\0"})
        done = vm()
    assert done.returncode == 125
    assert repr(f"/{path}") in done.stderr and "--share" in done.stderr


def test_a_lost_write_leaves_a_failure_its_own_status(qemu):
    qemu.plays(tcg={"result": "3 0\n./srv/out\0"})
    done = vm()
    assert done.returncode == 3
    assert "/srv/out" in done.stderr


def test_scratch_files_and_the_guests_settings_are_no_loss(qemu):
    paths = ["tmp/log", "tmp/made-in-guest/log", "etc/hosts", "root/.cache/x", "usr/local/bin/x"]
    paths += ["home/user/app/__pycache__/app.pyc", "var/log/x"]
    qemu.plays(tcg={"result": "0 0\n" + "".join(f"./{path}\0" for path in paths)})
    assert vm().returncode == 0


def test_a_hung_guest_is_ended(qemu):
    qemu.plays(tcg={"console": "last words\n", "seconds": 100, "result": "0 0"})
    done = vm("--timeout", "3")
    assert done.returncode == 124
    assert saved_console(done) == "last words\n"
    assert not Path(f"/proc/{qemu.boots()[0]['pid']}").exists()


def test_machine_options_reach_qemu(qemu):
    qemu.plays(tcg={"result": "0 0"})
    vm("--cpus", "3", "--memory", "768M", "--cpu-model", "max")
    line = " ".join(qemu.boots()[0]["arguments"])
    assert all(part in line for part in ("-smp 3", "-m 768M", "-cpu max", "-nic none"))
    assert "-icount" not in line


def test_instructions_are_counted_on_one_emulated_cpu(qemu):
    qemu.plays(tcg={"result": "0 0"})
    assert "one guest with one CPU" in vm("--count-instructions", "--cpus", "2").stderr
    assert "emulated (--count-instructions)" in vm("--count-instructions").stderr
    [boot] = qemu.boots()
    line = " ".join(boot["arguments"])
    assert all(part in line for part in ("-icount shift=0", "-smp 1", "+pclmulqdq", "-accel tcg"))


@pytest.mark.parametrize(
    "options",
    [
        *(["--cpus", "0"], ["--memory", "lots"], ["--timeout", "-1"], ["--kernel", "0.0-absent"]),
        *(["--env", "1A"], ["--env", "MRC_NOT_SET"], ["--cwd", "/absent"], ["--share", "/"]),
        ["--share", "/etc/passwd"],
    ],
    ids=" ".join,
)
def test_bad_options_boot_nothing(qemu, options):
    done = vm(*options)
    assert done.returncode != 0
    assert options[1] in done.stderr and "Traceback" not in done.stderr
    assert qemu.boots() == []


def test_a_splat_fails_a_test_run_whose_cases_all_passed(qemu, capfd):
    passing = "KTAP version 1\n1..1\nok 1 a\n"
    qemu.plays(tcg={"stdout": passing, "console": "[ 1.0] WARNING: CPU: 0\n", "result": "0 0"})
    assert testrun.run_stages({"guest": lambda: testrun.run_ktap([*VM, "--", "true"])}) == 1
    assert capfd.readouterr().out.splitlines()[-1] == "1 passed, 1 failed"
