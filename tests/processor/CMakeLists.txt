# The programs that tests/integration/processor drives. They see only the public header.
add_library(test_program STATIC program.c)
target_link_libraries(test_program PUBLIC test_members Threads::Threads)

add_executable(scripted_worker scripted_worker.c script.c)
target_link_libraries(scripted_worker PRIVATE test_program)

add_executable(naive_worker naive_worker.c)
target_link_libraries(naive_worker PRIVATE test_program)
