# SPDX-License-Identifier: BSD-2-Clause

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(mrcctl device.cpp json.cpp main.cpp text.cpp values.cpp)
target_link_libraries(mrcctl PRIVATE mrc_control CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Optimizing these two libraries takes long and gains nothing.
set_source_files_properties(json.cpp main.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g1")
