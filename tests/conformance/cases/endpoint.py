# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
"""The target as a node: EV probes, port status updates and its UDP port."""

import ipaddress

from peer.agent import Status
from peer.headers import ENDPOINT_QPN, EV_PROBE, PORT_STATUS, Op
from peer.packets import CE
from peer.roles import Replies
from peer.session import case


def response_to(peer, request):
    response = Replies(peer.link.exchange(request)).are(Op.ENDPOINT_RESPONSE)[Op.ENDPOINT_RESPONSE]
    response.expect(dqp=ENDPOINT_QPN, psn=request.psn & 0xFFFF, op=request.op, udp_length=60)
    return response


@case("EP-1", "EP-2", "EP-3", "EP-5", "PORT-1")
def requests_are_answered_with_no_process_running(peer):
    peer.agent.stop()
    control = peer.link.settings["dscp-control"]
    response_to(peer, peer.link.endpoint_request(EV_PROBE, 0x1234))
    response_to(peer, peer.link.endpoint_request(PORT_STATUS, 0, port_status_mask=2, dscp=control))


@case("EP-2", "EP-3")
def ev_probe_may_come_in_any_class_and_more_than_once(peer):
    with peer.counting(only=True, rx_endpoint_requests=4, tx_endpoint_responses=4):
        for dscp in (0, 26, 63):
            response_to(peer, peer.link.endpoint_request(EV_PROBE, 0xFFFF, dscp=dscp, ecn=CE))
        unusual = {"reserved": True, "vendor_info": 0xFF, "pkey": 0, "checksum": "right"}
        response_to(peer, peer.link.endpoint_request(EV_PROBE, 0xAB0007, **unusual))


@case("EP-3", "EV-13", ipv6=True)
def ev_probe_may_come_by_srv6(peer):
    for outer in ({}, {"srh": True}):
        response_to(peer, peer.link.endpoint_request(EV_PROBE, 9, outer=outer))


@case("EV-13", ipv6=True)
def srv6_cannot_smuggle_in_an_impossible_source(peer):
    probe = peer.link.endpoint_request(EV_PROBE, 9, outer={"src": peer.link.source.packed})
    sources = [ipaddress.ip_address(text) for text in ("::1", "ff02::1", "::ffff:192.0.2.99")]
    with peer.counting(only=True, rx_wrong_address=len(sources)):
        assert not peer.link.exchange(*(probe.but(src=source.packed) for source in sources))


@case("EP-4")
def response_echoes_or_adjusts_the_timestamp(peer):
    stamped = peer.link.endpoint_request(EV_PROBE, 1, ftype=1, timestamp=0x8000)
    response_to(peer, stamped.but(tsr=1)).expect(timestamp=0x8000)
    # Any one service time may include a stall.
    assert any(0x8000 < response_to(peer, stamped).timestamp < 0xC000 for _ in range(20))
    unstamped = peer.link.endpoint_request(EV_PROBE, 2)
    assert any(0 < response_to(peer, unstamped).timestamp < 0x4000 for _ in range(20))


@case("EP-1", "EP-5")
def unknown_operation_or_unasked_response_is_dropped(peer):
    conn = peer.as_requester()
    with peer.counting(only=True, rx_bad_endpoint_op=2, rx_ghost_replies=1, rx_unknown_qp=2):
        assert not peer.link.exchange(
            peer.link.endpoint_request(2, 1),
            peer.link.endpoint_request(3, 1),
            peer.link.packet(Op.ENDPOINT_RESPONSE, dqp=ENDPOINT_QPN, op=EV_PROBE),
            peer.link.endpoint_request(EV_PROBE, 1, dqp=conn.qp.qpn),
            conn.write(0, ar=1, dqp=ENDPOINT_QPN),
        )
    conn.verify()


@case("QP-6")
def udp_port_is_configurable(peer):
    former = peer.link.settings["udp-port"]
    peer.set(udp_port=4971 if former == 4791 else 4791)
    conn = peer.as_requester()
    conn.offer(conn.write(0, ar=1, dport=former)).are()
    conn.deliver(conn.write(0, ar=1)).are(Op.SACK, Op.ACK)
    conn.verify()

    conn = peer.as_responder()
    conn.post()
    conn.acknowledge(*conn.take([0]))
    conn.qp.expect(sends=[Status.SUCCESS])
