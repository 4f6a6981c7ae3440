# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The dissector on what the module sends through a trimming switch, and over IPv4."""

import re
import shutil
import subprocess

import pytest
from tshark import GOOD, UNVERIFIED, dissect

from softmrc import BUILD, CHECKOUT

RECORDING = BUILD / "wireshark"
TRACED_AS = {
    "opcode": "mrc.bth.opcode",
    "dest_qpn": "mrc.bth.dqp",
    "psn": "mrc.bth.psn",
    "ev": "mrc.ev",
    "length": "mrc.payload_length",
    "ar": "mrc.bth.a",
    "rtx": "mrc.bth.rtx",
}


@pytest.fixture(scope="module")
def frames():
    shutil.rmtree(RECORDING, ignore_errors=True)
    RECORDING.mkdir(parents=True)
    record = [CHECKOUT / "tools/vm", "--", "tests/wireshark/record", RECORDING]
    subprocess.run(record, stdin=subprocess.DEVNULL, check=True)
    return dissect((RECORDING / "capture.pcap").read_bytes(), "-2", "-Y", "udp.dstport == 4971")


def having(field, frames):
    found = [frame for frame in frames if field in frame]
    assert found, field
    return found


def test_the_packets_are_those_that_the_driver_traced(frames):
    events = re.findall(r"mrc_send: (.*)", (RECORDING / "trace").read_text())
    sent = [dict(word.split("=") for word in event.split()) for event in events]
    assert len(sent) > 75
    # The sum is 0 where a packet has no such field, as in the trace.
    assert {tuple(int(event[key], 0) for key in TRACED_AS) for event in sent} == {
        tuple(sum(frame.numbers(field)) for field in TRACED_AS.values()) for frame in frames
    }


@pytest.mark.parametrize("network", ["ipv6", "ip"])
def test_every_icrc_is_good_and_nothing_is_malformed(frames, network):
    for frame in having(network, frames):
        assert frame["mrc.icrc.status"] == (UNVERIFIED if "mrc.trimmed" in frame else GOOD)
        assert frame.problems() == set()


@pytest.mark.parametrize(("network", "size"), [("ipv6", 300001), ("ip", 10001)])
def test_the_payloads_tile_the_buffer(frames, network, size):
    whole = [each for each in having("mrc.payload", having(network, frames)) if "mrc.icrc" in each]
    pieces = {(each["mrc.reth.va"], len(each.octets("mrc.payload"))) for each in whole}
    starts = sorted(start for start, _ in pieces)
    assert sorted(start + length for start, length in pieces) == [*starts[1:], starts[0] + size]


def test_each_trimmed_write_has_its_nack_and_its_resend(frames):
    trimmed = having("mrc.meth", having("mrc.trimmed", frames))
    writes = {
        (each["mrc.bth.psn"], each["mrc.ev"], each["mrc.original_length"]) for each in trimmed
    }
    assert writes == {
        (each["mrc.neth.nack_psn"], each["mrc.neth.entropy"], each["mrc.original_length"])
        for each in having("mrc.neth", frames)
    }
    resent = {each["mrc.bth.psn"] for each in having("mrc.meth", frames) if each["mrc.bth.rtx"]}
    assert resent >= {psn for psn, _, _ in writes}


def test_each_sack_names_the_psn_and_ev_of_a_write(frames):
    writes = {(each["mrc.bth.psn"], each["mrc.ev"]) for each in having("mrc.meth", frames)}
    for sack in having("mrc.seth.ack_psn", frames):
        assert (sack["mrc.seth.ack_psn"], sack["mrc.seth.entropy"]) in writes


def test_writes_link_to_their_sacks_nacks_and_resends(frames):
    def linked(frame, field):
        return [by_number[number] for number in frame.numbers(field)]

    def psn(frame):
        return frame["mrc.bth.dqp"], frame["mrc.bth.psn"]

    by_number = {frame["frame.number"]: frame for frame in frames}
    writes = having("mrc.meth", frames)
    acked = [write for sack in having("mrc.acks", frames) for write in linked(sack, "mrc.acks")]
    assert sorted(map(psn, acked)) == sorted({psn(write) for write in writes})
    for write in acked:
        (sack,) = linked(write, "mrc.acked_in")
        assert write in linked(sack, "mrc.acks") and "mrc.trimmed" not in write
    for write in having("mrc.trimmed", writes):
        # The capture has each packet at both ends.
        nacks = linked(write, "mrc.nacked_in")
        assert nacks and all(linked(nack, "mrc.nacks") == [write] for nack in nacks)
    for resend in having("mrc.resend_of", writes):
        (first,) = linked(resend, "mrc.resend_of")
        assert psn(first) == psn(resend) and resend in linked(first, "mrc.resent_in")
    assert all(("mrc.resend_of" in write) == write["mrc.bth.rtx"] for write in writes)
