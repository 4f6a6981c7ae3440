// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory for outgoing packets. alloc_skb() would round a 4 KiB packet up to 8 KiB, which
 * many kernels then clear. So each CPU cuts packets from a few large pages in turn, and
 * uses a page again if the stack has let go of all that was cut from it. An skb holds only
 * a reference to its page, and so may outlast the module.
 */

#include <linux/sizes.h>

#include "net/netif.h"

#define BUFFER_SIZE	PAGE_ALIGN(SZ_32K)
/* They hold the longest turn of sending. */
#define BUFFERS		16

struct mrc_buffers {
	struct page *pages[BUFFERS];
	u32 index;
	u32 left;		/* bytes of that page */
};

static DEFINE_PER_CPU(struct mrc_buffers, mrc_buffers);

static bool mrc_buffers_advance(struct mrc_buffers *buffers)
{
	struct page **page;

	buffers->index = (buffers->index + 1) % BUFFERS;
	page = &buffers->pages[buffers->index];
	if (*page && page_ref_count(*page) == 1) {
		/* Pairs with the barrier in the last put_page(), which followed the last read. */
		smp_mb();
	} else {
		if (*page)
			put_page(*page);
		*page = alloc_pages(GFP_NOWAIT | __GFP_COMP | __GFP_NOMEMALLOC,
				    get_order(BUFFER_SIZE));
	}
	buffers->left = *page ? BUFFER_SIZE : 0;
	return *page;
}

struct sk_buff *mrc_skb_alloc(u32 length)
{
	struct mrc_buffers *buffers = this_cpu_ptr(&mrc_buffers);
	u32 size = SKB_HEAD_ALIGN(length);
	struct sk_buff *skb;
	struct page *page;

	if (size > buffers->left && (size > BUFFER_SIZE || !mrc_buffers_advance(buffers)))
		return alloc_skb(length, GFP_ATOMIC | __GFP_NOWARN);

	page = buffers->pages[buffers->index];
	skb = napi_build_skb(page_address(page) + BUFFER_SIZE - buffers->left, size);
	if (!skb)
		return NULL;
	get_page(page);
	buffers->left -= size;
	return skb;
}

void mrc_buffers_free(void)
{
	unsigned int cpu, i;

	for_each_possible_cpu(cpu)
		for (i = 0; i < BUFFERS; i++)
			if (per_cpu(mrc_buffers, cpu).pages[i])
				put_page(per_cpu(mrc_buffers, cpu).pages[i]);
}
