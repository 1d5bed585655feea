# Bundles the console, and gives CONSOLE_FILES: a C file that holds the result.
find_program(NODE node)
if(NOT NODE)
    message(FATAL_ERROR "The console is built with Node.js. Run: scripts/install-dependencies build")
endif()

set(CONSOLE ${PROJECT_SOURCE_DIR}/console)
set(CONSOLE_FILES ${PROJECT_BINARY_DIR}/console_files.c)
file(GLOB_RECURSE CONSOLE_SOURCES CONFIGURE_DEPENDS ${CONSOLE}/src/*)
add_custom_command(OUTPUT ${CONSOLE_FILES} COMMENT "Bundling the console"
    DEPENDS ${CONSOLE_SOURCES} ${CONSOLE}/build.js ${CONSOLE}/package-lock.json ${CONSOLE}/tsconfig.json
    COMMAND ${NODE} ${PROJECT_SOURCE_DIR}/scripts/install-node-packages.js
    COMMAND ${NODE} build.js ${CONSOLE_FILES}
    WORKING_DIRECTORY ${CONSOLE} VERBATIM)
