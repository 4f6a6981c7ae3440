# SPDX-License-Identifier: BSD-2-Clause

add_executable(mrc-lab-load load.cpp main.cpp stream.cpp)
target_link_libraries(mrc-lab-load PRIVATE mrc_sim_files mrc_control mrc_verbs CLI11::CLI11)
# Its time goes into memcmp() and the driver, and one unit compiles sooner.
target_compile_options(mrc-lab-load PRIVATE -O0 -g0)
set_target_properties(mrc-lab-load PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
