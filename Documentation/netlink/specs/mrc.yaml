# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
name: mrc
protocol: genetlink
uapi-header: rdma/mrc_netlink.h

doc: |
  Settings of Soft-MRC devices. A device is seen from the network namespace of
  its netdev. Reading needs no privilege. A change takes effect whole or not at
  all, and at once, also for connected QPs.

definitions:
  -
    name: dscp-unset
    type: const
    value: 255
  -
    name: chaos-always
    type: const
    value: 1000000
  -
    name: chaos-max-delay-us
    type: const
    value: 1000000

attribute-sets:
  -
    name: device
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: ifindex
        type: u32
        doc: The netdev of its first port.
      -
        name: udp-port
        type: u16
        doc: The UDP destination port, sent to and received on. Default 4971.
        checks:
          min: 1
      -
        name: dscp-no-trim
        type: u8
        doc: |
          The DSCP of data that must not be trimmed, or dscp-unset, the
          default, for that of the QP's traffic class.
      -
        name: dscp-trimmable
        type: u8
        doc: |
          The DSCP of data and probes to a peer that answers trimmed packets,
          or dscp-unset, the default, for the same as dscp-no-trim.
      -
        name: dscp-resend
        type: u8
        doc: |
          The DSCP of resent data, or dscp-unset, the default, for that of the
          first send.
      -
        name: dscp-trimmed
        type: u8
        doc: The DSCP that a switch gives a packet it has trimmed. Default 49.
        checks:
          max: 63
      -
        name: dscp-trimmed-lasthop
        type: u8
        doc: |
          The same for the last switch. Default 50. If it equals dscp-trimmed,
          all trims are answered as TRIMMED.
        checks:
          max: 63
      -
        name: dscp-control
        type: u8
        doc: The DSCP of all replies. Default 48.
        checks:
          max: 63
      -
        name: trim-nacks
        type: u8
        doc: 1, the default, to answer a trimmed write with a NACK.
        checks:
          max: 1
      -
        name: sack-threshold
        type: u32
        doc: |
          A responder sends a SACK once more than this many bytes have come
          since its last. Default 16384, at most 2^30.
      -
        name: mpr-limit
        type: u8
        doc: |
          Responders with dynamic MPR ask for at most this PSN range, in units
          of 128 packets. 0, the default, sets no limit.
      -
        name: window-penalty
        type: u8
        doc: |
          The rcv_cwnd_pen of each SACK, unless its QP has flow control off.
          Default 0. 64 halves a requester's window in one RTT.
        checks:
          max: 127
      -
        name: restore-window
        type: u8
        doc: |
          1 to set restore_cwnd in those SACKs, so that a requester returns to
          its old window when the penalty ends. Default 0.
        checks:
          max: 1
      -
        name: chaos-seed
        type: u32
        doc: |
          Seeds the chaos that arriving packets meet. The same seed gives the
          n-th packet after any change of a chaos setting the same fate.
      -
        name: chaos-drop
        type: u32
        doc: Packets dropped, per million. All chaos rates default to 0.
      -
        name: chaos-duplicate
        type: u32
        doc: Packets received twice, per million. The copy comes late.
      -
        name: chaos-reorder
        type: u32
        doc: Packets held back, per million.
      -
        name: chaos-delay-us
        type: u32
        doc: |
          A packet is held for a random time up to this. Default 1000, at least
          1 and at most chaos-max-delay-us.
      -
        name: chaos-nack
        type: u32
        doc: Writes refused with chaos-nack-reason, per million.
      -
        name: chaos-nack-reason
        type: u8
        doc: |
          A NACK reason as on the wire, but neither of the trim ones. Default
          0x07, NO_PKT_BUFFER.

operations:
  list:
    -
      name: device-get
      doc: Get the settings of one device, or of all.
      attribute-set: device
      do:
        request:
          attributes:
            - name
        reply: &device-reply
          attributes:
            - name
            - ifindex
            - udp-port
            - dscp-no-trim
            - dscp-trimmable
            - dscp-resend
            - dscp-trimmed
            - dscp-trimmed-lasthop
            - dscp-control
            - trim-nacks
            - sack-threshold
            - mpr-limit
            - window-penalty
            - restore-window
            - chaos-seed
            - chaos-drop
            - chaos-duplicate
            - chaos-reorder
            - chaos-delay-us
            - chaos-nack
            - chaos-nack-reason
      dump:
        reply: *device-reply
    -
      name: device-set
      doc: Change the settings that are given, and keep the rest.
      attribute-set: device
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - udp-port
            - dscp-no-trim
            - dscp-trimmable
            - dscp-resend
            - dscp-trimmed
            - dscp-trimmed-lasthop
            - dscp-control
            - trim-nacks
            - sack-threshold
            - mpr-limit
            - window-penalty
            - restore-window
            - chaos-seed
            - chaos-drop
            - chaos-duplicate
            - chaos-reorder
            - chaos-delay-us
            - chaos-nack
            - chaos-nack-reason
