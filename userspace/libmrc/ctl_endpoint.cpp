// SPDX-License-Identifier: BSD-2-Clause
#include <bitset>

#include "libmrc/controller.h"
#include "libmrc/ctl_values.h"

using namespace mrc::api;
using namespace mrc::control;

namespace {

EndpointKind kind_of(mrc_ctl_ep_op_type type) {
    require(type == MRC_CTL_EP_OP_EV_PROBE || type == MRC_CTL_EP_OP_PORT_STATUS_UPDATE,
            "no such endpoint operation", ENOTSUP);
    return type == MRC_CTL_EP_OP_EV_PROBE ? EndpointKind::ev_probe : EndpointKind::port_status;
}

std::vector<EndpointRequest> translate(std::span<const mrc_ctl_ep_req> requests,
                                       EndpointKind kind) {
    std::bitset<UINT16_MAX + 1> ids;
    std::vector<EndpointRequest> translated;
    for (const mrc_ctl_ep_req& request : requests) {
        require(!ids[request.req_id], "two requests have the same req_id");
        ids[request.req_id] = true;
        translated.push_back({
            .local = std::to_array(request.sgid.raw),
            .remote = std::to_array(request.dgid.raw),
            .mode = to_driver(kFormatModes, request.ev_fmt_mode),
            .ev = to_driver(request.req_ev),
        });
        if (kind == EndpointKind::port_status) {
            translated.back().port_mask = request.op.port_status_update.port_status;
        }
    }
    return translated;
}

mrc_ctl_ep_rsp response_to(const mrc_ctl_ep_req& request, const EndpointAnswer& answer) {
    return {
        .req_id = request.req_id,
        .port = answer.port,
        .rtt = static_cast<unsigned int>(std::min<uint64_t>(answer.rtt_ns, UINT32_MAX)),
        .adj_svc_time = answer.service_ns.value_or(0) != 0,
    };
}

}  // namespace

int mrc_ctl_ep_batch_send_wait(mrc_context* context, uint8_t dscp, mrc_ctl_ep_op_type type,
                               mrc_ctl_ep_req* requests, int num_requests, uint32_t timeout_ns,
                               mrc_ctl_ep_rsp* responses, int* num_responses) {
    return zero_or_minus_one([&] {
        store(num_responses, 0);
        const Controller& controller = privileged(context);
        require_all(requests, responses, num_responses);
        require(num_requests > 0, "there is no request");
        EndpointBatch batch{
            .kind = kind_of(type),
            .dscp = dscp,
            .timeout_us = static_cast<uint32_t>((uint64_t{timeout_ns} + 999) / 1000),
        };
        const auto all = translate(array_of(requests, num_requests), batch.kind);

        // The wait can be long, so it does not hold the context's shared socket.
        Client client;
        for (size_t first = 0; first < all.size(); first += MRC_MAX_ENDPOINT_REQUESTS) {
            const size_t end = std::min<size_t>(first + MRC_MAX_ENDPOINT_REQUESTS, all.size());
            batch.requests.assign(all.data() + first, all.data() + end);
            for (const EndpointAnswer& answer : client.send(controller.device_name(), batch)) {
                responses[(*num_responses)++] = response_to(requests[first + answer.index], answer);
            }
        }
        require(*num_responses == num_requests, "not every request was answered", ETIMEDOUT);
    });
}
