cmake_minimum_required(VERSION 3.25)
project(Weir VERSION 0.1.0 LANGUAGES C CXX)

option(WEIR_TESTS "Define the test targets; build them with the target `tests`" ON)
option(WEIR_UNITY "Compile several files at a time; turn it off for an editor's database" ON)
option(WEIR_WERROR "Treat compiler warnings as errors" OFF)
set(WEIR_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")

# Before the dependencies: the first project to include GNUInstallDirs fills the cache.
set(CMAKE_INSTALL_DOCDIR share/doc/weir CACHE PATH "The manual")
include(GNUInstallDirs)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(expr)
add_subdirectory(sdk)
add_subdirectory(formats)
add_subdirectory(connectors)
add_subdirectory(planner)
add_subdirectory(jobmanager)
add_subdirectory(state)
add_subdirectory(operators)
add_subdirectory(taskmanager)
add_subdirectory(cli)
add_subdirectory(bench)
if(WEIR_TESTS)
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
