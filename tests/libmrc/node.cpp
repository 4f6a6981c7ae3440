// SPDX-License-Identifier: BSD-2-Clause
#include "node.h"

namespace selftest {

Node::Node(const std::string& device, const NodeOptions& options)
    : options(options), port(device), buffer(port, options.bytes, 0, options.access) {
    mrc_context_attr versions = options.versions;
    context.reset(check(mrc_create_context(port.context.get(), &versions), "mrc_create_context"));
    check(mrc_create_comp_channel(context.get(), &channel), "mrc_create_comp_channel");
    for (mrc_cq** cq : {&send_cq, &recv_cq}) {
        *cq = check(mrc_create_cq(context.get(), options.cq_entries, cq, channel, 0),
                    "mrc_create_cq");
    }
    mrc_qp_init_attr attr = qp_init_attr();
    qp = check(mrc_create_qp(context.get(), &attr), "mrc_create_qp");
}

mrc_qp_init_attr Node::qp_init_attr() {
    return {.qp_context = this,
            .send_cq = send_cq,
            .recv_cq = recv_cq,
            .cap = options.cap,
            .pd = port.pd.get()};
}

uint32_t Node::qpn() const {
    uint32_t number = 0;
    check(mrc_get_qpn(qp, &number) ? errno : 0, "mrc_get_qpn");
    return number;
}

int Node::try_modify(Step step) const {
    return mrc_modify_qp(qp, &step.verbs, step.verbs_mask, &step.attr, step.mask);
}

void Node::modify(const Step& step) const {
    check(try_modify(step), "mrc_modify_qp to state " + std::to_string(step.verbs.qp_state));
}

Step Node::step_to_rtr(const Node& peer) const {
    const ibv_global_route route{.dgid = peer.port.source.gid,
                                 .sgid_index = static_cast<uint8_t>(port.source.gid_index)};
    return {{.qp_state = IBV_QPS_RTR,
             .dest_qp_num = peer.qpn(),
             .ah_attr = {.grh = route, .is_global = 1}},
            IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN};
}

Step Node::query() const {
    Step found;
    check(mrc_query_qp(qp, &found.verbs, IBV_QP_STATE, &found.attr, ~0, nullptr), "mrc_query_qp");
    return found;
}

ibv_send_wr Node::request(const Node& peer, size_t offset, size_t length, ibv_sge& sge) const {
    sge = buffer.sge(offset, length);
    const RemoteAddress target = peer.buffer.remote(offset);
    return {.wr_id = offset,
            .sg_list = &sge,
            .num_sge = 1,
            .opcode = IBV_WR_RDMA_WRITE,
            .send_flags = IBV_SEND_SIGNALED,
            .wr = {.rdma = {.remote_addr = target.address, .rkey = target.rkey}}};
}

void Node::post_write(const Node& peer, size_t offset, size_t length,
                      std::optional<uint32_t> immediate) const {
    ibv_sge sge{};
    ibv_send_wr write = request(peer, offset, length, sge);
    if (immediate) {
        write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
        write.imm_data = *immediate;
    }
    check(mrc_post_send(qp, &write, nullptr), "mrc_post_send");
}

void Node::post_receives(size_t count) const {
    for (ibv_recv_wr receive{}; receive.wr_id < count; receive.wr_id++) {
        check(mrc_post_recv(qp, &receive, nullptr) ? errno : 0, "mrc_post_recv");
    }
}

void connect(const Node& node, const Node& peer, const Choices& choices) {
    node.modify(step_to(IBV_QPS_INIT).with(choices.attr, choices.init_mask));
    node.modify(node.step_to_rtr(peer).with(choices.attr, choices.rtr_mask));
    node.modify(step_to(IBV_QPS_RTS).with(choices.attr, choices.rts_mask));
}

}  // namespace selftest
