# `holdfast report` loads DuckDB from beside the program. Nothing is built against it, so the link
# may dangle until scripts/install-dependencies has fetched the package.
string(REPLACE x86_64 x64 NPM_PROCESSOR ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 NPM_PROCESSOR ${NPM_PROCESSOR})
file(CREATE_LINK
    ${PROJECT_SOURCE_DIR}/duckdb/node_modules/@duckdb/node-bindings-linux-${NPM_PROCESSOR}/libduckdb.so
    ${PROJECT_BINARY_DIR}/libduckdb.so SYMBOLIC)
