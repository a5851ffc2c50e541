//! Modules that never return, in the shapes that could keep a deadline from being noticed.
//!
//! Each is a stack of layers. A layer is a function that calls the one below in some way, and has
//! work of its own. Small code does much work this way, which keeps it cheap to compile.

use berth_module::Abi;
use fastrand::Rng;

/// What the modules' memory starts with.
pub const HEAP: usize = 64 << 20;
/// The depth of all layers' recursion together. It is within both tiers' stacks, with 100 bytes for a compiled frame.
const MAX_DEPTH: u32 = 10_000;
const SEGMENT_BYTES: usize = 4096;

const DECLARATION: &str = r#"(@custom "berth" "abi 1\nhook Filter\n")"#;
const IMPORTS: &str = r#"
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "k8s.io/scheduler" "currentPod" (func $pod (param i32 i32) (result i32)))
    (import "k8s.io/scheduler" "result.node_names" (func $names (param i32 i32)))"#;

struct Generator {
    rng: Rng,
    abi: Abi,
    table_size: usize,
    /// How many values the type `$wide` takes and gives.
    width: usize,
    depth_left: u32,
}

/// A plugin whose PreFilter, like its other hooks, never returns.
pub fn module(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let abi = if rng.u8(..5) == 0 { Abi::Protobuf } else { Abi::Berth };
    let table_size = rng.choice([8, 1000, 1 << 20]).unwrap();
    let width = rng.choice([1, 1, 4, 64]).unwrap();
    let mut generator = Generator { rng, abi, table_size, width, depth_left: MAX_DEPTH };
    wat::parse_str(generator.module()).unwrap()
}

