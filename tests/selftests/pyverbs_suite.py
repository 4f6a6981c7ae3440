#!/usr/bin/python3
# SPDX-License-Identifier: BSD-2-Clause
"""rdma-core's own tests, as Debian ships them. Usage: pyverbs_suite.py [--rxe] [FILTER...]

Each must pass, or be in pyverbs_lacking.toml and end for the reason that is given there.
With --rxe they run on rxe, and the report shows where that differs from the list.
"""

import collections
import fnmatch
import gzip
import importlib
import multiprocessing
import re
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path

SUITE = Path("/usr/share/doc/rdma-core/tests")
LACKING = tomllib.loads(Path(__file__).with_name("pyverbs_lacking.toml").read_text())
DEVICE = "suite"
ADDRESS = "192.0.2.1"
MAC = "02:00:00:00:05:01"


def shell(commands):
    return subprocess.run(commands, shell=True, check=True, stdout=subprocess.PIPE).stdout.decode()


def unpack(directory):
    package = directory / "tests"
    package.mkdir()
    for file in SUITE.iterdir():
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (package / file.name.removesuffix(".gz")).write_bytes(text)
    sys.path[:0] = [str(directory), str(package)]


def leaves(suite):
    for test in suite:
        yield from leaves(test) if isinstance(test, unittest.TestSuite) else [test]


def add_candidate(test, device, port, gid_index):
    """The suite looks for the netdev under a PCI device, and skips RDMA-CM if it finds none."""
    test.args.append([device, port, gid_index, ADDRESS, MAC])


def load():
    sys.argv[1:] = ["--dev", DEVICE, "--gid", shell(f"fabric gid {DEVICE}").strip()]
    package = importlib.import_module("tests")
    package.parser.parse_args()
    package.base.RDMATestCase._get_ip_mac = add_candidate
    return list(leaves(unittest.defaultTestLoader.loadTestsFromModule(package)))


def name_of(test):
    return test.id().removeprefix("tests.test_")


def outcome_of(test):
    """Returns its kind, and the last words of a test that did not pass."""
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for kind, found in ("failed", result.errors + result.failures), ("skipped", result.skipped):
        if found:
            return kind, found[0][1].strip().splitlines()[-1]
    return "passed", ""


def judge(name, kind, words):
    """Returns whether that is as listed, and the feature that the device lacks."""
    for feature, entry in LACKING.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in entry["tests"]):
            return kind != "passed" and bool(re.search(entry["words"], words)), feature
    return kind == "passed", ""


def run(tests):
    totals, sound = collections.Counter(), True
    for number, test in enumerate(tests, 1):
        kind, words = outcome_of(test)
        as_listed, feature = judge(name_of(test), kind, words)
        if not as_listed:
            print(f"# {kind}: {words}")
        remark = f" # lacks {feature}" if feature else ""
        print(f"{'ok' if as_listed else 'not ok'} {number} {name_of(test)}{remark}", flush=True)
        totals[f"{kind} for lack of {feature}" if feature else kind] += 1
        sound &= as_listed
    for outcome, count in totals.most_common():
        print(f"# {count} {outcome}")
    return sound


def run_matching(filters):
    with tempfile.TemporaryDirectory() as directory:
        unpack(Path(directory))
        tests = [test for test in load() if any(text in name_of(test) for text in filters)]
        print(f"1..{len(tests)}", flush=True)
        sys.exit(0 if run(tests) else 1)


def main(arguments):
    driver = "rxe" if "--rxe" in arguments else "mrc"
    filters = [text for text in arguments if text != "--rxe"]
    # Loading the suite is slow, so only a filter that names it can select from it.
    filters = [text.removeprefix("suite:") for text in filters or ["suite:"] if "suite:" in text]
    if not filters:
        print("1..0")
        return 0
    shell(f"""set -e; modprobe rdma_ucm
        ip link add suite0 up mtu 4400 address {MAC} type dummy
        ip address add {ADDRESS}/24 dev suite0
        ip address add fd00:5::1/64 dev suite0 nodad
        rdma link add {DEVICE} type {driver} netdev suite0""")
    try:
        # The suite leaves contexts open, and the deletion of an rxe device would wait for them.
        child = multiprocessing.get_context("fork").Process(target=run_matching, args=[filters])
        child.start()
        child.join()
        return 0 if child.exitcode == 0 else 1
    finally:
        shell(f"rdma link delete {DEVICE}; ip link delete suite0")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
