# SPDX-License-Identifier: BSD-2-Clause

find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# What turns users' text into numbers. A trace may have millions of lines.
add_library(mrc_sim_text STATIC cdf_file.cpp goal_file.cpp matrix_file.cpp quantity.cpp scanner.cpp)
target_link_libraries(mrc_sim_text PUBLIC fmt::fmt)
target_compile_options(mrc_sim_text PRIVATE -O1 -g0 -ffp-contract=off)
set_target_properties(mrc_sim_text PROPERTIES UNITY_BUILD ON)

add_library(mrc_sim STATIC
    flow.cpp link.cpp mrc_qp.cpp network.cpp scenario.cpp simulation.cpp workload.cpp)
target_sources(mrc_sim PRIVATE routing.cpp routing_conga.cpp routing_conweave.cpp)
foreach(name controllers csig dcqcn mp_rdma qp reps srd stack strack swift uud)
    target_sources(mrc_sim PRIVATE rivals/${name}.cpp)
endforeach()
target_sources(mrc_sim PRIVATE capture.cpp replay.cpp slowdown.cpp watcher.cpp)
# Public for clang-tidy, which borrows the flags of a file outside the unity build.
target_include_directories(mrc_sim PUBLIC .)
target_link_libraries(mrc_sim PUBLIC mrc_engine mrc_sim_text PRIVATE ZLIB::ZLIB)
# A fused multiply-add would round differently on some machines.
target_compile_options(mrc_sim PRIVATE -O2 -g1 -ffp-contract=off -fno-semantic-interposition)
# One unit compiles sooner, and lets the event loop be inlined.
set_target_properties(mrc_sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(mrc_sim_files STATIC
    describe.cpp footprint.cpp report.cpp scenario_file.cpp)
target_link_libraries(mrc_sim_files PUBLIC mrc_sim mrc_yaml nlohmann_json::nlohmann_json)
target_compile_options(mrc_sim_files PRIVATE -O0 -g0)

add_executable(mrc-sim main.cpp)
target_link_libraries(mrc-sim PRIVATE mrc_sim_files CLI11::CLI11)
target_compile_options(mrc-sim PRIVATE -O0 -g0)

add_subdirectory(lab)
add_subdirectory(reorder)
