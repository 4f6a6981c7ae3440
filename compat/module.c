// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading, around the driver's own. */

#include <linux/module.h>

#include "crc.h"
#include "module.h"

static int __init mrc_compat_init(void)
{
	int err;

	mrc_crc_init();
	err = mrc_driver_init();
	if (err)
		mrc_crc_exit();
	return err;
}

static void __exit mrc_compat_exit(void)
{
	mrc_driver_exit();
	mrc_crc_exit();
}

module_init(mrc_compat_init);
module_exit(mrc_compat_exit);
