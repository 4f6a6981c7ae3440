// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "qp.h"

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "net/trace.h"
#endif
