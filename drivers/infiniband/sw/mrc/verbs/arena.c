// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for rings. A process may hold only some 65,000 mappings, and a page
 * per ring would dwarf a small QP, so rings are carved from arenas. An arena
 * belongs to one context, and is charged to the memory cgroup of its maker.
 */

#include <linux/rbtree.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "verbs/verbs.h"

#define GRAIN		64
#define MIN_ARENA	SZ_16K
/* A ring that is larger has an arena to itself. */
#define MAX_ARENA	SZ_2M
/* A new arena adds this fraction to a context's memory: few are needed, and little lies unused. */
#define GROWTH		8

struct mrc_arena {
	struct rdma_user_mmap_entry entry;
	struct mrc_context *context;
	struct rb_node node;	/* in the order of gap */
	void *memory;
	u64 id;
	u32 grains;
	u32 gap;		/* no longer ring will fit */
	unsigned long used[];
};

static struct mrc_arena *to_arena(struct rdma_user_mmap_entry *entry)
{
	return container_of(entry, struct mrc_arena, entry);
}

void mrc_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct mrc_arena *arena = to_arena(entry);

	vfree(arena->memory);
	kvfree(arena);
}

int mrc_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(ibcontext, vma);
	unsigned long offset;
	int err = 0;

	if (!entry)
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	for (offset = 0; !err && offset < vma->vm_end - vma->vm_start; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(to_arena(entry)->memory + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

static bool has_smaller_gap(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct mrc_arena, node)->gap < rb_entry(b, struct mrc_arena, node)->gap;
}

static void set_gap(struct mrc_arena *arena, u32 gap)
{
	rb_erase(&arena->node, &arena->context->arenas);
	arena->gap = gap;
	rb_add(&arena->node, &arena->context->arenas, has_smaller_gap);
}

static struct mrc_arena *add_arena(struct mrc_context *context, size_t needed)
{
	size_t usual = clamp_t(u64, context->arena_bytes / GROWTH, MIN_ARENA, MAX_ARENA);
	size_t size = PAGE_ALIGN(max(needed, usual));
	struct mrc_arena *arena;

	arena = kvzalloc(struct_size(arena, used, BITS_TO_LONGS(size / GRAIN)), GFP_KERNEL_ACCOUNT);
	if (!arena)
		return NULL;

	arena->memory = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!arena->memory ||
	    rdma_user_mmap_entry_insert(&context->ibcontext, &arena->entry, size)) {
		mrc_log_refusal(context->ibcontext.device,
				"no memory for a ring of %zu bytes\n", needed);
		mrc_mmap_free(&arena->entry);
		return NULL;
	}

	arena->context = context;
	arena->id = ++context->last_arena_id;
	arena->grains = size / GRAIN;
	/* No small ring is to keep a large one's memory after it has gone. */
	arena->gap = size > MAX_ARENA ? 0 : arena->grains;
	context->arena_bytes += size;
	rb_add(&arena->node, &context->arenas, has_smaller_gap);
	return arena;
}

/* The one with the smallest gap that may hold so many grains. */
static struct mrc_arena *tightest_arena(struct mrc_context *context, u32 grains)
{
	struct rb_node *node = context->arenas.rb_node;
	struct mrc_arena *tightest = NULL;

	while (node) {
		struct mrc_arena *arena = rb_entry(node, struct mrc_arena, node);

		if (arena->gap >= grains)
			tightest = arena;
		node = arena->gap >= grains ? node->rb_left : node->rb_right;
	}
	return tightest;
}

/* An arena that was searched in vain is not searched again until a ring leaves it. */
static struct mrc_arena *find_room(struct mrc_context *context, u32 grains, u32 *first)
{
	struct mrc_arena *arena;

	while ((arena = tightest_arena(context, grains))) {
		*first = bitmap_find_next_zero_area(arena->used, arena->grains, 0, grains, 0);
		if (*first < arena->grains)
			return arena;
		set_gap(arena, grains - 1);
	}
	*first = 0;
	return add_arena(context, (size_t)grains * GRAIN);
}

static u32 ring_grains(const struct mrc_ring *ring)
{
	return DIV_ROUND_UP(sizeof(*ring->header) + ring->entries * ring->stride, GRAIN);
}

int mrc_ring_create(struct mrc_ring *ring, struct mrc_context *context, u32 entries, u32 stride,
		    struct mrc_ring_info *info)
{
	struct mrc_arena *arena;
	u32 grains, first;

	*ring = (struct mrc_ring){
		.entries = roundup_pow_of_two(max(entries, 1U)),
		.stride = stride,
	};
	grains = ring_grains(ring);

	guard(mutex)(&context->mutex);
	arena = find_room(context, grains, &first);
	if (!arena)
		return -ENOMEM;
	bitmap_set(arena->used, first, grains);

	ring->arena = arena;
	ring->header = arena->memory + first * GRAIN;
	/* Entries may hold what this same context left there. */
	data_race(memset(ring->header, 0, sizeof(*ring->header)));
	*info = (struct mrc_ring_info){
		.arena_id = arena->id,
		.mmap_offset = rdma_user_mmap_get_offset(&arena->entry),
		.arena_size = arena->grains * GRAIN,
		.offset = first * GRAIN,
		.entries = ring->entries,
		.stride = stride,
	};
	return 0;
}

/* The length of the run of free grains that holds this one. */
static u32 gap_around(const struct mrc_arena *arena, u32 grain)
{
	u32 used_before = find_last_bit(arena->used, grain);
	u32 start = used_before == grain ? 0 : used_before + 1;

	return find_next_bit(arena->used, arena->grains, grain) - start;
}

void mrc_ring_destroy(struct mrc_ring *ring)
{
	struct mrc_arena *arena = ring->arena;
	struct mrc_context *context = arena->context;
	u32 first = ((void *)ring->header - arena->memory) / GRAIN;
	u32 gap;

	mrc_ring_set_flags(ring, MRC_RING_DEAD);

	guard(mutex)(&context->mutex);
	bitmap_clear(arena->used, first, ring_grains(ring));
	gap = gap_around(arena, first);
	if (gap < arena->grains) {
		if (gap > arena->gap)
			set_gap(arena, gap);
		return;
	}

	rb_erase(&arena->node, &context->arenas);
	context->arena_bytes -= arena->grains * GRAIN;
	rdma_user_mmap_entry_remove(&arena->entry);
}
