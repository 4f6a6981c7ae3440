# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-$(CONFIG_RDMA_MRC) += rdma_mrc.o

ccflags-y += -I$(src)
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

rdma_mrc-y := device.o main.o refusal.o

rdma_mrc-y += control/cc_profile.o control/deferred.o control/endpoint.o \
	control/ev.o control/ev_profile.o control/ev_table.o control/events.o \
	control/format.o control/inspect.o control/link.o control/netlink.o \
	control/netlink_gen.o control/profile.o control/settings.o

rdma_mrc-y += proto/cc.o proto/cc_estimator.o proto/cc_measured.o proto/cc_none.o \
	proto/cc_nscc.o proto/cc_steps.o

rdma_mrc-y += proto/backlog.o proto/blocks.o proto/claim.o proto/expand.o \
	proto/flight.o proto/loss.o proto/opcode.o proto/ev_cursor.o \
	proto/ev_set.o proto/policy.o proto/policy_recycle.o proto/policy_single.o \
	proto/policy_skip.o proto/range.o proto/responder.o proto/reply.o proto/requester.o \
	proto/rtt.o proto/stash.o proto/stream.o proto/stream_plan.o proto/stream_probe.o \
	proto/stream_reply.o proto/stream_timer.o proto/timewait.o proto/tracker.o proto/wire.o

rdma_mrc-y += net/address.o net/chaos.o net/decap.o net/endpoint.o net/frame.o \
	net/health.o net/held.o net/hook.o net/icrc.o net/peer.o net/place.o net/port.o \
	net/port_status.o net/pump.o net/receive.o net/records.o net/reorder.o \
	net/respond.o net/route.o net/socket.o net/trace.o net/transmit.o net/untrack.o \
	net/verify.o net/way.o net/worker.o

rdma_mrc-y += verbs/arena.o verbs/av.o verbs/context.o verbs/cq.o verbs/device.o \
	verbs/modify.o verbs/mr.o verbs/qp.o verbs/queues.o verbs/stats.o
