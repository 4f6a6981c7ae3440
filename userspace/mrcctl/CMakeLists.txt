# SPDX-License-Identifier: BSD-2-Clause

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(LIBNL_ROUTE REQUIRED IMPORTED_TARGET libnl-route-3.0)

# The manual's tables of counters are also their help for Prometheus.
set(counters ${PROJECT_SOURCE_DIR}/Documentation/counters.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${counters})
file(READ ${counters} COUNTER_HELP)
string(REGEX REPLACE "\\[([^]]*)]\\([^)]*\\)" "\\1" COUNTER_HELP "${COUNTER_HELP}")
string(REGEX REPLACE "(^|\n)[^|\n][^\n]*" "" COUNTER_HELP "${COUNTER_HELP}")
string(REGEX REPLACE "\\| `([a-z_]+)` \\| ([^\n]*) \\|" "\\1 \\2" COUNTER_HELP "${COUNTER_HELP}")
configure_file(counter_help.h.in counter_help.h @ONLY)

add_executable(mrcctl
    command.cpp config.cpp diff.cpp doctor.cpp edit.cpp ev_text.cpp file.cpp health.cpp json.cpp
    listing.cpp load.cpp main.cpp merge.cpp metrics.cpp monitor.cpp network.cpp outcome.cpp plan.cpp
    probe.cpp qp.cpp reader.cpp show.cpp stats.cpp survey.cpp terminal.cpp transaction.cpp
    updater.cpp validate.cpp words.cpp writer.cpp)
target_include_directories(mrcctl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mrcctl PRIVATE mrc_control mrc_core mrc_yaml CLI11::CLI11 fmt::fmt
    nlohmann_json::nlohmann_json PkgConfig::IBVERBS PkgConfig::LIBNL_ROUTE)
# Its time goes on waiting for the kernel, and optimizing it further takes long.
target_compile_options(mrcctl PRIVATE -Og -g1)
set_source_files_properties(json.cpp main.cpp PROPERTIES
    COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
# Most of the compiler's time would go on the same standard headers.
set_target_properties(mrcctl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)

install(TARGETS mrcctl)
install(FILES mrcctl.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES mrcctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
    RENAME mrcctl)
