# Each *_test.c is one executable. Those that use PostgreSQL need a superuser's URL in
# HOLDFAST_TEST_POSTGRES. HOLDFAST_TEST_SEED gives the random tests another seed.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB SUPPORT_SOURCES CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${SUPPORT_SOURCES})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC core PkgConfig::CMOCKA)

file(GLOB TEST_SOURCES CONFIGURE_DEPENDS *_test.c)
foreach(source ${TEST_SOURCES})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

# Its runtime.c takes the place of the files in core that start threads and draw random numbers.
file(GLOB SIMULATION_SOURCES CONFIGURE_DEPENDS simulation/*.c)
add_executable(simulation_test ${SIMULATION_SOURCES})
target_link_libraries(simulation_test PRIVATE test_support)
add_test(NAME simulation_test COMMAND simulation_test)
set_tests_properties(simulation_test PROPERTIES TIMEOUT 300)

# The longest start first.
set_tests_properties(shard_move_test stores_test store_test search_model_test simulation_test
    PROPERTIES COST 1)
