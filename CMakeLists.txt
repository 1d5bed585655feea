cmake_minimum_required(VERSION 3.20)
project(holdfast VERSION 0.1.0 LANGUAGES C CXX)

option(HOLDFAST_TESTS "Build the unit tests" OFF)
option(HOLDFAST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE HOLDFAST_VERSION="${PROJECT_VERSION}")
add_compile_options(-g -fstack-protector-strong -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(LINKER:--as-needed,-z,relro,-z,now)
if(HOLDFAST_SANITIZE)
    set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
    add_compile_options(-O1 -fno-omit-frame-pointer ${SANITIZERS})
    add_link_options(${SANITIZERS})
else()
    add_compile_options(-O2 -D_FORTIFY_SOURCE=2)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
    json-c libmurmurhash libpcre2-8 libpq libuv libzstd zlib)
find_library(WSLAY wslay REQUIRED)

# Debian 12 ships llhttp as source only.
find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
add_library(llhttp OBJECT ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)

# The lexers and parsers. What the generators write is not held to the project's warnings.
find_program(LEMON lemon REQUIRED)
find_program(RE2C re2c REQUIRED)
foreach(language query filter)
    set(from ${PROJECT_SOURCE_DIR}/src/${language})
    set(to ${PROJECT_BINARY_DIR}/${language})
    file(MAKE_DIRECTORY ${to})
    add_custom_command(OUTPUT ${to}/grammar.c ${to}/grammar.h DEPENDS ${from}/grammar.y
        COMMAND ${LEMON} -q -d${to} ${from}/grammar.y
        COMMAND ${CMAKE_COMMAND} -E touch ${to}/grammar.h)
    add_custom_command(OUTPUT ${to}/lexer.c DEPENDS ${from}/lexer.re ${to}/grammar.h
        COMMAND ${RE2C} -W -Werror --no-generation-date -o ${to}/lexer.c ${from}/lexer.re)
    list(APPEND GENERATED_SOURCES ${to}/grammar.c ${to}/lexer.c)
endforeach()
set_source_files_properties(${GENERATED_SOURCES} PROPERTIES COMPILE_OPTIONS "-w;-DNDEBUG")

add_library(warnings INTERFACE)
target_compile_options(warnings INTERFACE
    -Wall -Wextra -Werror -Wconversion -Wvla -Wformat=2 -Wno-missing-field-initializers
    $<$<COMPILE_LANGUAGE:C>:-Wshadow -Wstrict-prototypes -Wmissing-prototypes>)

include(cmake/library.cmake)
include(cmake/console.cmake)
include(cmake/rocksdb.cmake)

# Everything but main(), so that the unit tests can link it.
file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM SOURCES ${LIBRARY_SOURCES} ${PROJECT_SOURCE_DIR}/src/cli/main.c)
add_library(core STATIC ${SOURCES} ${GENERATED_SOURCES} ${CONSOLE_FILES})
target_link_libraries(core PUBLIC library_parts PkgConfig::LIBRARIES rocksdb ${WSLAY})

add_executable(holdfast src/cli/main.c)
target_link_libraries(holdfast PRIVATE core)
if(NOT HOLDFAST_SANITIZE)
    # Faster than the C library's allocator when one thread frees what another allocated.
    pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
    target_link_libraries(holdfast PRIVATE PkgConfig::JEMALLOC)
endif()

include(cmake/duckdb.cmake)
add_subdirectory(examples/catalog)

add_executable(orders EXCLUDE_FROM_ALL examples/library/orders.c)
target_link_libraries(orders PRIVATE warnings holdfast_shared)

# The neutral client of `make bench`.
find_library(PROTON qpid-proton)
if(PROTON)
    add_executable(proton-load EXCLUDE_FROM_ALL scripts/peers/proton_load.c)
    target_link_libraries(proton-load PRIVATE core ${PROTON})
endif()

if(HOLDFAST_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(tests/library)
    add_subdirectory(tests/processor)
endif()
