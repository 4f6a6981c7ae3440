# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Runs tshark with the dissector, and nothing of the user's own configuration."""

import os
import struct
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from softmrc import CHECKOUT

DISSECTOR = CHECKOUT / "tools/wireshark/mrc.lua"
LINKTYPE_RAW = 101
BAD, GOOD, UNVERIFIED = 0, 1, 2


def pcap(packets):
    """Each is its bytes, or a pair of those captured and the length on the wire."""
    records = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, LINKTYPE_RAW)]
    for packet in packets:
        data, length = packet if isinstance(packet, tuple) else (packet, len(packet))
        records.append(struct.pack("<4I", 0, 0, len(data), length) + data)
    return b"".join(records)


def tshark(capture, *options):
    with tempfile.TemporaryDirectory() as home:
        # A second pass cannot read a pipe.
        path = Path(home, "capture.pcap")
        path.write_bytes(capture)
        return subprocess.run(
            ["tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", path, *options],
            env={"PATH": os.environ["PATH"], "HOME": home},
            capture_output=True,
            check=True,
        )


class Frame:
    """What tshark shows of one packet, by filter name."""

    def __init__(self, element):
        self.shown = defaultdict(list)
        for node in element.iter():
            self.shown[node.get("name")].append(node.get("show"))
        self.shown = dict(self.shown)
        assert "_ws.lua.error" not in self, self.shown["_ws.expert.message"]

    def __contains__(self, name):
        return name in self.shown

    def __getitem__(self, name):
        (number,) = self.numbers(name)
        return number

    def numbers(self, name):
        return [int(text, 0) for text in self.shown.get(name, [])]

    def octets(self, name):
        return bytes.fromhex("".join(self.shown.get(name, [])).replace(":", ""))

    def problems(self):
        names = ("bad_icrc", "bad_opcode", "too_short", "bad_udp_length")
        return {name for name in names if f"mrc.{name}" in self}


def dissect(capture, *options):
    document = ElementTree.fromstring(tshark(capture, "-T", "pdml", *options).stdout)
    return [Frame(element) for element in document.iter("packet")]
