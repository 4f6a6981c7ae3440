# SPDX-License-Identifier: BSD-2-Clause

add_library(example_common STATIC common.c)
target_link_libraries(example_common PUBLIC mrc::mrc)

add_custom_target(examples)
foreach(example write-imm deny-ev ring-allreduce rc-fallback)
    add_executable(mrc-example-${example} ${example}.c)
    target_link_libraries(mrc-example-${example} PRIVATE example_common)
    add_dependencies(examples mrc-example-${example})
endforeach()
