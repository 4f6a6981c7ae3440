# SPDX-License-Identifier: BSD-2-Clause

find_package(CLI11 REQUIRED)

add_executable(mrc-write-check main.cpp check.cpp)
target_link_libraries(mrc-write-check PRIVATE mrc_verbs CLI11::CLI11 fmt::fmt)
# Optimizing the option parser would take longer than building the rest of user space.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g1")

install(TARGETS mrc-write-check)
install(FILES mrc-write-check.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
