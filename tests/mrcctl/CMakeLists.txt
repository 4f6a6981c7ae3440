# SPDX-License-Identifier: BSD-2-Clause

add_executable(mrc-client-report client_report.cpp)
target_link_libraries(mrc-client-report PRIVATE mrc_control)
target_compile_options(mrc-client-report PRIVATE -O0 -g1)
