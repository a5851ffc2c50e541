# Every tool comes from environment.yml, through scripts/with-toolchain. Cargo sets its own number of jobs.
TOOLS := MAKEFLAGS= scripts/with-toolchain
CARGO := $(TOOLS) cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
PLUGINS := node-number image-locality topology gang gpu-packing quota load-aware rules
TEST_PLUGINS := $(notdir $(wildcard tests/plugins/*))
BENCH_PLUGINS := $(addprefix bench-,$(notdir $(wildcard benches/guests/*)))
GO_MODULES := sdk-go tests/go-plugins benches/go-guests
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/fuzz_targets/*)))
FUZZ_SECONDS := 30

# Programs, tests, benchmarks and Clippy all take these, so that each dependency is compiled once.
WORKSPACE := --locked --release --workspace --features berth-aot-cache/compiler
TEST := RUSTC_WORKSPACE_WRAPPER="$(CURDIR)/scripts/rustc-for-tests" $(CARGO) test $(WORKSPACE)
# Many tests wait for a control plane, a lease or a backoff, so there are more threads than cores.
RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))

# Cargo does not notice a change of wrapper, so plugins have a target directory that is never built without it.
WASM_CARGO := RUSTC_WRAPPER="$(CURDIR)/sdk/template/.cargo/reproducible-rustc" $(CARGO)
WASM := --locked --profile plugin --target wasm32-unknown-unknown --target-dir $(TARGET)/plugins
WASM_DIR := $(TARGET)/plugins/wasm32-unknown-unknown/plugin

.PHONY: demo dist toolchain programs shim aot plugins tarball package new-plugin test-plugins bench-plugins \
  test-programs test-tools build-tests run-tests test-go test lint bench bench-cluster test-install fuzz clean

demo: dist
	dist/bin/aot compile dist/plugins/node-number.wasm --cache-dir dist/cache
	dist/bin/scheduler-shim simulate --cache-dir dist/cache --plugin dist/plugins/node-number.wasm examples/cluster.yaml

# Both at once, so that each uses the cores that the other leaves idle.
dist: toolchain
	@$(MAKE) --no-print-directory --jobs 2 programs plugins

toolchain:
	@$(TOOLS) true

programs: toolchain
	$(CARGO) build $(WORKSPACE) --bin scheduler-shim --bin aot
	install -D -t dist/bin $(TARGET)/release/scheduler-shim $(TARGET)/release/aot

# The one build that needs no LLVM.
shim: toolchain
	$(CARGO) build --locked --release -p scheduler-shim
	install -D $(TARGET)/release/scheduler-shim dist/bin/scheduler-shim

aot: toolchain
	$(CARGO) build $(WORKSPACE) --bin aot
	install -D $(TARGET)/release/aot dist/bin/aot

# Builds plugins into a folder: one by one, because Cargo leaves out LTO for a crate that is also an rlib.
define build-plugins
$(foreach name,$1,$(WASM_CARGO) rustc $(WASM) -p $(name) --crate-type cdylib &&) true
$(foreach name,$1,install -D -m 644 $(WASM_DIR)/$(subst -,_,$(name)).wasm $2/$(name).wasm &&) true
endef

# Builds one package of a Go module into dist/test-plugins, in the two steps of sdk-go/_template/Makefile.
define build-go-plugin
mkdir -p $(TARGET)/go dist/test-plugins
GOOS=wasip1 GOARCH=wasm $(TOOLS) go -C $1 build -buildmode=c-shared -trimpath -buildvcs=false -ldflags='-s -w' \
  -o "$(abspath $(TARGET))/go/$2.wasm"
$(TOOLS) go -C $1 run . "$(abspath $(TARGET))/go/$2.wasm" "$(CURDIR)/dist/test-plugins/$2.wasm"
endef

plugins: toolchain
	@$(call build-plugins,$(PLUGINS),dist/plugins)

test-plugins: toolchain
	@$(call build-plugins,$(TEST_PLUGINS),dist/test-plugins)
	@$(call build-go-plugin,tests/go-plugins/conformance,conformance-go)

bench-plugins: toolchain
	@$(call build-plugins,$(BENCH_PLUGINS),dist/test-plugins)
	@$(call build-go-plugin,benches/go-guests/label-filter,bench-label-filter-go)

tarball: programs plugins
	$(TOOLS) scripts/package

package: toolchain
	@$(MAKE) --no-print-directory --jobs 2 tarball

new-plugin:
	@scripts/new-plugin $(if $(SDK),"--sdk=$(SDK)") "$(NAME)" $(if $(DIR),"$(DIR)")

# After `programs`, because it leaves unoptimised ones in $(TARGET)/release.
test-programs: programs
	$(TEST) --no-run

test-tools:
	scripts/fetch-registry dist/test-tools

# Plugins and the tarball take one core each, so they are made beside the longer builds.
build-tests: toolchain
	@$(MAKE) --no-print-directory --jobs 3 tarball test-programs test-plugins bench-plugins test-tools

run-tests:
	RUST_TEST_THREADS=$(RUST_TEST_THREADS) $(TEST) --no-fail-fast $(ARGS)

test-go: toolchain
	$(TOOLS) go -C sdk-go test ./...

test: build-tests test-go
	@$(MAKE) --no-print-directory run-tests

# `cargo check` leaves out aot's feature, as `make shim` and `cargo install` do.
# Nothing is linked, so libFuzzer's C++ need not be compiled.
lint: toolchain
	$(TOOLS) shellcheck .ci/run scripts/* sdk/template/.cargo/reproducible-rustc
	unformatted=$$($(TOOLS) gofmt -l $(GO_MODULES)) && ! echo "$$unformatted" | grep .
	$(foreach module,$(GO_MODULES),$(TOOLS) go -C $(module) vet ./... &&) true
	GOOS=wasip1 GOARCH=wasm $(TOOLS) go -C sdk-go vet .
	$(TOOLS) biome ci --error-on-warnings
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path tests/fuzz/Cargo.toml --check
	$(WASM_CARGO) clippy $(WASM) -p berth-sdk $(addprefix -p ,$(PLUGINS) $(BENCH_PLUGINS)) -- -D warnings
	$(CARGO) clippy $(WORKSPACE) --all-targets -- -D warnings
	$(CARGO) check --locked --release --workspace --bin scheduler-shim
	CUSTOM_LIBFUZZER_PATH=/dev/null \
	  $(CARGO) clippy --locked --release --manifest-path tests/fuzz/Cargo.toml --target-dir $(TARGET) -- -D warnings

# ARGS=--help lists its parts. The cold start looks for aot on the PATH.
bench: dist bench-plugins
	$(CARGO) build $(WORKSPACE) --bin berth-bench
	PATH="$(CURDIR)/dist/bin:$$PATH" $(TOOLS) $(TARGET)/release/berth-bench $(ARGS)

bench-cluster: dist
	$(CARGO) build $(WORKSPACE) --bin bench-cluster
	BERTH_CONTROL_PLANE=stock $(TOOLS) $(TARGET)/release/bench-cluster --json $(TARGET)/bench-cluster.json $(ARGS)

# Apart from `test`, because it takes a cold build.
test-install: plugins
	$(TOOLS) scripts/test-install

# Without a sanitizer, cargo-fuzz runs on stable Rust.
fuzz:
	$(CARGO) install --locked --root $(TARGET)/tools cargo-fuzz@0.13.2
	$(foreach name,$(FUZZ_TARGETS),$(TOOLS) $(TARGET)/tools/bin/cargo-fuzz run --fuzz-dir tests/fuzz -s none --target-dir $(TARGET) $(name) \
	  -- -max_total_time=$(FUZZ_SECONDS) -dict=tests/fuzz/words.dict -verbosity=0 -print_final_stats=1 &&) true

clean:
	rm -rf dist $(TARGET)
