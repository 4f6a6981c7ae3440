# SPDX-License-Identifier: BSD-2-Clause
#
# libFuzzer needs clang, so ./run builds these in a tree of its own. Here they only tell
# clang-tidy their flags.

foreach(target datagram packet receiver sender)
    add_executable(mrc-fuzz-${target} EXCLUDE_FROM_ALL ${target}.cpp)
    target_include_directories(mrc-fuzz-${target} PRIVATE ../unit)
    target_link_libraries(mrc-fuzz-${target} checked_engine -fsanitize=fuzzer)
endforeach()

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)
set(userspace ${PROJECT_SOURCE_DIR}/userspace)
set(sim ${PROJECT_SOURCE_DIR}/tools/sim)

add_library(fuzzed_yaml OBJECT EXCLUDE_FROM_ALL
    yaml_mutator.cpp ${userspace}/yaml/text.cpp ${userspace}/yaml/value.cpp)
target_include_directories(fuzzed_yaml PUBLIC ${userspace} ${PROJECT_SOURCE_DIR}/include/uapi)
# Clang 14 destroys temporaries late, or without having made them, beside a consteval argument.
target_compile_definitions(fuzzed_yaml PUBLIC FMT_CONSTEVAL=)
target_link_libraries(fuzzed_yaml PUBLIC fmt::fmt PkgConfig::YAML_CPP -fsanitize=fuzzer)

set(mrcctl config.cpp ev_text.cpp reader.cpp validate.cpp words.cpp writer.cpp)
list(TRANSFORM mrcctl PREPEND ${userspace}/mrcctl/)
add_executable(mrc-fuzz-config EXCLUDE_FROM_ALL
    config.cpp ${mrcctl} ${userspace}/control/device.cpp)
target_link_libraries(mrc-fuzz-config fuzzed_yaml)

add_executable(mrc-fuzz-scenario EXCLUDE_FROM_ALL
    scenario.cpp ${sim}/scenario.cpp ${sim}/scenario_file.cpp
    ${sim}/cdf_file.cpp ${sim}/goal_file.cpp ${sim}/matrix_file.cpp ${sim}/quantity.cpp ${sim}/scanner.cpp)
target_include_directories(mrc-fuzz-scenario PRIVATE ${sim})
target_compile_definitions(mrc-fuzz-scenario PRIVATE SCENARIOS="${sim}/scenarios")
target_link_libraries(mrc-fuzz-scenario fuzzed_yaml)

if(NOT CMAKE_CXX_FLAGS MATCHES fuzzer)
    return()
endif()

# The parsers of files take far longer to compile than the quick pass does to run, so they are
# joined and not optimised. Tracing comparisons is slow, and the dictionary has what it would find.
foreach(target fuzzed_yaml mrc-fuzz-config mrc-fuzz-scenario)
    target_compile_options(${target} PRIVATE -O0
        -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
