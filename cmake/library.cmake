# libholdfast, shared and static. The server links the same objects.
include(GNUInstallDirs)

set(LIBRARY_PACKAGES expat libutf8proc libxxhash openssl)
pkg_check_modules(LIBRARY_NEEDS REQUIRED IMPORTED_TARGET ${LIBRARY_PACKAGES})

set(LIBRARY_SOURCES ${PROJECT_SOURCE_DIR}/src/json/parse.cpp)
foreach(part amqp/* base/* client/* http/message http/shared_key json/* library/* message/* tls/* xml/*)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS src/${part}.c)
    list(APPEND LIBRARY_SOURCES ${found})
endforeach()

add_library(library_objects OBJECT ${LIBRARY_SOURCES})
target_include_directories(library_objects PUBLIC src include)
target_compile_options(library_objects PRIVATE -ffunction-sections -fdata-sections
    -fno-semantic-interposition $<$<COMPILE_LANGUAGE:CXX>:-fno-gnu-unique>)
set(LIBRARY_LINKS PkgConfig::LIBRARY_NEEDS simdjson::simdjson Threads::Threads m)
target_link_libraries(library_objects PUBLIC warnings llhttp ${LIBRARY_LINKS})
set(LIBRARY_OBJECTS $<TARGET_OBJECTS:library_objects> $<TARGET_OBJECTS:llhttp>)

add_library(library_parts STATIC ${LIBRARY_OBJECTS})
target_link_libraries(library_parts PUBLIC library_objects)

# Both forms are made from one object in which only the public names are global, so that the rest
# cannot clash with a program's own.
set(SEALED_OBJECT ${PROJECT_BINARY_DIR}/libholdfast.o)
add_custom_command(OUTPUT ${SEALED_OBJECT} DEPENDS library_objects llhttp ${LIBRARY_OBJECTS}
    COMMAND ${CMAKE_LINKER} --relocatable --force-group-allocation -o ${SEALED_OBJECT} ${LIBRARY_OBJECTS}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hf_* ${SEALED_OBJECT}
    COMMAND_EXPAND_LISTS VERBATIM)

add_library(holdfast_static STATIC ${SEALED_OBJECT})
target_link_libraries(holdfast_static INTERFACE ${LIBRARY_LINKS})
add_library(holdfast_shared SHARED ${SEALED_OBJECT})
target_link_libraries(holdfast_shared PRIVATE ${LIBRARY_LINKS})
target_link_options(holdfast_shared PRIVATE LINKER:--gc-sections,-z,nodelete)
add_dependencies(holdfast_shared holdfast_static) # Or both would seal the object at once.
foreach(form holdfast_static holdfast_shared)
    target_include_directories(${form} INTERFACE include)
    set_target_properties(${form} PROPERTIES OUTPUT_NAME holdfast LINKER_LANGUAGE CXX
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endforeach()

# Its prefix follows from where it lies, so `cmake --install --prefix` needs no new build.
file(RELATIVE_PATH PC_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
list(JOIN LIBRARY_PACKAGES " " PC_REQUIRES)
configure_file(cmake/holdfast.pc.in holdfast.pc @ONLY)
install(TARGETS holdfast_static holdfast_shared COMPONENT library)
install(FILES include/holdfast.h TYPE INCLUDE COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/holdfast.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT library)
