# SPDX-License-Identifier: BSD-2-Clause

pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

add_library(mrc_yaml STATIC text.cpp value.cpp)
target_include_directories(mrc_yaml PUBLIC ..)
target_link_libraries(mrc_yaml PRIVATE fmt::fmt PkgConfig::YAML_CPP)
# Most of the compiler's time would go on optimizing, and on the same standard headers.
target_compile_options(mrc_yaml PRIVATE -Og -g1)
set_target_properties(mrc_yaml PROPERTIES UNITY_BUILD ON)
