# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""Builds IPv6 packets. Importing scapy would take longer in a guest than the tests do."""

import socket
import struct

from fabric_tool import A, B

ETH_P_IPV6 = 0x86DD
UDP, IPV6, ROUTING, NO_NEXT_HEADER = 17, 41, 43, 59


def packed(address):
    return socket.inet_pton(socket.AF_INET6, address)


def ipv6(payload, next_header, traffic_class=0, label=0, ends=(A, B)):
    first = struct.pack(
        "!IHBB", 6 << 28 | traffic_class << 20 | label, len(payload), next_header, 64
    )
    return first + b"".join(map(packed, ends)) + payload
