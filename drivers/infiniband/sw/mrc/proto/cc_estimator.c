// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "proto/cc_estimator.h"

#define LEAST_RTT_LIFETIME	(10ULL * NSEC_PER_SEC)
#define BDP_ROUNDS		10

void mrc_estimator_on_rtt(struct mrc_estimator *est, u64 now, u32 rtt, bool is_long)
{
	struct mrc_least_rtt *least = &est->least[is_long];

	if (!least->rtt || rtt < least->rtt)
		*least = (struct mrc_least_rtt){ .confirmed_ns = now, .rtt = rtt };
}

bool mrc_estimator_renew_rtt(struct mrc_estimator *est, u64 now, u32 rtt, bool is_long)
{
	struct mrc_least_rtt *least = &est->least[is_long];

	if (rtt <= (u64)least->rtt + least->rtt / 8)
		least->confirmed_ns = now;
	if (now - least->confirmed_ns <= LEAST_RTT_LIFETIME)
		return false;

	*least = (struct mrc_least_rtt){ .confirmed_ns = now, .rtt = rtt };
	return true;
}

void mrc_estimator_on_round(struct mrc_estimator *est, u32 bytes, u64 elapsed, bool saturated)
{
	u64 base_rtt = mrc_estimator_base_rtt(est);
	u32 bdp = div64_u64(bytes * min_t(u64, base_rtt, NSEC_PER_SEC),
			    max_t(u64, elapsed, base_rtt));

	/* Only a saturated round can show that the rate fell, so no other ages the highest. */
	est->saturated_rounds += saturated;
	minmax_running_max(&est->bdp, BDP_ROUNDS, est->saturated_rounds, bdp);
}
