/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef MRC_COMPAT_MODULE_H
#define MRC_COMPAT_MODULE_H

/* The driver's module_init() and module_exit(), as compat.h names them. */
int mrc_driver_init(void);
void mrc_driver_exit(void);

#endif /* MRC_COMPAT_MODULE_H */
