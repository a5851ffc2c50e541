# `$(WITH)SET,... COMMAND` installs those sets of scripts/toolchain/ if need be, and runs the command.
# Cargo sets its own number of jobs.
WITH := MAKEFLAGS= scripts/with-toolchain --only=
CARGO := $(WITH)rust cargo
LLVM_CARGO := $(WITH)llvm cargo
GO := $(WITH)go go
WITH_TEST_TOOLS := $(WITH)llvm,go,scripts,kubernetes,browser
TARGET := $(or $(CARGO_TARGET_DIR),target)
PLUGINS := node-number image-locality topology gang gpu-packing quota load-aware rules
TEST_PLUGINS := $(notdir $(wildcard tests/plugins/*))
BENCH_PLUGINS := $(addprefix bench-,$(notdir $(wildcard benches/guests/*)))
GO_MODULES := sdk-go tests/go-plugins benches/go-guests
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/fuzz_targets/*)))
FUZZ_SECONDS := 30

# Programs, tests, benchmarks and Clippy all take these, so that each dependency is compiled once.
WORKSPACE := --locked --release --workspace --features berth-aot-cache/compiler
TEST_WRAPPER := RUSTC_WORKSPACE_WRAPPER="$(CURDIR)/scripts/rustc-for-tests"
# Many tests wait for a control plane, a lease or a backoff, so there are more threads than cores.
RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))

# Cargo does not notice a change of wrapper, so plugins have a target directory that is never built without it.
WASM_CARGO := RUSTC_WRAPPER="$(CURDIR)/sdk/template/.cargo/reproducible-rustc" $(CARGO)
WASM := --locked --profile plugin --target wasm32-unknown-unknown --target-dir $(TARGET)/plugins
WASM_DIR := $(TARGET)/plugins/wasm32-unknown-unknown/plugin

.PHONY: demo dist toolchain programs shim aot plugins tarball package new-plugin test-plugins bench-plugins \
  test-programs test-tools build-tests run-tests test-go test run-cluster-tests test-cluster \
  lint bench bench-cluster test-install fuzz clean

demo: dist
	dist/bin/aot compile dist/plugins/node-number.wasm --cache-dir dist/cache
	dist/bin/scheduler-shim simulate --cache-dir dist/cache --plugin dist/plugins/node-number.wasm examples/cluster.yaml

# Programs and plugins are built at once, so that each build uses the cores that the other leaves idle.
dist:
	@$(MAKE) --no-print-directory --jobs 2 programs plugins

# Installs every tool ahead of time. No other target needs this.
toolchain:
	@scripts/with-toolchain true

programs:
	$(LLVM_CARGO) build $(WORKSPACE) --bin scheduler-shim --bin aot
	install -D -t dist/bin $(TARGET)/release/scheduler-shim $(TARGET)/release/aot
	ln -sf scheduler-shim dist/bin/kubectl-berth

# The one build that needs no LLVM.
shim:
	$(CARGO) build --locked --release -p scheduler-shim
	install -D $(TARGET)/release/scheduler-shim dist/bin/scheduler-shim

aot:
	$(LLVM_CARGO) build $(WORKSPACE) --bin aot
	install -D $(TARGET)/release/aot dist/bin/aot

# Builds plugins into a folder: one by one, because Cargo leaves out LTO for a crate that is also an rlib.
define build-plugins
$(foreach name,$1,$(WASM_CARGO) rustc $(WASM) -p $(name) --crate-type cdylib &&) true
$(foreach name,$1,install -D -m 644 $(WASM_DIR)/$(subst -,_,$(name)).wasm $2/$(name).wasm &&) true
endef

# Builds one package of a Go module into dist/test-plugins, in the two steps of sdk-go/_template/Makefile.
define build-go-plugin
mkdir -p $(TARGET)/go dist/test-plugins
GOOS=wasip1 GOARCH=wasm $(GO) -C $1 build -buildmode=c-shared -trimpath -buildvcs=false -ldflags='-s -w' \
  -o "$(abspath $(TARGET))/go/$2.wasm"
$(GO) -C $1 run . "$(abspath $(TARGET))/go/$2.wasm" "$(CURDIR)/dist/test-plugins/$2.wasm"
endef

plugins:
	@$(call build-plugins,$(PLUGINS),dist/plugins)

test-plugins:
	@$(call build-plugins,$(TEST_PLUGINS),dist/test-plugins)
	@$(call build-go-plugin,tests/go-plugins/conformance,conformance-go)

bench-plugins:
	@$(call build-plugins,$(BENCH_PLUGINS),dist/test-plugins)
	@$(call build-go-plugin,benches/go-guests/label-filter,bench-label-filter-go)

tarball: programs plugins
	$(WITH)llvm,scripts scripts/package

package:
	@$(MAKE) --no-print-directory --jobs 2 tarball

new-plugin:
	@scripts/new-plugin $(if $(SDK),"--sdk=$(SDK)") "$(NAME)" $(if $(DIR),"$(DIR)")

# After `programs`, because building the tests leaves unoptimised programs in $(TARGET)/release.
test-programs: programs
	$(TEST_WRAPPER) $(LLVM_CARGO) test $(WORKSPACE) --no-run

test-tools:
	@$(WITH_TEST_TOOLS) true
	scripts/fetch-test-tool dist/test-tools docker-registry docker-registry
	scripts/fetch-test-tool dist/test-tools promtool prometheus promtool

# Plugins and the tarball take one core each, so they are made beside the longer builds.
# .ci/run starts the lints when dist/tests-built appears.
build-tests:
	@$(MAKE) --no-print-directory --jobs 3 tarball test-programs test-plugins bench-plugins test-tools
	install -D -m 644 -t dist/test-cache dist/berth/share/compiled/*
	@touch dist/tests-built

run-tests:
	RUST_TEST_THREADS=$(RUST_TEST_THREADS) $(TEST_WRAPPER) $(WITH_TEST_TOOLS) \
	  cargo test $(WORKSPACE) --no-fail-fast $(ARGS)

test-go:
	$(GO) -C sdk-go test ./...

test: build-tests
	@$(MAKE) --no-print-directory --keep-going test-go run-tests

# Cargo builds the tests, and hands them to scripts/with-cluster. BERTH_RUNS=N repeats each race N times.
run-cluster-tests:
	$(TEST_WRAPPER) $(WITH)llvm,kubernetes cargo test $(WORKSPACE) --test cluster \
	  --config 'target."cfg(all())".runner = ["scripts/with-cluster"]' $(ARGS)

# Not a part of `test`, because it needs user namespaces and Debian's packages.
test-cluster: package
	@$(MAKE) --no-print-directory run-cluster-tests

# `cargo check` leaves out aot's feature, as `make shim` and `cargo install` do.
# Nothing is linked, so libFuzzer's C++ need not be compiled.
lint:
	$(WITH)lint shellcheck .ci/run $(filter-out scripts/toolchain,$(wildcard scripts/*)) sdk/template/.cargo/reproducible-rustc
	unformatted=$$($(WITH)go gofmt -l $(GO_MODULES)) && ! echo "$$unformatted" | grep .
	$(foreach module,$(GO_MODULES),$(GO) -C $(module) vet ./... &&) true
	GOOS=wasip1 GOARCH=wasm $(GO) -C sdk-go vet .
	$(WITH)lint biome ci --error-on-warnings
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path tests/fuzz/Cargo.toml --check
	$(WASM_CARGO) clippy $(WASM) -p berth-sdk $(addprefix -p ,$(PLUGINS) $(BENCH_PLUGINS)) -- -D warnings
	$(LLVM_CARGO) clippy $(WORKSPACE) --all-targets -- -D warnings
	$(LLVM_CARGO) clippy $(WORKSPACE) --test cluster -- -D warnings
	$(CARGO) check --locked --release --workspace --bin scheduler-shim
	CUSTOM_LIBFUZZER_PATH=/dev/null \
	  $(CARGO) clippy --locked --release --manifest-path tests/fuzz/Cargo.toml --target-dir $(TARGET) -- -D warnings

# ARGS=--help lists its parts. The cold start looks for aot on the PATH.
bench: dist bench-plugins
	$(LLVM_CARGO) build $(WORKSPACE) --bin berth-bench
	PATH="$(CURDIR)/dist/bin:$$PATH" $(WITH)rust,browser $(TARGET)/release/berth-bench $(ARGS)

bench-cluster: dist bench-plugins
	$(LLVM_CARGO) build $(WORKSPACE) --bin bench-cluster
	BERTH_CONTROL_PLANE=stock $(WITH)scripts,kubernetes $(TARGET)/release/bench-cluster \
	  --json $(TARGET)/bench-cluster.json $(ARGS)

# Not a part of `test`, because installing takes a cold build.
test-install: plugins
	$(WITH)rust scripts/test-install

# Without a sanitizer, cargo-fuzz runs on stable Rust.
fuzz:
	$(CARGO) install --locked --root $(TARGET)/tools cargo-fuzz@0.13.2
	$(foreach name,$(FUZZ_TARGETS),$(WITH)rust $(TARGET)/tools/bin/cargo-fuzz run --fuzz-dir tests/fuzz -s none --target-dir $(TARGET) $(name) \
	  -- -max_total_time=$(FUZZ_SECONDS) -dict=tests/fuzz/words.dict -verbosity=0 -print_final_stats=1 &&) true

clean:
	rm -rf dist $(TARGET)
