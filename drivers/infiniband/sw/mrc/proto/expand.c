// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "proto/expand.h"
#include "proto/random.h"

/* Among more EVs than this, random draws seldom meet. */
#define MAX_ENUMERATED BIT_ULL(32)

static bool fits(u64 value, u32 bits)
{
	return !(value >> bits);
}

const char *mrc_ev_field_fault(const struct mrc_ev_field *field, u32 room)
{
	if (!field->width || field->width > 32)
		return "its width must be 1 to 32 bits";
	if (field->width > room)
		return "it is wider than the format's field";
	if (!fits(field->init, field->width))
		return "init is wider than the field";
	if (!fits(field->mask, field->width))
		return "mask is wider than the field";
	if (!fits(field->high, hweight32(field->mask)))
		return "high needs more bits than mask has set";
	if (field->low > field->high)
		return "low is above high";
	return NULL;
}

static u32 deposit(const struct mrc_ev_field *field, u32 bits)
{
	u32 value = field->init & ~field->mask;
	u32 mask;

	for (mask = field->mask; mask; mask &= mask - 1, bits >>= 1)
		if (bits & 1)
			value |= mask & -mask;
	return value;
}

static void pack(const struct mrc_ev_layout *layout, const u32 *bits, u8 *wire)
{
	u32 i, end = 0;

	memset(wire, 0, MRC_EV_SIZE);
	for (i = 0; i < layout->field_count; i++) {
		u32 value = deposit(&layout->fields[i], bits[i]);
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
	pack(layout, bits, wire);
}

static u64 choices_of(const struct mrc_ev_field *field)
{
	if (!field->high)
		return 1ULL << hweight32(field->mask);
	return (u64)field->high - field->low + 1;
}

/* 0 if there are more than MAX_ENUMERATED. */
static u64 count_evs(const struct mrc_ev_layout *layout)
{
	u64 count = 1;
	u32 i;

	for (i = 0; i < layout->field_count; i++) {
		u64 choices = choices_of(&layout->fields[i]);

		if (choices > div64_u64(MAX_ENUMERATED, count))
			return 0;
		count *= choices;
	}
	return count;
}

static u64 modulo(u64 value, u64 divisor)
{
	return value - div64_u64(value, divisor) * divisor;
}

static bool are_coprime(u64 a, u64 b)
{
	while (b) {
		u64 rest = modulo(a, b);

		a = b;
		b = rest;
	}
	return a == 1;
}

/* Steps of the golden ratio spread any number of EVs evenly over the first field. */
static u64 nth_of(u64 count, u32 seed, u32 index)
{
	u64 stride = count * 0x9e3779b9 >> 32;

	while (!are_coprime(count, stride))
		stride++;
	return modulo(mrc_random(&seed) + index * stride, count);
}

void mrc_ev_generate(const struct mrc_ev_layout *layout, u32 seed, u32 index, u8 *wire)
{
	u64 count = count_evs(layout);
	u64 number = count ? nth_of(count, seed, index) : 0;
	u32 generator = mrc_random(&seed) ^ mrc_random(&index);
	u32 bits[MRC_EV_FIELDS];
	u32 i = layout->field_count;

	while (i--) {
		const struct mrc_ev_field *field = &layout->fields[i];
		u64 choices = choices_of(field);

		bits[i] = field->low + modulo(count ? number : mrc_random(&generator), choices);
		number = div64_u64(number, choices);
	}
	pack(layout, bits, wire);
}
