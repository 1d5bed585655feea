# Builds as part of Holdfast, or on its own against an installed libholdfast.
cmake_minimum_required(VERSION 3.20)
project(catalog LANGUAGES C)

set(CMAKE_C_STANDARD 11)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(PACKAGES json-c libcrypto libmicrohttpd libutf8proc uuid)
if(TARGET holdfast_shared)
    pkg_check_modules(CATALOG QUIET IMPORTED_TARGET ${PACKAGES})
    if(NOT CATALOG_FOUND)
        message(STATUS "The catalog is left out: it needs ${PACKAGES}")
        return()
    endif()
    link_libraries(holdfast_shared)
else()
    pkg_check_modules(CATALOG REQUIRED IMPORTED_TARGET holdfast ${PACKAGES})
endif()

link_libraries(PkgConfig::CATALOG Threads::Threads)
include_directories(.)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Werror -Wconversion -Wformat=2 -Wshadow -Wmissing-prototypes)

add_library(catalog-common STATIC
    common/documents.c common/events.c common/program.c common/stamp.c)

add_executable(catalog-api
    api/health.c api/http.c api/input.c api/main.c api/reads.c api/reply.c api/routes.c api/writes.c)
target_link_libraries(catalog-api catalog-common)

add_executable(catalog-worker worker/handler.c worker/main.c)
target_link_libraries(catalog-worker catalog-common)
