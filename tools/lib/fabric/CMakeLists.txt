# SPDX-License-Identifier: BSD-2-Clause
#
# The trimming switch of tools/fabric. The product builds without it.

find_program(CLANG clang)
find_path(LIBBPF_HEADERS bpf/bpf_helpers.h)
if(NOT CLANG OR NOT LIBBPF_HEADERS)
    message(STATUS "Without clang and libbpf's headers, tools/fabric cannot trim")
    return()
endif()

set(object ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/trim.bpf.o)
add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    COMMAND ${CLANG} -target bpf -O2 -Wall -Wextra -idirafter ${LIBBPF_HEADERS}
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/trim.bpf.c -o ${object}
    DEPENDS trim.bpf.c
    VERBATIM)
add_custom_target(trim_bpf ALL DEPENDS ${object})
