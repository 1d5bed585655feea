# A front for CMake. All but `all` and `clean` first install whatever they lack.

CONFIGURE = cmake -S . -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
CTEST = ctest --output-on-failure --no-tests=error --parallel 4 --test-dir
WITH_POSTGRES = node scripts/with-postgres.js

# The integration tests to run. They mostly wait, so more files run at once than there are cores.
TESTS = $(sort $(shell find tests/integration -name '*.test.js'))
NODE_TEST = node --test --test-reporter=spec --test-concurrency=3

.PHONY: all run cluster test test-unit test-integration test-integration-sanitized drill lint clean
.PHONY: test-all catalog demo bench bench-catalog test-drill test-build sanitized-build test-dependencies
.NOTPARALLEL:

all:
	$(CONFIGURE) -B build || { echo "To get what is missing: scripts/install-dependencies build"; false; }
	cmake --build build --target holdfast holdfast_shared holdfast_static

run:
	@scripts/install-dependencies build
	@$(MAKE) --no-print-directory all
	exec build/holdfast serve --data data

cluster:
	@scripts/install-dependencies build cluster
	@$(MAKE) --no-print-directory all
	exec node deploy/loopback.js

catalog:
	@scripts/install-dependencies build catalog
	$(CONFIGURE) -B build
	cmake --build build --target holdfast catalog-api catalog-worker

demo: catalog
	@exec node examples/catalog/demo/main.js

bench:
	@scripts/install-dependencies build bench
	@$(MAKE) --no-print-directory all
	cmake --build build --target proton-load
	@exec node scripts/peers/main.js $(BENCH)

bench-catalog: catalog
	@exec node scripts/bench-catalog.js

test: test-unit test-integration test-drill

test-all: export HOLDFAST_TEST_ALL = 1
test-all: test
	$(WITH_POSTGRES) $(CTEST) build

# Without sanitizers the simulation gets through ten times as many histories. It needs one core.
test-unit: test-build sanitized-build
	$(CTEST) build --tests-regex simulation & simulation=$$!; \
	$(WITH_POSTGRES) $(CTEST) build/sanitized && wait $$simulation

test-integration: test-build
	$(WITH_POSTGRES) $(NODE_TEST) $(TESTS)

test-integration-sanitized: sanitized-build
	HOLDFAST_BINARY=build/sanitized/holdfast $(WITH_POSTGRES) $(NODE_TEST) $(TESTS)

test-drill: test-dependencies all
	node tests/drill/main.js --short

drill: test-dependencies all
	node tests/drill/main.js

lint:
	@scripts/install-dependencies build test lint
	$(CONFIGURE) -B build -DHOLDFAST_TESTS=ON
	cmake --build build
	scripts/lint

clean:
	rm -rf build

test-dependencies:
	@scripts/install-dependencies build test

test-build: test-dependencies
	$(CONFIGURE) -B build -DHOLDFAST_TESTS=ON
	cmake --build build

sanitized-build: test-dependencies
	$(CONFIGURE) -B build/sanitized -DHOLDFAST_TESTS=ON -DHOLDFAST_SANITIZE=ON
	cmake --build build/sanitized
