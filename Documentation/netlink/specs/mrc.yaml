# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
name: mrc
protocol: genetlink
uapi-header: rdma/mrc_netlink.h

doc: |
  Soft-MRC devices, their ports, profiles and queue pairs. A device belongs to
  the network namespace of its first netdev. Reading needs no privilege. A
  change takes effect at once and, except for ev-set, whole or not at all.

  Another namespace in which the device has an address can read it and send
  endpoint requests. It sees only its own QPs and peers, and hears no event.

  A profile is made by setting it, and deleted by setting it to init. One
  request moves it at most one step between init, offline and online. What a
  state requires may come in the same request or in an earlier one.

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
  -
    name: max-ports
    type: const
    value: 8
  -
    name: max-profiles
    type: const
    value: 4096
  -
    name: max-profile-evs
    type: const
    value: 65536
  -
    name: max-device-evs
    type: const
    value: 1048576
  -
    name: max-ev-size
    type: const
    value: 32
  -
    name: max-ev-fields
    type: const
    value: 32
  -
    name: max-endpoint-requests
    type: const
    value: 1024
  -
    name: max-endpoint-timeout-us
    type: const
    value: 5000000
  -
    name: max-prefixes
    type: const
    value: 16384
  -
    name: max-bad-paths
    type: const
    value: 1024
  -
    name: cc-unit
    type: const
    value: 1000000000
  -
    name: profile-state
    type: enum
    doc: Blank, editable, or usable.
    entries: [init, offline, online]
  -
    name: format-mode
    type: enum
    doc: |
      Where an EV goes. udp has 16 bits, the source port. structured has 32, the
      low 16 bits of the flow label and the source port. srv6 has 128, the outer
      destination; if the fields are wider than that, 128 more make the one
      segment of an SRH.
    entries: [udp, structured, srv6]
  -
    name: ev-source
    type: enum
    doc: |
      Who chooses the EVs: the device, as it sends; the controller,
      by ev-set; or the device, once, from the fields.
    entries: [auto, explicit, generated]
  -
    name: ev-status
    type: enum
    doc: |
      Only path-get reports skip and unverified. An unverified EV is an SRv6 one
      of a default profile, on which the peer has answered no probe yet.
    entries: [good, skip, assumed-bad, denied, unverified]
  -
    name: ev-event-mask
    type: flags
    doc: The changes of state that ev-ntf reports.
    entries: [good, assumed-bad]
  -
    name: cc-algorithm
    type: enum
    doc: |
      With none, only the PSN range limits a requester. nscc is the NSCC of
      Ultra Ethernet, which must be told its fabric. measured is this driver's
      own, which measures the fabric and needs no ECN.
    entries: [none, nscc, measured]
  -
    name: endpoint-kind
    type: enum
    doc: The endpoint operations of MRC.
    entries: [port-status, ev-probe]
  -
    name: object
    type: enum
    doc: What a change-ntf is about.
    entries: [device, port, format, ev-profile, cc-profile]
  -
    name: path-policy
    type: enum
    doc: |
      How a requester chooses the EV of each packet: it reuses those that have
      just proved good; walks a fixed set and passes over the congested; sprays
      without regard to congestion; or keeps to one until that fails.
    entries: [recycle, skip, oblivious, single]
  -
    name: default-mask
    type: flags
    doc: The kinds of profile of which a device has a default.
    entries: [ev-profile, cc-profile]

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
        doc: 1, the default, to answer a trimmed data packet with a NACK.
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
        doc: Data packets refused with chaos-nack-reason, per million.
      -
        name: chaos-nack-reason
        type: u8
        doc: |
          A NACK reason as on the wire, but neither of the trim ones. Default
          0x07, NO_PKT_BUFFER.
      -
        name: port-count
        type: u8
      -
        name: port-ifindex
        type: u32
        multi-attr: true
        doc: In link-add, the netdev of each port, in order.
      -
        name: default-ev-profile
        type: uint
        doc: |
          The EV profile of QPs that name none. It must be online. A QP takes it
          when it enters RTR, and keeps it.
      -
        name: default-cc-profile
        type: uint
        doc: The same for congestion control.
      -
        name: free-evs
        type: u32
        doc: What is left of max-device-evs.
      -
        name: ev-sequence
        type: u32
        doc: The sequence number of the latest ev-ntf.
      -
        name: change-sequence
        type: u32
        doc: The sequence number of the latest change-ntf.
      -
        name: suspended-defaults
        type: u32
        enum: default-mask
        doc: |
          The defaults that are being replaced. A QP that needs one waits at RTR
          for up to 5 s, and then fails with EAGAIN. A request without this
          attribute resumes each default that it sets.
      -
        name: mrc-only
        type: u8
        doc: |
          1 to give new RC QPs only what MRC 1.0 has: writes, placed in any
          order, and no RNR retries. Existing QPs stay as they are. Default 0.
        checks:
          max: 1
      -
        name: foreign
        type: flag
        doc: It belongs to another network namespace.
      -
        name: path-sequence
        type: u32
        doc: That of the latest path-ntf.
  -
    name: port
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: port
        type: u8
        doc: Counted from 1. Port N of every device is taken to be on plane N.
        checks:
          max: 8
      -
        name: ifindex
        type: u32
        doc: Absent if its netdev has been deleted.
      -
        name: enabled
        type: u8
        doc: 0 if it is to carry nothing. Default 1.
        checks:
          max: 1
      -
        name: active
        type: u8
        doc: 1 if it is enabled, and its netdev is up and has a carrier.
      -
        name: tx-packets
        type: uint
      -
        name: rx-packets
        type: uint
      -
        name: mtu
        type: u32
        doc: Of its netdev.
      -
        name: foreign
        type: flag
        doc: |
          Its netdev is in another network namespace, and so it has no ifindex.
  -
    name: format
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: id
        type: uint
        doc: |
          Any number. Each kind of profile has its own, and 0 is built in and
          cannot be changed.
      -
        name: state
        type: u8
        enum: profile-state
      -
        name: expected-state
        type: u8
        enum: profile-state
        doc: The request fails unless the profile is in this state.
      -
        name: users
        type: u32
        doc: |
          What keeps it online: EV profiles for a format, else QPs and being the
          default.
      -
        name: vendor-config
        type: binary
        doc: Stored and returned, and without effect.
        checks:
          exact-len: 128
      -
        name: mode
        type: u8
        enum: format-mode
        doc: Required for offline.
      -
        name: widths
        type: binary
        doc: |
          One byte for each field: its width in bits. Fields are packed from the
          top bit of the EV down. Required for online.
  -
    name: field
    attributes:
      -
        name: width
        type: u32
        doc: 1 to 32, and at most that of the format's field.
      -
        name: init
        type: u32
        doc: The bits that the mask leaves alone.
      -
        name: mask
        type: u32
        doc: The positions that take bits of the EV.
      -
        name: low
        type: u32
        doc: The least value that is generated for those bits.
      -
        name: high
        type: u32
        doc: The greatest. If both are 0, any value is.
  -
    name: ev-profile
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: id
        type: uint
        doc: |
          Any number. Each kind of profile has its own, and 0 is built in and
          cannot be changed.
      -
        name: state
        type: u8
        enum: profile-state
      -
        name: expected-state
        type: u8
        enum: profile-state
        doc: The request fails unless the profile is in this state.
      -
        name: users
        type: u32
        doc: |
          What keeps it online: EV profiles for a format, else QPs and being the
          default.
      -
        name: vendor-config
        type: binary
        doc: Stored and returned, and without effect.
        checks:
          exact-len: 128
      -
        name: source
        type: u8
        enum: ev-source
        doc: |
          Required for offline. A change of source or count empties the slots.
      -
        name: format
        type: uint
        doc: Required for offline, unless the source is auto.
      -
        name: count
        type: u32
        doc: The slots for EVs, up to max-profile-evs. Required like format.
      -
        name: min-active
        type: u32
        doc: No EV is assumed bad if fewer than this would be left.
      -
        name: event-mask
        type: u32
        enum: ev-event-mask
      -
        name: seed
        type: u32
        doc: The same seed and fields generate the same EVs. Default 0.
      -
        name: field
        type: nest
        nested-attributes: field
        multi-attr: true
        doc: In order. They replace all earlier ones. Required if generated.
      -
        name: no-fields
        type: flag
        doc: Removes the fields.
      -
        name: filled
        type: u32
        doc: The slots that hold an EV. An online profile has no other.
      -
        name: denied
        type: u32
        doc: The slots that are denied.
      -
        name: policy
        type: u8
        enum: path-policy
        doc: For every source. Default recycle. Running QPs follow a change at once.
  -
    name: ev-change
    attributes:
      -
        name: value
        type: binary
        doc: The EV to change. Without value and port, an empty slot.
      -
        name: port
        type: u8
        checks:
          max: 8
      -
        name: new-value
        type: binary
      -
        name: new-port
        type: u8
        doc: If given, the EV is replaced. 0 empties the slot.
        checks:
          max: 8
      -
        name: status
        type: u8
        enum: ev-status
        doc: good, the default, or denied.
      -
        name: all-copies
        type: flag
        doc: Change every slot that holds this EV, and not just one.
      -
        name: slot
        type: u32
        doc: Change this slot, whatever it holds. value and port are ignored.
  -
    name: ev
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: profile
        type: uint
      -
        name: slot
        type: u32
        doc: Counted from 0.
      -
        name: value
        type: binary
        doc: |
          Up to max-ev-size bytes, the rest being zero. It is what goes on the
          wire, unless an explicit profile has fields to expand it by. Absent in
          the paths of an auto profile, which are its ports.
      -
        name: port
        type: u8
        doc: 0 in an empty slot.
        checks:
          max: 8
      -
        name: status
        type: u8
        enum: ev-status
        doc: In ev-get, assumed-bad if it is so towards any peer.
      -
        name: wire
        type: binary
        doc: The value as it goes on the wire.
      -
        name: change
        type: nest
        nested-attributes: ev-change
        multi-attr: true
      -
        name: qpn
        type: u32
      -
        name: packets
        type: uint
        doc: Writes and probes sent.
      -
        name: marks
        type: u32
        doc: ECN marks and trims heard of. It wraps.
      -
        name: losses
        type: u32
        doc: It wraps.
      -
        name: sequence
        type: u32
        doc: |
          Goes up by 1 with each ev-ntf of the device, so a gap is the count of
          those dropped.
      -
        name: remote
        type: binary
        display-hint: ipv6
        doc: The peer to which this path leads.
        checks:
          exact-len: 16
      -
        name: peer-ports
        type: u32
        doc: Bit N is set unless the peer has reported port N to be down.
      -
        name: age-ms
        type: uint
        doc: |
          The time since it was last known to be bad; 0 while a QP has it so.
  -
    name: cc-profile
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: id
        type: uint
        doc: |
          Any number. Each kind of profile has its own, and 0 is built in and
          cannot be changed.
      -
        name: state
        type: u8
        enum: profile-state
      -
        name: expected-state
        type: u8
        enum: profile-state
        doc: The request fails unless the profile is in this state.
      -
        name: users
        type: u32
        doc: |
          What keeps it online: EV profiles for a format, else QPs and being the
          default.
      -
        name: vendor-config
        type: binary
        doc: Stored and returned, and without effect.
        checks:
          exact-len: 128
      -
        name: algorithm
        type: u8
        enum: cc-algorithm
        doc: Required for offline.
      -
        name: base-rtt-ns
        type: u32
        doc: |
          The RTT of the longest path when idle. 0, the default, to derive it.
      -
        name: target-delay-ns
        type: u32
        doc: |
          The queueing delay to aim at. 0, the default, to derive it.
      -
        name: max-cwnd
        type: u32
        doc: |
          The largest window in bytes, and the first. 0, the default, to derive
          it.
      -
        name: adjust-bytes
        type: u32
        doc: |
          The window is adjusted after this many bytes. 0, the default, to
          derive it.
      -
        name: adjust-period-ns
        type: u32
        doc: Or after this time. 0, the default, to derive it.
      -
        name: qa-threshold-ns
        type: u32
        doc: |
          The delay that sets off quick adapt. 0, the default, to derive it.
      -
        name: qa-gate
        type: u8
        doc: Quick adapt acts below max-cwnd >> qa-gate. Default 3.
        checks:
          max: 31
      -
        name: disable-qa
        type: u8
        doc: 1 to turn quick adapt off.
        checks:
          max: 1
      -
        name: fi
        type: uint
        doc: |
          The fair increase, in bytes times cc-unit. 0, the default, to derive
          it.
      -
        name: eta
        type: uint
        doc: |
          The increase in each period, in bytes times cc-unit. 0, the default,
          to derive it.
      -
        name: fi-scale
        type: uint
        doc: |
          The gain of fast increase, times cc-unit. 0, the default, to derive
          it.
      -
        name: gamma
        type: uint
        doc: The gain of a decrease, 0 to 1, times cc-unit. Default 0.8.
      -
        name: max-md-jump
        type: uint
        doc: |
          The least that a decrease leaves, 0 to 1, times cc-unit. Default 0.5.
  -
    name: qp
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: qpn
        type: u32
      -
        name: state
        type: u8
        doc: An enum ibv_qp_state. The rest is present from RTR on.
      -
        name: peer-qpn
        type: u32
      -
        name: local
        type: binary
        display-hint: ipv6
        doc: An IPv4 address is mapped, as in a GID.
        checks:
          exact-len: 16
      -
        name: remote
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: ev-profile
        type: uint
      -
        name: cc-profile
        type: uint
      -
        name: peer-ports
        type: u32
        doc: |
          Bit N: the peer has not reported port N to be down.
      -
        name: ev-count
        type: u32
        doc: |
          The slots that it rotates over. This and the rest are present from RTS
          on.
      -
        name: window
        type: u32
        doc: In nominal bytes.
      -
        name: inflight
        type: u32
      -
        name: srtt-ns
        type: uint
        doc: 0 until measured.
      -
        name: base-rtt-ns
        type: uint
      -
        name: packets
        type: uint
        doc: Writes sent, without resends.
      -
        name: resends
        type: uint
      -
        name: verifies-evs
        type: flag
        doc: |
          Present from RTR on if it has an SRv6 profile by default. It then
          shares its paths only with QPs of which the same is true.
  -
    name: counter
    attributes:
      -
        name: name
        type: string
        doc: As in rdma statistic.
      -
        name: value
        type: uint
  -
    name: stats
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: counter
        type: nest
        nested-attributes: counter
        multi-attr: true
  -
    name: request
    attributes:
      -
        name: local
        type: binary
        display-hint: ipv6
        doc: An address of the device. IPv4 is mapped.
        checks:
          exact-len: 16
      -
        name: remote
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: mode
        type: u8
        enum: format-mode
      -
        name: value
        type: binary
        doc: |
          The EV as on the wire. srv6 gets an SRH if any bit after the first 128
          is set.
      -
        name: port
        type: u8
        checks:
          max: 8
      -
        name: port-mask
        type: u32
        doc: |
          For port-status. Bit N: port N is reachable.
  -
    name: answer
    attributes:
      -
        name: index
        type: u32
        doc: The position of its request, from 0.
      -
        name: port
        type: u8
        doc: Where it arrived, or 0 if on no port.
        checks:
          max: 8
      -
        name: rtt-ns
        type: uint
        doc: Less the responder's service time, if it gave one.
      -
        name: service-ns
        type: u32
      -
        name: arrived
        type: flag
        doc: In a receipt. The probe has reached the peer, so its answer was lost.
  -
    name: endpoint
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: kind
        type: u8
        enum: endpoint-kind
      -
        name: dscp
        type: u8
        doc: Of probes. Default 0. A port status has the control DSCP.
        checks:
          max: 63
      -
        name: timeout-us
        type: u32
        doc: Up to max-endpoint-timeout-us.
      -
        name: request
        type: nest
        nested-attributes: request
        multi-attr: true
        doc: 1 to max-endpoint-requests.
      -
        name: answer
        type: nest
        nested-attributes: answer
        multi-attr: true
        doc: In order of arrival.
      -
        name: rate
        type: u32
        doc: Requests per second. By default, and at most, 64000.
        checks:
          min: 100
      -
        name: receipts
        type: flag
        doc: |
          Ask the peer which of the unanswered probes have arrived, for up to
          timeout-us more. This is an extension, which only Soft-MRC answers.
      -
        name: receipt
        type: nest
        nested-attributes: answer
        multi-attr: true
        doc: For each unanswered probe of which the peer has told the fate.
      -
        name: ifindex
        type: u32
        doc: For route-get. The netdev by which the packet would leave.
      -
        name: mtu
        type: u32
        doc: Of that route.
  -
    name: change
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: object
        type: u8
        enum: object
      -
        name: id
        type: uint
        doc: Of the profile, or the number of the port.
      -
        name: state
        type: u8
        doc: |
          For a profile, its profile-state. For a port, 1 if it is active. For a
          device, 0 if it is being deleted, else 1.
      -
        name: sequence
        type: u32
        doc: Goes up by 1 with each change-ntf of the device.
  -
    name: prefix
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: address
        type: binary
        display-hint: ipv6
        doc: IPv4 is mapped. The bits beyond the length are 0.
        checks:
          exact-len: 16
      -
        name: length
        type: u8
        doc: In bits of that address, so 96 more than that of an IPv4 prefix.
        checks:
          max: 128
      -
        name: ev-profile
        type: uint
  -
    name: peer
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: local
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: remote
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: ev-profile
        type: uint
      -
        name: qp-count
        type: u32
      -
        name: peer-ports
        type: u32
        doc: Bit N is set unless the peer has reported port N to be down.
      -
        name: ev-count
        type: u32
      -
        name: bad-evs
        type: u32
      -
        name: unverified-evs
        type: u32
        doc: Without those that are denied.
      -
        name: packets
        type: uint
        doc: On all of its present EVs.
      -
        name: losses
        type: uint
      -
        name: resends
        type: uint
  -
    name: address
    attributes:
      -
        name: name
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: address
        type: binary
        display-hint: ipv6
        doc: IPv4 is mapped.
        checks:
          exact-len: 16
      -
        name: ifindex
        type: u32
        doc: The netdev that has it, which may be stacked above a port's.
      -
        name: mtu
        type: u32
        doc: Of that netdev.
      -
        name: usable
        type: flag
        doc: The netdev really has it, and it is not tentative.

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
            - port-count
            - default-ev-profile
            - default-cc-profile
            - free-evs
            - ev-sequence
            - change-sequence
            - suspended-defaults
            - mrc-only
            - foreign
            - path-sequence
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
            - default-ev-profile
            - default-cc-profile
            - suspended-defaults
            - mrc-only
    -
      name: link-add
      doc: Add a device with 1 to max-ports ports.
      attribute-set: device
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - port-ifindex
            - suspended-defaults
    -
      name: link-del
      doc: |
        Delete a device, with its profiles. It is gone once the request is
        acknowledged; later requests on the same socket do not wait for that.
      attribute-set: device
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
    -
      name: port-get
      doc: Get one port of a device, or all.
      attribute-set: port
      do:
        request:
          attributes:
            - name
            - port
        reply: &port-get-reply
          attributes:
            - name
            - port
            - ifindex
            - enabled
            - active
            - tx-packets
            - rx-packets
            - mtu
            - foreign
      dump:
        request:
          attributes:
            - name
        reply: *port-get-reply
    -
      name: port-set
      doc: Enable or disable a port.
      attribute-set: port
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - port
            - enabled
    -
      name: format-get
      doc: |
        Get one EV format, or all of a device but the built-in one, which is
        structured. An unused id reads as init. What has not been set is absent.
      attribute-set: format
      do:
        request:
          attributes:
            - name
            - id
        reply: &format-get-reply
          attributes:
            - name
            - id
            - state
            - users
            - vendor-config
            - mode
            - widths
      dump:
        request:
          attributes:
            - name
        reply: *format-get-reply
    -
      name: format-set
      doc: Change an EV format. Online, only its state can change.
      attribute-set: format
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - id
            - state
            - expected-state
            - vendor-config
            - mode
            - widths
    -
      name: ev-profile-get
      doc: As format-get. The built-in EV profile is auto.
      attribute-set: ev-profile
      do:
        request:
          attributes:
            - name
            - id
        reply: &ev-profile-get-reply
          attributes:
            - name
            - id
            - state
            - users
            - vendor-config
            - source
            - format
            - count
            - min-active
            - event-mask
            - seed
            - field
            - filled
            - denied
            - policy
      dump:
        request:
          attributes:
            - name
        reply: *ev-profile-get-reply
    -
      name: ev-profile-set
      doc: |
        Change an EV profile. Going online needs its format online. Online,
        source, format and count cannot change.
      attribute-set: ev-profile
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - id
            - state
            - expected-state
            - vendor-config
            - source
            - format
            - count
            - min-active
            - event-mask
            - seed
            - field
            - no-fields
            - policy
    -
      name: ev-get
      doc: Find an EV in a profile that is offline or online, or list its slots.
      attribute-set: ev
      do:
        request:
          attributes:
            - name
            - profile
            - value
            - port
        reply: &ev-get-reply
          attributes:
            - name
            - profile
            - slot
            - value
            - port
            - status
            - wire
      dump:
        request:
          attributes:
            - name
            - profile
        reply: *ev-get-reply
    -
      name: ev-set
      doc: |
        Replace EVs of an explicit profile, or deny or allow those of any. The
        changes are made in order, and stop at the first that fails. On return,
        no packet is being sent on an EV that they denied or replaced.
      attribute-set: ev
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - profile
            - change
    -
      name: cc-profile-get
      doc: As format-get. The built-in CC profile is measured with every default.
      attribute-set: cc-profile
      do:
        request:
          attributes:
            - name
            - id
        reply: &cc-profile-get-reply
          attributes:
            - name
            - id
            - state
            - users
            - vendor-config
            - algorithm
            - base-rtt-ns
            - target-delay-ns
            - max-cwnd
            - adjust-bytes
            - adjust-period-ns
            - qa-threshold-ns
            - qa-gate
            - disable-qa
            - fi
            - eta
            - fi-scale
            - gamma
            - max-md-jump
      dump:
        request:
          attributes:
            - name
        reply: *cc-profile-get-reply
    -
      name: cc-profile-set
      doc: |
        Change a CC profile. Online, its algorithm cannot change; QPs take up
        the rest within a round trip.
      attribute-set: cc-profile
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - id
            - state
            - expected-state
            - vendor-config
            - algorithm
            - base-rtt-ns
            - target-delay-ns
            - max-cwnd
            - adjust-bytes
            - adjust-period-ns
            - qa-threshold-ns
            - qa-gate
            - disable-qa
            - fi
            - eta
            - fi-scale
            - gamma
            - max-md-jump
    -
      name: qp-get
      doc: List the QPs of a device.
      attribute-set: qp
      dump:
        request:
          attributes:
            - name
        reply:
          attributes:
            - name
            - qpn
            - state
            - peer-qpn
            - local
            - remote
            - ev-profile
            - cc-profile
            - peer-ports
            - ev-count
            - window
            - inflight
            - srtt-ns
            - base-rtt-ns
            - packets
            - resends
            - verifies-evs
    -
      name: path-get
      doc: |
        List what a QP knows of each of its profile's slots. QPs with the same
        addresses and EV profile share this.
      attribute-set: ev
      dump:
        request:
          attributes:
            - name
            - qpn
        reply:
          attributes:
            - name
            - profile
            - qpn
            - slot
            - value
            - port
            - status
            - wire
            - packets
            - marks
            - losses
    -
      name: stats-get
      doc: Get the counters of a device.
      attribute-set: stats
      do:
        request:
          attributes:
            - name
        reply:
          attributes:
            - name
            - counter
    -
      name: endpoint-send
      doc: |
        Send endpoint requests, once each, and wait until all are answered or
        the time is up. Neither is an error, but the deletion of the device is.
        Later requests on the same socket do not wait for this one.
      attribute-set: endpoint
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - kind
            - dscp
            - timeout-us
            - request
            - rate
            - receipts
        reply:
          attributes:
            - name
            - answer
            - receipt
    -
      name: ev-ntf
      doc: An EV has changed to a state in its profile's event-mask.
      attribute-set: ev
      mcgrp: ev
      event:
        attributes:
          - name
          - profile
          - slot
          - value
          - port
          - status
          - wire
          - sequence
    -
      name: change-ntf
      doc: An object has been added, changed or deleted.
      attribute-set: change
      mcgrp: change
      event:
        attributes:
          - name
          - object
          - id
          - state
          - sequence
    -
      name: prefix-get
      doc: |
        List the prefixes of a device, in no order. The longest that covers a
        destination gives it an EV profile in place of the default.
      attribute-set: prefix
      dump:
        request:
          attributes:
            - name
        reply:
          attributes: &prefix-attributes
            - name
            - address
            - length
            - ev-profile
    -
      name: prefix-set
      doc: |
        Add a prefix, or change its EV profile. That must be online, and the
        prefix becomes one of its users. Connected QPs keep what they have.
      attribute-set: prefix
      flags: [admin-perm]
      do:
        request:
          attributes: *prefix-attributes
    -
      name: prefix-del
      doc: Delete a prefix.
      attribute-set: prefix
      flags: [admin-perm]
      do:
        request:
          attributes:
            - name
            - address
            - length
    -
      name: address-get
      doc: |
        List the addresses that a device has in the caller's network namespace.
        One that several ports have is repeated.
      attribute-set: address
      dump:
        request:
          attributes:
            - name
        reply:
          attributes:
            - name
            - address
            - ifindex
            - mtu
            - usable
    -
      name: route-get
      doc: |
        Look up the route that one request's packet would take, and send
        nothing. If there is none, or a QP could not use it, the error has the
        cause.
      attribute-set: endpoint
      do:
        request:
          attributes:
            - name
            - request
        reply:
          attributes:
            - name
            - ifindex
            - mtu
    -
      name: peer-get
      doc: |
        List what the QPs with the same addresses and EV profile share. The
        counts start anew once the last of them has gone.
      attribute-set: peer
      dump:
        request:
          attributes:
            - name
        reply:
          attributes:
            - name
            - local
            - remote
            - ev-profile
            - qp-count
            - peer-ports
            - ev-count
            - bad-evs
            - unverified-evs
            - packets
            - losses
            - resends
    -
      name: bad-path-get
      doc: |
        List the EVs whose last known state towards some peer is assumed-bad,
        also if no QP is left. Only the latest max-bad-paths are kept. One is
        forgotten once data or a probe has arrived by it.
      attribute-set: ev
      dump:
        request:
          attributes:
            - name
        reply:
          attributes:
            - name
            - profile
            - slot
            - value
            - port
            - status
            - wire
            - remote
            - age-ms
    -
      name: path-ntf
      doc: |
        An EV has become assumed-bad or good towards one peer, whatever its
        profile's event-mask. With peer-ports in place of a slot, the peer's
        ports have changed.
      attribute-set: ev
      mcgrp: path
      event:
        attributes:
          - name
          - profile
          - slot
          - value
          - port
          - status
          - wire
          - remote
          - peer-ports
          - sequence

mcast-groups:
  list:
    -
      name: ev
    -
      name: change
    -
      name: path
