# SPDX-License-Identifier: BSD-2-Clause
#
# What is installed without being compiled.

configure_file(soft-mrc.service.in soft-mrc.service @ONLY)
configure_file(soft-mrc-metrics.service.in soft-mrc-metrics.service @ONLY)
# systemd looks in lib, whatever the directory of libraries is called.
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/soft-mrc.service
    ${CMAKE_CURRENT_BINARY_DIR}/soft-mrc-metrics.service soft-mrc-metrics.timer
    DESTINATION lib/systemd/system)

install(FILES alerts.yaml ../tools/wireshark/mrc.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/soft-mrc)
install(DIRECTORY ../examples DESTINATION ${CMAKE_INSTALL_DATADIR}/soft-mrc
    FILES_MATCHING PATTERN *.c PATTERN *.h)
