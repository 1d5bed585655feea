# The program through which tests/integration/library calls the library.
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
add_executable(puppet puppet.c documents.c messaging.c)
target_link_libraries(puppet PRIVATE warnings holdfast_shared PkgConfig::JSON_C)
