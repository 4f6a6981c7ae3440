#!/usr/bin/python3
# SPDX-License-Identifier: BSD-2-Clause
"""Unmodified pyverbs on an MRC device. Usage: python_bindings.py [FILTER...]"""

import errno
import json
import os
import random
import socket
import subprocess
import sys
import time
import traceback

import pyverbs.enums as e
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPAttr, QPCap, QPEx, QPInitAttr, QPInitAttrEx
from pyverbs.wr import SGE, RecvWR, SendWR

SIZE = 50001
PATIENCE = 5 * int(os.environ.get("MRC_TIME_SCALE", "1"))


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bytes_placed():
    counters = json.loads(output_of("rdma", "-j", "statistic", "show", "link", "mrc_b/1"))
    return counters[0]["rx_data_bytes"]


class Side:
    def __init__(self, device, extended):
        self.context = Context(name=device)
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 16)
        self.mr = MR(self.pd, SIZE, e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE)
        self.gid_index = int(output_of("fabric", "gid", device))
        queues = {"qp_type": e.IBV_QPT_RC, "scq": self.cq, "rcq": self.cq, "cap": QPCap()}
        if extended:
            attr = QPInitAttrEx(
                pd=self.pd,
                comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                send_ops_flags=e.IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
                **queues,
            )
            self.qp = QPEx(self.context, attr)
        else:
            self.qp = QP(self.pd, QPInitAttr(**queues))

    def connect(self, peer):
        peer_gid = peer.context.query_gid(1, peer.gid_index)
        route = GlobalRoute(dgid=peer_gid, sgid_index=self.gid_index)
        attr = QPAttr(port_num=1, path_mtu=e.IBV_MTU_1024)
        attr.ah_attr = AHAttr(gr=route, is_global=1, port_num=1)
        attr.dest_qp_num = peer.qp.qp_num
        attr.qp_access_flags = e.IBV_ACCESS_REMOTE_WRITE
        attr.timeout = 14
        attr.retry_cnt = 7
        self.qp.to_rts(attr)

    def await_completion(self):
        deadline = time.monotonic() + PATIENCE
        while not (completions := self.cq.poll()[1]):
            assert time.monotonic() < deadline, "no completion"
            time.sleep(0.001)
        assert completions[0].status == e.IBV_WC_SUCCESS, completions[0]
        return completions[0]

    def request(self, opcode, target):
        sge = SGE(self.mr.buf, SIZE, self.mr.lkey)
        request = SendWR(wr_id=7, opcode=opcode, num_sge=1, sg=[sge])
        request.set_wr_rdma(target.mr.rkey, target.mr.buf)
        return request


def check_write(post, extended=False):
    sender, receiver = Side("mrc_a", extended), Side("mrc_b", extended)
    sender.connect(receiver)
    receiver.connect(sender)
    pattern = random.Random(1).randbytes(SIZE)
    sender.mr.write(pattern, SIZE)
    before = bytes_placed()

    post(sender, receiver)
    assert sender.await_completion().wr_id == 7
    assert receiver.mr.read(SIZE, 0) == pattern
    assert bytes_placed() - before == SIZE


def device_and_port_can_be_queried():
    context = Context(name="mrc_a")
    device = context.query_device()
    assert device.vendor_id and device.node_guid and device.max_pkeys
    assert context.query_device_ex().orig_attr.max_qp == device.max_qp > 0
    port = context.query_port(1)
    assert port.state == e.IBV_PORT_ACTIVE
    # Printing looks up the speed and width codes.
    assert "Invalid" not in str(port), port


def post_send_refuses_an_offload_and_then_writes():
    def post(sender, receiver):
        try:
            sender.qp.post_send(sender.request(e.IBV_WR_TSO, receiver))
        except PyverbsRDMAError as error:
            assert error.error_code == errno.EOPNOTSUPP, error
        else:
            raise AssertionError("a TSO request was accepted")
        sender.qp.post_send(sender.request(e.IBV_WR_RDMA_WRITE, receiver))

    check_write(post)


def post_send_sends_into_a_receive():
    def post(sender, receiver):
        whole = SGE(receiver.mr.buf, SIZE, receiver.mr.lkey)
        receiver.qp.post_recv(RecvWR(wr_id=9, num_sge=1, sg=[whole]))
        sender.qp.post_send(sender.request(e.IBV_WR_SEND, receiver))
        completion = receiver.await_completion()
        assert (completion.wr_id, completion.byte_len) == (9, SIZE)

    check_write(post)


def wr_calls_write_with_immediate():
    def post(sender, receiver):
        unused = SGE(receiver.mr.buf, 1, receiver.mr.lkey)
        receiver.qp.post_recv(RecvWR(wr_id=9, num_sge=1, sg=[unused]))
        qp = sender.qp
        qp.wr_start()
        qp.wr_id = 7
        qp.wr_flags = e.IBV_SEND_SIGNALED
        qp.wr_rdma_write_imm(receiver.mr.rkey, receiver.mr.buf, 42)
        qp.wr_set_sge(SGE(sender.mr.buf, SIZE, sender.mr.lkey))
        qp.wr_complete()
        completion = receiver.await_completion()
        assert (completion.wr_id, socket.ntohl(completion.imm_data)) == (9, 42)

    check_write(post, extended=True)


CASES = (
    device_and_port_can_be_queried,
    post_send_refuses_an_offload_and_then_writes,
    post_send_sends_into_a_receive,
    wr_calls_write_with_immediate,
)


def report(number, case):
    try:
        case()
    except Exception:
        print("# " + traceback.format_exc().rstrip().replace("\n", "\n# "))
        print(f"not ok {number} {case.__name__}", flush=True)
        return False
    print(f"ok {number} {case.__name__}", flush=True)
    return True


def main(filters):
    cases = [case for case in CASES if any(text in case.__name__ for text in filters or [""])]
    print(f"1..{len(cases)}", flush=True)
    if not cases:
        return 0
    try:
        output_of("fabric", "up", "direct")
        output_of("fabric", "attach", "mrc")
        passed = [report(number, case) for number, case in enumerate(cases, 1)]
    finally:
        output_of("fabric", "down")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
