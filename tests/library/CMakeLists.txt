# The program through which tests/integration/library calls the library.
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET GLOBAL json-c)
add_library(test_members STATIC members.c)
target_include_directories(test_members PUBLIC .)
target_link_libraries(test_members PUBLIC warnings holdfast_shared PkgConfig::JSON_C)

add_executable(puppet puppet.c documents.c messaging.c)
target_link_libraries(puppet PRIVATE test_members)
