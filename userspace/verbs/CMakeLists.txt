# SPDX-License-Identifier: BSD-2-Clause

add_library(mrc_verbs STATIC buffer.cpp endpoint.cpp port.cpp)
target_include_directories(mrc_verbs PUBLIC ..)
target_link_libraries(mrc_verbs PUBLIC PkgConfig::IBVERBS PRIVATE fmt::fmt)
