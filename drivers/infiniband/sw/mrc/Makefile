# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-$(CONFIG_RDMA_MRC) += rdma_mrc.o

ccflags-y += -I$(src)
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

rdma_mrc-y := device.o main.o

rdma_mrc-y += control/cc_profile.o control/deferred.o control/endpoint.o \
	control/ev.o control/ev_profile.o control/events.o control/format.o \
	control/inspect.o control/link.o control/netlink.o control/netlink_gen.o \
	control/peer.o control/prefix.o control/profile.o control/route.o \
	control/settings.o

rdma_mrc-y += verbs/av.o verbs/context.o verbs/cq.o verbs/device.o \
	verbs/methods.o verbs/modify.o verbs/mr.o verbs/qp.o verbs/restrack.o \
	verbs/srq.o verbs/stats.o verbs/sysfs.o

rdma_mrc-y += datapath/announce.o datapath/arena.o datapath/arrival.o \
	datapath/cq.o datapath/datagram.o datapath/datagram_receive.o \
	datapath/datapath.o datapath/dest.o datapath/endpoint.o \
	datapath/execute.o datapath/held.o datapath/kernel_poll.o \
	datapath/kernel_post.o datapath/mr.o datapath/mw.o datapath/place.o \
	datapath/qp.o datapath/qp_modify.o datapath/qp_state.o \
	datapath/receipt.o datapath/receive.o datapath/records.o \
	datapath/recv_queue.o datapath/region.o datapath/reorder.o \
	datapath/respond.o datapath/response.o datapath/scheduler.o \
	datapath/send.o datapath/send_queue.o datapath/srq.o \
	datapath/transmit.o datapath/verify.o datapath/wqe.o

rdma_mrc-y += paths/bad_path.o paths/cc_profile.o paths/encap.o \
	paths/ev_profile.o paths/ev_table.o paths/format.o paths/peer.o \
	paths/port_status.o paths/prefix.o paths/profile.o

rdma_mrc-y += net/address.o net/buffer.o net/burst.o net/burst_hook.o net/chaos.o \
	net/classify.o net/decap.o net/flow.o net/frame.o net/gather.o \
	net/group.o net/hook.o net/icrc.o net/input_route.o net/netif.o \
	net/port.o net/receive.o net/route.o net/route_cache.o net/socket.o \
	net/transmit.o net/untrack.o

rdma_mrc-y += base/counters.o base/param.o base/refusal.o \
	base/settings.o base/trace.o

rdma_mrc-y += proto/backlog.o proto/blocks.o proto/cc.o \
	proto/cc_estimator.o proto/cc_measured.o proto/cc_none.o proto/cc_nscc.o \
	proto/cc_steps.o proto/claim.o proto/datagram.o proto/datagram_filter.o \
	proto/ev_cursor.o proto/ev_set.o proto/expand.o proto/flight.o \
	proto/loss.o proto/opcode.o proto/policy.o proto/policy_recycle.o \
	proto/policy_single.o proto/policy_skip.o proto/range.o proto/reply.o \
	proto/requester.o proto/requester_reply.o proto/responder.o \
	proto/response.o proto/rtt.o proto/stash.o proto/stream.o \
	proto/stream_plan.o proto/stream_probe.o proto/stream_reply.o \
	proto/stream_timer.o proto/timewait.o proto/tracker.o proto/wire.o
