# Every tool comes from environment.yml, through scripts/with-toolchain.
TOOLS := scripts/with-toolchain
CARGO := $(TOOLS) cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
PLUGINS := node-number image-locality topology gang
TEST_PLUGINS := $(notdir $(wildcard tests/plugins/*))
BENCH_PLUGINS := $(addprefix bench-,$(notdir $(wildcard benches/guests/*)))
WASM := --locked --profile plugin --target wasm32-unknown-unknown
WASM_DIR := $(TARGET)/wasm32-unknown-unknown/plugin

.PHONY: bench bench-plugins bench-cluster demo dist shim aot plugins package new-plugin test test-plugins test-install lint clean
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

plugins:
	$(CARGO) build $(WASM) $(addprefix -p ,$(PLUGINS))
	$(foreach name,$(PLUGINS),install -D -m 644 $(WASM_DIR)/$(subst -,_,$(name)).wasm dist/plugins/$(name).wasm &&) true

package: dist
	$(TOOLS) scripts/package

new-plugin:
	@scripts/new-plugin "$(NAME)" $(if $(DIR),"$(DIR)")

test-plugins:
	$(CARGO) build $(WASM) $(addprefix -p ,$(TEST_PLUGINS))
	install -D -m 644 -t dist/test-plugins $(TEST_PLUGINS:%=$(WASM_DIR)/%.wasm)

test: package test-plugins bench-plugins
	$(CARGO) test --locked --workspace --no-fail-fast

# One by one, because Cargo leaves out LTO for a crate that is also built as an rlib.
bench-plugins:
	$(foreach name,$(BENCH_PLUGINS),$(CARGO) rustc $(WASM) -p $(name) --crate-type cdylib &&) true
	$(foreach name,$(BENCH_PLUGINS),install -D -m 644 $(WASM_DIR)/$(subst -,_,$(name)).wasm dist/test-plugins/$(name).wasm &&) true

# ARGS=--help lists its parts. The cold start looks for aot on the PATH.
bench: dist bench-plugins
	PATH="$(CURDIR)/dist/bin:$$PATH" $(CARGO) run --locked --release -p berth-benches -- $(ARGS)

bench-cluster: dist
	$(CARGO) run --locked --release -p bench-cluster -- --json $(TARGET)/bench-cluster.json $(ARGS)

# Apart from `test`, because it takes a cold build.
test-install: plugins
	$(TOOLS) scripts/test-install

lint:
	$(CARGO) fmt --all --check
	$(CARGO) check --locked --workspace
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked -p berth-aot-cache --features compiler --bins -- -D warnings
	$(CARGO) clippy --locked --target wasm32-unknown-unknown -p berth-sdk $(addprefix -p ,$(PLUGINS) $(BENCH_PLUGINS)) -- -D warnings
	$(TOOLS) shellcheck .ci/run scripts/*

clean:
	rm -rf dist $(TARGET)
