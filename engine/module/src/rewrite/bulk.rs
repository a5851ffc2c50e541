//! Bulk operations on memory. A single operation can take a second, so a long one is done in chunks.
//!
//! An operation that is out of bounds may then write some chunks before it traps. No guest can see that,
//! because an instance is not used after a trap.

use wasm_encoder::{BlockType, Function, InstructionSink};
use wasmparser::Operator;

use super::polls::start_loop;
use crate::target::Tier;

/// The most bytes that are written between two polls.
pub const CHUNK: i32 = 256 << 10;

const TARGET: u32 = 0;
/// For a fill, the value.
const SOURCE: u32 = 1;
const LENGTH: u32 = 2;

/// Each takes a target, a source and a length.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bulk {
    Copy,
    Fill,
    Init { segment: u32 },
}

impl Bulk {
    pub fn of(operator: &Operator) -> Option<Self> {
        match *operator {
            Operator::MemoryCopy { .. } => Some(Self::Copy),
            Operator::MemoryFill { .. } => Some(Self::Fill),
            Operator::MemoryInit { data_index, .. } => Some(Self::Init { segment: data_index }),
            _ => None,
        }
    }

    pub fn emit(self, code: &mut InstructionSink) {
        match self {
            Self::Copy => code.memory_copy(0, 0),
            Self::Fill => code.memory_fill(0),
            Self::Init { segment } => code.memory_init(0, segment),
        };
    }

    /// A function with the operation's effect, for a length above [`CHUNK`].
    pub fn chunked_function(self, tier: Tier) -> Function {
        let mut function = Function::new([]);
        let code = &mut function.instructions();
        if self == Self::Copy {
            // The ranges may overlap, and no byte may be overwritten before it is read.
            code.local_get(TARGET).local_get(SOURCE).i32_gt_u().if_(BlockType::Empty);
            self.chunks_from_the_end(code, tier);
            code.else_();
            self.chunks_from_the_start(code, tier);
            code.end();
        } else {
            self.chunks_from_the_start(code, tier);
        }
        code.local_get(TARGET).local_get(SOURCE).local_get(LENGTH);
        self.emit(code);
        code.end();
        function
    }

    fn chunks_from_the_start(self, code: &mut InstructionSink, tier: Tier) {
        start_loop(code, tier);
        code.local_get(TARGET).local_get(SOURCE).i32_const(CHUNK);
        self.emit(code);
        add(code, TARGET, CHUNK);
        if self != Self::Fill {
            add(code, SOURCE, CHUNK);
        }
        add(code, LENGTH, -CHUNK);
        repeat_while_long(code);
    }

    fn chunks_from_the_end(self, code: &mut InstructionSink, tier: Tier) {
        start_loop(code, tier);
        add(code, LENGTH, -CHUNK);
        code.local_get(TARGET).local_get(LENGTH).i32_add();
        code.local_get(SOURCE).local_get(LENGTH).i32_add();
        code.i32_const(CHUNK);
        self.emit(code);
        repeat_while_long(code);
    }
}

fn add(code: &mut InstructionSink, local: u32, amount: i32) {
    code.local_get(local).i32_const(amount).i32_add().local_set(local);
}

fn repeat_while_long(code: &mut InstructionSink) {
    code.local_get(LENGTH).i32_const(CHUNK).i32_gt_u().br_if(0).end();
}
