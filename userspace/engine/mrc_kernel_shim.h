// SPDX-License-Identifier: BSD-2-Clause
//
// The kernel's types and helpers that the protocol engine uses, for user space.

#pragma once

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define NSEC_PER_USEC 1000L
#define NSEC_PER_MSEC 1000000L
#define NSEC_PER_SEC 1000000000L

// The engine runs on one thread here.
typedef u32 atomic_t;
typedef u64 atomic64_t;
#define atomic_inc(counter) (++*(counter))
#define atomic64_inc(counter) (++*(counter))
#define atomic_read(counter) (*(counter))
#define atomic64_read atomic_read
#define atomic_set(counter, value) (*(counter) = (value))
#define atomic64_set atomic_set
#define READ_ONCE(variable) (variable)
#define WRITE_ONCE(variable, value) ((variable) = (value))

// C++ headers spell an attribute this way.
#ifndef __cplusplus
#define noinline __attribute__((__noinline__))
#endif

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member) ((type*)((char*)(pointer)-offsetof(type, member)))
#define sizeof_field(type, member) sizeof(((type*)0)->member)
#define typeof_member(type, member) __typeof__(((type*)0)->member)
#define __packed __attribute__((__packed__))
// Only sparse tells the byte orders apart.
#define __force
#define cpu_to_be16(value) htobe16(value)
#define cpu_to_be32(value) htobe32(value)
#define cpu_to_be64(value) htobe64(value)
#define be16_to_cpu(value) be16toh(value)
#define be32_to_cpu(value) be32toh(value)
#define be64_to_cpu(value) be64toh(value)

#define BIT(bit) (1UL << (bit))
#define BIT_ULL(bit) (1ULL << (bit))
#define GENMASK(high, low) (~0U >> (31 - (high)) & ~0U << (low))
#define FIELD_GET(mask, word) (((word) & (mask)) >> __builtin_ctz(mask))
#define FIELD_PREP(mask, value) ((u32)(value) << __builtin_ctz(mask) & (mask))

// The engine passes no argument that has a side effect.
#define min_t(type, a, b) ((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define max_t(type, a, b) ((type)(a) > (type)(b) ? (type)(a) : (type)(b))
#define clamp_t(type, value, low, high) min_t(type, max_t(type, value, low), high)

#define check_mul_overflow(a, b, product) __builtin_mul_overflow(a, b, product)
#define div64_u64(dividend, divisor) ((u64)(dividend) / (u64)(divisor))
#define hweight32(bits) ((u32)__builtin_popcount(bits))
#define hweight64(bits) ((u32)__builtin_popcountll(bits))
#define __ffs64(bits) ((u32)__builtin_ctzll(bits))

static inline u64 get_unaligned_le64(const void* bytes) {
    u64 value;
    memcpy(&value, bytes, sizeof(value));
    return le64toh(value);
}

static inline void put_unaligned_le64(u64 value, void* bytes) {
    value = htole64(value);
    memcpy(bytes, &value, sizeof(value));
}

static inline u64 div64_u64_rem(u64 dividend, u64 divisor, u64* remainder) {
    *remainder = dividend % divisor;
    return dividend / divisor;
}

static inline unsigned long gcd(unsigned long a, unsigned long b) {
    while (b != 0) {
        const unsigned long rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline u32 fls64(u64 bits) {
    return bits ? 64 - __builtin_clzll(bits) : 0;
}

static inline u64 roundup_pow_of_two(u64 value) {
    return 1ULL << fls64(value - 1);
}

// The highest value of a sliding span of time, by Kathleen Nichols' method. It keeps the highest
// sample, and two later ones to succeed it as it ages. The results are those of the kernel's.
struct minmax_sample {
    u32 time;
    u32 value;
};

struct minmax {
    struct minmax_sample kept[3];
};

static inline u32 minmax_get(const struct minmax* filter) {
    return filter->kept[0].value;
}

static inline void minmax_fill_from(struct minmax* filter, u32 rank, struct minmax_sample sample) {
    for (; rank < 3; rank++) {
        filter->kept[rank] = sample;
    }
}

static inline u32 minmax_running_max(struct minmax* filter, u32 span, u32 now, u32 value) {
    const struct minmax_sample fresh = {now, value};
    struct minmax_sample* kept = filter->kept;
    u32 rank = 0;
    while (rank < 3 && value < kept[rank].value && now - kept[2].time <= span) {
        rank++;
    }
    minmax_fill_from(filter, rank, fresh);

    // A successor that is as old as the sample before it would expire together with that.
    const u32 age = now - kept[0].time;
    for (rank = 1; rank < 3 && age <= span; rank++) {
        if (kept[rank].time == kept[rank - 1].time && age > (rank == 1 ? span / 4 : span / 2)) {
            minmax_fill_from(filter, rank, fresh);
        }
    }
    while (now - kept[0].time > span) {
        memmove(kept, kept + 1, 2 * sizeof(*kept));
        kept[2] = fresh;
    }
    return minmax_get(filter);
}
