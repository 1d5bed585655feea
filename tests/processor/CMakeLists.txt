# The programs that tests/integration/processor drives. They see only the public header.
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)

add_library(processor_support STATIC program.c)
target_link_libraries(processor_support PUBLIC
    warnings holdfast_shared PkgConfig::JSON_C Threads::Threads)

add_executable(scripted_worker scripted_worker.c script.c)
add_executable(naive_worker naive_worker.c)
add_executable(pair_sender pair_sender.c)
foreach(program scripted_worker naive_worker pair_sender)
    target_link_libraries(${program} PRIVATE processor_support)
endforeach()
