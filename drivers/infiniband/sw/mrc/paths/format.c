// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* EV formats: a mode and the widths of its fields (spec 9.4). */

#include "paths/profile.h"

#define SRV6_SIZE 16

u32 mrc_ev_size(enum mrc_format_mode mode, u32 bits)
{
	if (mode == MRC_FORMAT_MODE_UDP)
		return sizeof(u16);
	if (mode == MRC_FORMAT_MODE_STRUCTURED)
		return sizeof(u32);
	return bits > SRV6_SIZE * BITS_PER_BYTE ? MRC_EV_SIZE : SRV6_SIZE;
}

u32 mrc_format_bits(const struct mrc_format *format)
{
	u32 i, bits = 0;

	for (i = 0; i < format->width_count; i++)
		bits += format->widths[i];
	return bits;
}

u32 mrc_format_ev_size(const struct mrc_format *format)
{
	return mrc_ev_size(format->mode, mrc_format_bits(format));
}

int mrc_format_init(struct mrc_device *dev, struct mrc_profile *profile)
{
	struct mrc_format *format = to_mrc_format(profile);

	if (!profile->id) {
		format->mode = MRC_FORMAT_MODE_STRUCTURED;
		format->width_count = 2;
		memset(format->widths, BITS_PER_TYPE(u16), format->width_count);
	}
	return 0;
}
