# SPDX-License-Identifier: BSD-2-Clause

cmake_minimum_required(VERSION 3.20)
project(user C)

find_package(mrc 1.0 REQUIRED)
add_executable(by-cmake ${EXAMPLES}/write-imm.c ${EXAMPLES}/common.c)
target_link_libraries(by-cmake mrc::mrc)
