// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Module parameters that refuse a value outside their bounds. */

#include "base/base.h"

static int mrc_param_set(const char *text, const struct kernel_param *kp)
{
	const struct mrc_param *param = kp->arg;

	return param_set_uint_minmax(text, kp, param->min, param->max);
}

const struct kernel_param_ops mrc_param_ops = {
	.set = mrc_param_set,
	.get = param_get_uint,
};
