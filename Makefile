# Every tool comes from environment.yml, through scripts/with-toolchain.
TOOLS := scripts/with-toolchain
CARGO := $(TOOLS) cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
PLUGINS := node-number image-locality topology gang
TEST_PLUGINS := $(notdir $(wildcard tests/plugins/*))
BENCH_PLUGINS := $(addprefix bench-,$(notdir $(wildcard benches/guests/*)))
FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/fuzz_targets/*)))
FUZZ_SECONDS := 30
WASM := --locked --profile plugin --target wasm32-unknown-unknown
WASM_DIR := $(TARGET)/wasm32-unknown-unknown/plugin

.PHONY: bench bench-plugins bench-cluster demo dist shim aot plugins package new-plugin test test-plugins test-install fuzz lint clean
.NOTPARALLEL:

demo: dist
	dist/bin/aot compile dist/plugins/node-number.wasm --cache-dir dist/cache
	dist/bin/scheduler-shim simulate --cache-dir dist/cache --plugin dist/plugins/node-number.wasm examples/cluster.yaml

dist: shim aot plugins

# Built apart: in one build, Cargo would unify Wasmer's features and link LLVM into the shim.
shim:
	$(CARGO) build --locked --release -p scheduler-shim
	install -D $(TARGET)/release/scheduler-shim dist/bin/scheduler-shim

aot:
	$(CARGO) build --locked --release -p berth-aot-cache --features compiler
	install -D $(TARGET)/release/aot dist/bin/aot

# Builds plugins into a folder: one by one, because Cargo leaves out LTO for a crate that is also an rlib.
define build-plugins
$(foreach name,$1,$(CARGO) rustc $(WASM) -p $(name) --crate-type cdylib &&) true
$(foreach name,$1,install -D -m 644 $(WASM_DIR)/$(subst -,_,$(name)).wasm $2/$(name).wasm &&) true
endef

plugins:
	@$(call build-plugins,$(PLUGINS),dist/plugins)

package: dist
	$(TOOLS) scripts/package

new-plugin:
	@scripts/new-plugin "$(NAME)" $(if $(DIR),"$(DIR)")

test-plugins:
	@$(call build-plugins,$(TEST_PLUGINS),dist/test-plugins)

test: package test-plugins bench-plugins
	scripts/fetch-registry dist/test-tools
	$(CARGO) test --locked --workspace --no-fail-fast

bench-plugins:
	@$(call build-plugins,$(BENCH_PLUGINS),dist/test-plugins)

# ARGS=--help lists its parts. The cold start looks for aot on the PATH.
bench: dist bench-plugins
	PATH="$(CURDIR)/dist/bin:$$PATH" $(CARGO) run --locked --release -p berth-benches -- $(ARGS)

bench-cluster: dist
	$(CARGO) run --locked --release -p bench-cluster -- --json $(TARGET)/bench-cluster.json $(ARGS)

# Apart from `test`, because it takes a cold build.
test-install: plugins
	$(TOOLS) scripts/test-install

# Without a sanitizer, cargo-fuzz runs on stable Rust.
fuzz:
	$(CARGO) install --locked --root $(TARGET)/tools cargo-fuzz@0.13.2
	$(foreach name,$(FUZZ_TARGETS),$(TOOLS) $(TARGET)/tools/bin/cargo-fuzz run -s none --target-dir $(TARGET) $(name) \
	  -- -max_total_time=$(FUZZ_SECONDS) -dict=fuzz/words.dict -verbosity=0 -print_final_stats=1 &&) true

lint:
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) check --locked --workspace
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked -p berth-aot-cache --features compiler --bins -- -D warnings
	$(CARGO) clippy --locked --target wasm32-unknown-unknown -p berth-sdk $(addprefix -p ,$(PLUGINS) $(BENCH_PLUGINS)) -- -D warnings
	$(CARGO) clippy --locked --manifest-path fuzz/Cargo.toml --target-dir $(TARGET) -- -D warnings
	$(TOOLS) shellcheck .ci/run scripts/*

clean:
	rm -rf dist $(TARGET)
