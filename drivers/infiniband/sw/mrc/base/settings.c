// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The defaults of a device's settings, and which values are sound. */

#include <linux/sizes.h>

#include "base/base.h"

#define MAX_DSCP 63

const struct mrc_settings mrc_default_settings = {
	.dscp = {
		[MRC_DSCP_NO_TRIM] = MRC_DSCP_UNSET,
		[MRC_DSCP_TRIMMABLE] = MRC_DSCP_UNSET,
		[MRC_DSCP_RESEND] = MRC_DSCP_UNSET,
		[MRC_DSCP_CONTROL] = 48,
		[MRC_DSCP_TRIMMED] = 49,
		[MRC_DSCP_TRIMMED_LASTHOP] = 50,
	},
	.responder.sack_threshold = MRC_DEFAULT_SACK_THRESHOLD,
	.responder.trim_nacks = true,
	.chaos.delay_us = 1000,
	.chaos.nack_reason = MRC_NACK_NO_PKT_BUFFER,
};

static const char *mrc_settings_dscp_fault(const struct mrc_settings *settings)
{
	static const u8 untrimmed[] = {
		MRC_DSCP_NO_TRIM, MRC_DSCP_TRIMMABLE, MRC_DSCP_RESEND, MRC_DSCP_CONTROL,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(untrimmed); i++) {
		u8 dscp = settings->dscp[untrimmed[i]];

		if (dscp > MAX_DSCP && dscp != MRC_DSCP_UNSET)
			return "a data DSCP must be 0 to 63, or 255 for unset";
		if (mrc_settings_trim_reason(settings, dscp))
			return "data and control DSCPs must differ from the trimmed ones";
	}
	if (settings->dscp[MRC_DSCP_NO_TRIM] == MRC_DSCP_UNSET &&
	    mrc_settings_trim_reason(settings, 0))
		return "data has DSCP 0 until dscp-no-trim is set, so 0 cannot mean trimmed";
	return NULL;
}

const char *mrc_settings_fault(const struct mrc_settings *settings)
{
	const struct mrc_chaos_settings *chaos = &settings->chaos;

	if (settings->responder.sack_threshold > SZ_1G)
		return "sack-threshold must be at most 1073741824 bytes";
	if (max(max(chaos->drop, chaos->duplicate), max(chaos->reorder, chaos->nack)) >
	    MRC_CHAOS_ALWAYS)
		return "a chaos rate must be at most 1000000 per million";
	if (!chaos->delay_us || chaos->delay_us > MRC_CHAOS_MAX_DELAY_US)
		return "chaos-delay-us must be 1 to 1000000";
	if (!mrc_nack_is_known(chaos->nack_reason) || mrc_nack_is_trim(chaos->nack_reason))
		return "chaos-nack-reason must be 0x06, 0x07, 0x0a, 0x0b or 0x19";
	return mrc_settings_dscp_fault(settings);
}