impl Generator {
    fn module(&mut self) -> String {
        let top = self.rng.usize(1..=3);
        let mut functions = format!("(func $layer0 {} {})", Self::LOCALS, self.work());
        for layer in 1..=top {
            functions += &self.layer(layer);
        }
        let forever = format!("(loop (call $layer{top} (i32.const 0)) (br 0))");
        let (start, export) = match self.abi {
            Abi::Berth => {
                let unless_configure = format!("(if (i32.load (local.get 0)) (then {forever}))");
                (DECLARATION, format!(r#"(func (export "berth_call") (param i32) {unless_configure})"#))
            }
            Abi::Protobuf => (IMPORTS, format!(r#"(func (export "prefilter") (result i32) {forever} unreachable)"#)),
        };
        let layers = String::from_iter((0..=top).map(|layer| format!("$layer{layer} ")));
        let wide = "i64 ".repeat(self.width);
        format!(
            r#"(module {start} (memory {pages}) (table {table_size} funcref)
                (type $layer (func (param i32))) (type $wide (func (param {wide}) (result {wide})))
                (elem (i32.const 0) {layers}) (elem $functions func {layers}) (data $segment "{segment}")
                (global $integer (mut i64) (i64.const -1)) (global $float (mut f64) (f64.const 3))
                (global $address (mut i32) (i32.const 0)) (global $true (mut i32) (i32.const 1))
                {functions} {export})"#,
            pages = HEAP >> 16,
            table_size = self.table_size,
            segment = "x".repeat(SEGMENT_BYTES),
        )
    }

    /// `$level` is 0 in a call from the layer above.
    const LOCALS: &str = "(param $level i32) (local $i i32)";

    fn layer(&mut self, layer: usize) -> String {
        let below = self.call(layer - 1, "(i32.const 0)");
        let deeper = self.call(layer, "(i32.add (local.get $level) (i32.const 1))");
        let until = |depth: u32, again: &str| {
            format!("(if (i32.lt_u (local.get $level) (i32.const {depth})) (then {again}) (else {below}))")
        };
        let calls = match self.rng.u8(..5) {
            0 | 1 => {
                let depth = self.rng.u32(self.depth_left / 2..=self.depth_left);
                self.depth_left -= depth;
                until(depth, &deeper)
            }
            2 => until(self.rng.u32(1..30), &deeper.repeat(2)),
            3 => below.repeat(self.size(1000)),
            _ => {
                let again = "(local.tee $i (i32.add (local.get $i) (i32.const 1)))";
                format!("(loop {below} (br_if 0 (i32.lt_u {again} (i32.const {}))))", self.size(100_000))
            }
        };
        let before = if self.rng.u8(..4) == 0 { self.work() } else { String::new() };
        format!("(func $layer{layer} {} {before} {calls} {} {})", Self::LOCALS, self.work(), self.exit())
    }

    fn call(&mut self, layer: usize, level: &str) -> String {
        if self.rng.u8(..3) == 0 {
            format!("(call_indirect (type $layer) {level} (i32.const {layer}))")
        } else {
            format!("(call $layer{layer} {level})")
        }
    }

    fn exit(&mut self) -> &'static str {
        let exits =
            ["", "return", "(br 0)", "(br_if 0 (global.get $true)) unreachable", "(br_table 0 0 (global.get $true))"];
        self.rng.choice(exits).unwrap()
    }

    /// A size that is near `most` as often as it is near its square root.
    fn size(&mut self, most: usize) -> usize {
        let most = if self.rng.bool() { most } else { most.isqrt() };
        self.rng.usize(most.div_ceil(4)..=most)
    }

    /// Code with no loop and no call to a layer, which may lie on a path that skips a loop.
    fn work(&mut self) -> String {
        let work = self.straight_line();
        match self.rng.u8(..6) {
            0 => format!("(if (global.get $true) (then {work}) (else (loop)))"),
            1 => format!("(block (br_if 0 (global.get $true)) (loop)) {work}"),
            2 => format!("(block (block (br_table 0 1 (global.get $true))) (loop)) {work}"),
            _ => work,
        }
    }

    fn straight_line(&mut self) -> String {
        match self.rng.u8(..12) {
            0..=2 => self.on_global("$float", "f64.sqrt f64.const 0.3 f64.div ", 400),
            3 => self.on_global("$integer", "i64.const 77 i64.mul i64.const 5 i64.rotl ", 500),
            4 => {
                let step = "f64x2.splat f64x2.sqrt f64x2.extract_lane 1 f64.const 0.3 f64.div ";
                self.on_global("$float", step, 150)
            }
            5 => self.stores_to_new_pages(),
            6 | 7 => self.bulk_memory().repeat(self.size(20)),
            8 => self.bulk_table().repeat(self.size(20)),
            9 => self.wide_branches(),
            _ if self.abi == Abi::Protobuf => self.host_call().repeat(self.size(100)),
            _ => "(drop (memory.grow (memory.size)))".repeat(self.size(100)),
        }
    }

    /// Each step needs the result of the last, so none can be dropped or overlapped.
    fn on_global(&mut self, global: &str, step: &str, most: usize) -> String {
        format!("global.get {global} {} global.set {global} ", step.repeat(self.size(most)))
    }

    fn stores_to_new_pages(&mut self) -> String {
        let pages = self.size(200);
        let store = |page| format!("(i32.store offset={} (global.get $address) (i32.const 1))", page * 4096);
        let next = format!("(i32.add (global.get $address) (i32.const {}))", pages * 4096);
        let wrapped = format!("(i32.rem_u {next} (i32.const {}))", HEAP - (1 << 20));
        format!("{} (global.set $address {wrapped})", String::from_iter((0..pages).map(store)))
    }

    fn bulk_memory(&mut self) -> String {
        let operation = self.rng.choice(["memory.fill", "memory.copy", "memory.init $segment"]).unwrap();
        let source_bytes = if operation.ends_with("$segment") { SEGMENT_BYTES } else { HEAP };
        let len = self.size(source_bytes);
        let target = self.rng.usize(..=HEAP - len);
        let source = self.rng.usize(..=source_bytes - len);
        format!("({operation} (i32.const {target}) (i32.const {source}) (i32.const {len}))")
    }

    /// The first four elements hold the layers, and are left as they are.
    fn bulk_table(&mut self) -> String {
        let len = self.size(self.table_size - 4);
        match self.rng.u8(..3) {
            0 => format!("(table.fill (i32.const 4) (ref.func $layer0) (i32.const {len}))"),
            1 => format!("(table.copy (i32.const 4) (i32.const 0) (i32.const {len}))"),
            _ => "(table.init $functions (i32.const 4) (i32.const 0) (i32.const 2))".into(),
        }
    }

    /// Each branch has to move all the values down by one.
    fn wide_branches(&mut self) -> String {
        let branches = "(block (type $wide) global.get $integer br 0)".repeat(self.size(100));
        let values = "global.get $integer ".repeat(self.width);
        format!("{values} {branches} {} global.set $integer ", "i64.add ".repeat(self.width - 1))
    }

    fn host_call(&mut self) -> String {
        let buffer = format!("(i32.const 0) (i32.const {})", self.size(1 << 20));
        match self.rng.u8(..3) {
            0 => format!("(drop (call $random {buffer}))"),
            1 => format!("(drop (call $pod {buffer}))"),
            _ => format!("(call $names {buffer})"),
        }
    }
}
