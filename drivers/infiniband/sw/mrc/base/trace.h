/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints, under events/mrc. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM mrc

#if !defined(MRC_BASE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MRC_BASE_TRACE_H

#include <linux/tracepoint.h>

DECLARE_EVENT_CLASS(mrc_packet,
		    TP_PROTO(const struct mrc_device *dev, const struct mrc_packet *packet,
			     u32 ev, u8 traffic_class),
		    TP_ARGS(dev, packet, ev, traffic_class),
		    TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
				     __field(u32, dest_qpn)
				     __field(u32, psn)
				     __field(u32, ev)
				     __field(u32, length)
				     __field(u8, opcode)
				     __field(u8, traffic_class)
				     __field(bool, ack_request)
				     __field(bool, resent)),
		    TP_fast_assign(strscpy_pad(__entry->dev, dev->ibdev.name, IB_DEVICE_NAME_MAX);
				   __entry->dest_qpn = packet->dest_qpn;
				   __entry->psn = packet->psn;
				   __entry->ev = ev;
				   __entry->length = packet->payload_length;
				   __entry->opcode = packet->opcode;
				   __entry->traffic_class = traffic_class;
				   __entry->ack_request = packet->ack_request;
				   __entry->resent = packet->resent;),
		    TP_printk("dev=%s opcode=0x%02x dest_qpn=%u psn=%u ev=0x%08x length=%u dscp=%u ecn=%u ar=%d rtx=%d",
			      __entry->dev, __entry->opcode, __entry->dest_qpn, __entry->psn,
			      __entry->ev, __entry->length, __entry->traffic_class >> 2,
			      __entry->traffic_class & 3, __entry->ack_request, __entry->resent));

/* Every packet that is handed to the IP stack. */
DEFINE_EVENT(mrc_packet, mrc_send,
	     TP_PROTO(const struct mrc_device *dev, const struct mrc_packet *packet, u32 ev,
		      u8 traffic_class),
	     TP_ARGS(dev, packet, ev, traffic_class));

/* Those of them that are resent writes. */
DEFINE_EVENT(mrc_packet, mrc_resend,
	     TP_PROTO(const struct mrc_device *dev, const struct mrc_packet *packet, u32 ev,
		      u8 traffic_class),
	     TP_ARGS(dev, packet, ev, traffic_class));

/* Every packet with sound headers and iCRC, and every trimmed write. */
DEFINE_EVENT(mrc_packet, mrc_receive,
	     TP_PROTO(const struct mrc_device *dev, const struct mrc_packet *packet, u32 ev,
		      u8 traffic_class),
	     TP_ARGS(dev, packet, ev, traffic_class));

/* The congestion window has changed. */
TRACE_EVENT(mrc_window,
	    TP_PROTO(const struct mrc_device *dev, u32 qpn, const struct mrc_requester_info *info),
	    TP_ARGS(dev, qpn, info),
	    TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			     __field(u32, qpn)
			     __field(u32, window)
			     __field(u32, inflight)
			     __field(u64, srtt_ns)
			     __field(u64, base_rtt_ns)
			     __field(u64, target_delay_ns)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev->ibdev.name, IB_DEVICE_NAME_MAX);
			   __entry->qpn = qpn;
			   __entry->window = info->cc.window;
			   __entry->inflight = info->inflight;
			   __entry->srtt_ns = info->srtt_ns;
			   __entry->base_rtt_ns = info->cc.base_rtt_ns;
			   __entry->target_delay_ns = info->cc.target_delay_ns;),
	    TP_printk("dev=%s qpn=%u window=%u inflight=%u srtt_ns=%llu base_rtt_ns=%llu target_delay_ns=%llu",
		      __entry->dev, __entry->qpn, __entry->window, __entry->inflight,
		      __entry->srtt_ns, __entry->base_rtt_ns, __entry->target_delay_ns));

/* The peer has reported that an EV is congested or bad. */
TRACE_EVENT(mrc_ev_state,
	    TP_PROTO(const struct mrc_device *dev, u32 qpn, u32 ev, bool bad),
	    TP_ARGS(dev, qpn, ev, bad),
	    TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			     __field(u32, qpn)
			     __field(u32, ev)
			     __field(bool, bad)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev->ibdev.name, IB_DEVICE_NAME_MAX);
			   __entry->qpn = qpn;
			   __entry->ev = ev;
			   __entry->bad = bad;),
	    TP_printk("dev=%s qpn=%u ev=0x%08x state=%s", __entry->dev, __entry->qpn, __entry->ev,
		      __entry->bad ? "ASSUMED_BAD" : "SKIP"));

/* A slot of an EV profile is assumed bad towards a peer, or no longer. */
TRACE_EVENT(mrc_ev_health,
	    TP_PROTO(const struct mrc_device *dev, const struct in6_addr *remote, u64 profile,
		     u32 slot, bool bad),
	    TP_ARGS(dev, remote, profile, slot, bad),
	    TP_STRUCT__entry(__array(char, dev, IB_DEVICE_NAME_MAX)
			     __array(u8, remote, sizeof(struct in6_addr))
			     __field(u64, profile)
			     __field(u32, slot)
			     __field(bool, bad)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev->ibdev.name);
			   memcpy(__entry->remote, remote, sizeof(struct in6_addr));
			   __entry->profile = profile;
			   __entry->slot = slot;
			   __entry->bad = bad;),
	    TP_printk("dev=%s remote=%pI6c profile=%llu slot=%u state=%s", __entry->dev,
		      __entry->remote, __entry->profile, __entry->slot,
		      __entry->bad ? "ASSUMED_BAD" : "GOOD"));

#endif /* MRC_BASE_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
