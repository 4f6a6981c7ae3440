// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for rings. A process may hold only some 65,000 mappings, and a page
 * per ring would dwarf a small QP, so rings are carved from arenas. An arena
 * belongs to one context, and is charged to the memory cgroup of its maker.
 *
 * A maple tree finds room for a ring. Each arena has the start of one SPAN of the
 * tree's indices, and an entry for the arena itself fills the rest of that span.
 * So the first gap that fits is either within an arena or where a new one can go.
 */

#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "datapath/ring.h"

#define RING_ALIGN	64
#define SPAN		SZ_4G
#define MIN_ARENA	SZ_16K
/* A ring that is larger has an arena to itself. */
#define MAX_ARENA	SZ_2M
/* A new arena adds this fraction to a context's memory: few are needed, and little lies unused. */
#define GROWTH		8

struct mrc_arena {
	struct rdma_user_mmap_entry entry;
	struct mrc_ring_heap *heap;
	unsigned long base;	/* of its span */
	void *memory;
	size_t size;
	u64 id;
	u32 rings;
};

static struct mrc_arena *to_mrc_arena(struct rdma_user_mmap_entry *entry)
{
	return container_of(entry, struct mrc_arena, entry);
}

void mrc_ring_heap_init(struct mrc_ring_heap *heap, struct ib_ucontext *ibcontext)
{
	heap->ibcontext = ibcontext;
	mutex_init(&heap->mutex);
	mt_init_flags(&heap->space, MT_FLAGS_ALLOC_RANGE);
}

void mrc_ring_heap_cleanup(struct mrc_ring_heap *heap)
{
	mtree_destroy(&heap->space);
	mutex_destroy(&heap->mutex);
}

void mrc_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct mrc_arena *arena = to_mrc_arena(entry);

	vfree(arena->memory);
	kfree(arena);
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
				     vmalloc_to_page(to_mrc_arena(entry)->memory + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

static struct mrc_arena *mrc_arena_create(struct mrc_ring_heap *heap, unsigned long base,
					  size_t needed)
{
	size_t usual = clamp_t(u64, heap->bytes / GROWTH, MIN_ARENA, MAX_ARENA);
	struct mrc_arena *arena = kzalloc(sizeof(*arena), GFP_KERNEL_ACCOUNT);
	size_t usable;

	if (!arena)
		return NULL;

	arena->size = PAGE_ALIGN(max(needed, usual));
	/* No small ring is to keep a large one's memory after it has gone. */
	usable = needed > MAX_ARENA ? needed : arena->size;
	arena->memory = __vmalloc(arena->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!arena->memory ||
	    mtree_store_range(&heap->space, base + usable, base + SPAN - 1, arena,
			      GFP_KERNEL_ACCOUNT) ||
	    rdma_user_mmap_entry_insert(heap->ibcontext, &arena->entry, arena->size)) {
		mrc_log_refusal(heap->ibcontext->device, "no memory for a ring of %zu bytes\n",
				needed);
		mrc_mmap_free(&arena->entry);
		return NULL;
	}

	arena->heap = heap;
	arena->base = base;
	arena->id = ++heap->last_id;
	heap->bytes += arena->size;
	return arena;
}

/* Even this may need a node, and a range that stayed taken would break the layout. */
static void mrc_ring_heap_free(struct mrc_ring_heap *heap, unsigned long start, size_t size)
{
	mtree_store_range(&heap->space, start, start + size - 1, NULL, GFP_KERNEL | __GFP_NOFAIL);
}

static size_t mrc_ring_size(const struct mrc_ring *ring)
{
	return ALIGN(sizeof(*ring->header) + (size_t)ring->entries * ring->stride, RING_ALIGN);
}

int mrc_ring_create(struct mrc_ring *ring, struct mrc_ring_heap *heap, u32 entries, u32 stride,
		    struct mrc_ring_info *info)
{
	struct mrc_arena *arena;
	unsigned long start;

	*ring = (struct mrc_ring){
		.entries = roundup_pow_of_two(max(entries, 1U)),
		.stride = stride,
	};

	if (!heap) {
		ring->header = kvzalloc(mrc_ring_size(ring), GFP_KERNEL);
		return ring->header ? 0 : -ENOMEM;
	}

	guard(mutex)(&heap->mutex);
	if (mtree_alloc_range(&heap->space, &start, ring, mrc_ring_size(ring), 0, ULONG_MAX,
			      GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	arena = mtree_load(&heap->space, start | (SPAN - 1)) ?:
		mrc_arena_create(heap, start, mrc_ring_size(ring));
	if (!arena) {
		mrc_ring_heap_free(heap, start, SPAN);
		return -ENOMEM;
	}

	arena->rings++;
	ring->arena = arena;
	ring->header = arena->memory + (start - arena->base);
	/* Entries may hold what this same context left there. */
	data_race(memset(ring->header, 0, sizeof(*ring->header)));
	*info = (struct mrc_ring_info){
		.arena_id = arena->id,
		.mmap_offset = rdma_user_mmap_get_offset(&arena->entry),
		.arena_size = arena->size,
		.offset = start - arena->base,
		.entries = ring->entries,
		.stride = stride,
	};
	return 0;
}

static void mrc_ring_leave_arena(struct mrc_ring *ring)
{
	struct mrc_arena *arena = ring->arena;
	struct mrc_ring_heap *heap = arena->heap;

	mrc_ring_set_flags(ring, MRC_RING_DEAD);

	guard(mutex)(&heap->mutex);
	if (--arena->rings) {
		mrc_ring_heap_free(heap, arena->base + ((void *)ring->header - arena->memory),
				   mrc_ring_size(ring));
		return;
	}

	mrc_ring_heap_free(heap, arena->base, SPAN);
	heap->bytes -= arena->size;
	rdma_user_mmap_entry_remove(&arena->entry);
}

void mrc_ring_destroy(struct mrc_ring *ring)
{
	if (mrc_ring_is_shared(ring))
		mrc_ring_leave_arena(ring);
	else
		kvfree(ring->header);
}
