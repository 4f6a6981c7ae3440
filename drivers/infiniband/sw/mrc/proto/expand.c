// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/expand.h"
#include "proto/random.h"

/* Among more EVs than this, random draws seldom meet. */
#define MRC_MAX_ENUMERATED_EVS BIT_ULL(32)

static bool mrc_ev_value_fits(u64 value, u32 bits)
{
	return !(value >> bits);
}

const char *mrc_ev_field_fault(const struct mrc_ev_field *field, u32 room)
{
	if (!field->width || field->width > 32)
		return "its width must be 1 to 32 bits";
	if (field->width > room)
		return "it is wider than the format's field";
	if (!mrc_ev_value_fits(field->init, field->width))
		return "init is wider than the field";
	if (!mrc_ev_value_fits(field->mask, field->width))
		return "mask is wider than the field";
	if (!mrc_ev_value_fits(field->high, hweight32(field->mask)))
		return "high needs more bits than mask has set";
	if (field->low > field->high)
		return "low is above high";
	return NULL;
}

static u32 mrc_ev_field_deposit(const struct mrc_ev_field *field, u32 bits)
{
	u32 value = field->init & ~field->mask;
	u32 mask;

	for (mask = field->mask; mask; mask &= mask - 1, bits >>= 1)
		if (bits & 1)
			value |= mask & -mask;
	return value;
}

static void mrc_ev_layout_pack(const struct mrc_ev_layout *layout, const u32 *bits, u8 *wire)
{
	u32 i, end = 0;

	memset(wire, 0, MRC_EV_SIZE);
	for (i = 0; i < layout->field_count; i++) {
		u32 value = mrc_ev_field_deposit(&layout->fields[i], bits[i]);
		u32 at;

		end += layout->widths[i];
		for (at = end - 1; value; at--, value >>= 1)
			wire[at / 8] |= (value & 1) << (7 - at % 8);
	}
}

void mrc_ev_expand(const struct mrc_ev_layout *layout, const u8 *value, u8 *wire)
{
	u32 bits[MRC_EV_FIELDS];
	u32 i, at = 0;

	for (i = 0; i < layout->field_count; i++) {
		u32 end = at + hweight32(layout->fields[i].mask);

		for (bits[i] = 0; at < end; at++)
			bits[i] = bits[i] << 1 | (value[at / 8] >> (7 - at % 8) & 1);
	}
	mrc_ev_layout_pack(layout, bits, wire);
}

static u64 mrc_ev_field_choices(const struct mrc_ev_field *field)
{
	if (!field->high)
		return 1ULL << hweight32(field->mask);
	return (u64)field->high - field->low + 1;
}

/* 0 if there are more than MRC_MAX_ENUMERATED_EVS. */
static u64 mrc_ev_layout_count(const struct mrc_ev_layout *layout)
{
	u64 count = 1;
	u32 i;

	for (i = 0; i < layout->field_count; i++) {
		u64 choices = mrc_ev_field_choices(&layout->fields[i]);

		if (choices > div64_u64(MRC_MAX_ENUMERATED_EVS, count))
			return 0;
		count *= choices;
	}
	return count;
}

/* Steps of the golden ratio spread any number of EVs evenly over the first field. */
static u64 mrc_ev_permute(u64 count, u32 seed, u32 index)
{
	u64 stride = count * 0x9e3779b9 >> 32;
	u64 number;

	/* The count may be 2^32, which a long cannot always hold. The difference will do. */
	while (gcd(count - stride, stride) != 1)
		stride++;
	div64_u64_rem(mrc_random(&seed) + index * stride, count, &number);
	return number;
}

void mrc_ev_generate(const struct mrc_ev_layout *layout, u32 seed, u32 index, u8 *wire)
{
	u64 count = mrc_ev_layout_count(layout);
	u64 number = count ? mrc_ev_permute(count, seed, index) : 0;
	u32 generator = mrc_random(&seed) ^ mrc_random(&index);
	u32 bits[MRC_EV_FIELDS];
	u32 i = layout->field_count;

	while (i--) {
		const struct mrc_ev_field *field = &layout->fields[i];
		u64 digit;

		if (!count)
			number = mrc_random(&generator);
		number = div64_u64_rem(number, mrc_ev_field_choices(field), &digit);
		bits[i] = field->low + digit;
	}
	mrc_ev_layout_pack(layout, bits, wire);
}
