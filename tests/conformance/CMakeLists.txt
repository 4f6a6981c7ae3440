# SPDX-License-Identifier: BSD-2-Clause

add_executable(mrc-conformance-agent agent.cpp)
# Its time goes on compiling, not on running.
target_compile_options(mrc-conformance-agent PRIVATE -O0 -g1)
target_link_libraries(mrc-conformance-agent PRIVATE mrc_verbs mrc_core mrc_control)
