// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "base/base.h"

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "base/trace.h"
#endif
