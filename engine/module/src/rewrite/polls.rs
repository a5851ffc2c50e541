//! Polls: the places at which a guest can be stopped.
//!
//! A compiled poll reads the poll page. Protecting that page traps the guest, with no asynchronous
//! signal and no counter. An interpreted poll uses up fuel, and the engine looks at the clock when
//! a slice of fuel is gone. The interpreter's own fuel is not enough: a function pays for its code
//! on entry, and runs what follows a call much later.
//!
//! Every path through a function has a poll
//!
//! - at the top of each loop, and before each bulk operation;
//! - between the entry and a call, and between a call and the exit, which covers recursion on the
//!   way down and on the way back;
//! - before its work since the last poll passes a budget. A call counts as an eighth of that.
//!
//! So between two polls lie at most one function's budget, eight callees that call nothing, the end
//! of one more and the start of another. A short loop has one poll, and a short leaf has none.
//! LLVM may move arithmetic past a poll, but it compiles each function alone, so never out of one.

use wasm_encoder::{BlockType, InstructionSink, MemArg};
use wasmparser::Operator;

use crate::limits::MAX_HEAP;
use crate::target::Tier;

const CALLS_PER_BUDGET: u32 = 8;
/// A store may have to wait for the kernel to provide its page.
const STORE_WORK: u32 = 16;
/// How much of a function's code the interpreter translates for the price of a poll.
const TRANSLATED_BYTES_PER_POLL: usize = 256;

/// In instructions. The interpreter's is smaller because it passes many polls for each look at the clock.
fn budget(tier: Tier) -> u32 {
    match tier {
        Tier::Compiled => 1024,
        Tier::Interpreted => 256,
    }
}

/// Starts an interpreted function. Its first call may have to translate it, which uses no fuel, so
/// it pays by its size.
pub fn start_interpreted_function(code: &mut InstructionSink, bytes: usize) {
    for _ in 0..bytes.div_ceil(TRANSLATED_BYTES_PER_POLL) {
        emit_at_top(code, Tier::Interpreted);
    }
}

/// A poll as the first instruction of a loop.
pub fn emit_at_top(code: &mut InstructionSink, tier: Tier) {
    match tier {
        // Wasmer compiles loads as volatile, so this one stays although its value is dropped.
        Tier::Compiled => {
            code.i32_const(0).i32_load(MemArg { offset: MAX_HEAP as u64, align: 2, memory_index: 0 }).drop()
        }
        // The engine gives `nop` the price of a poll.
        Tier::Interpreted => code.nop(),
    };
}

/// Opens a loop that has its poll.
pub fn start_loop(code: &mut InstructionSink, tier: Tier) {
    code.loop_(BlockType::Empty);
    emit_at_top(code, tier);
}

/// A poll anywhere else.
pub fn emit(code: &mut InstructionSink, tier: Tier) {
    match tier {
        Tier::Compiled => emit_at_top(code, tier),
        // Fuel is taken on entering a loop, even one that runs once.
        Tier::Interpreted => {
            start_loop(code, tier);
            code.end();
        }
    }
}

/// The worst that any path to an instruction has done since its last poll.
#[derive(Clone, Copy, Default)]
struct Unpolled {
    work: u32,
    has_entered: bool,
    has_called: bool,
}

impl Unpolled {
    fn merge(&mut self, other: Self) {
        self.work = self.work.max(other.work);
        self.has_entered |= other.has_entered;
        self.has_called |= other.has_called;
    }
}

/// An open `block`, `loop` or `if`.
#[derive(Default)]
struct Block {
    is_loop: bool,
    /// The paths that branch to the block's end.
    at_end: Unpolled,
    /// The path on which an `if`'s condition is false, until its `else`.
    at_else: Unpolled,
}

/// Follows one function's instructions in order, and says where polls go. One pass is enough,
/// because a branch that goes back lands on a loop's poll.
pub struct Planner {
    budget: u32,
    unpolled: Unpolled,
    blocks: Vec<Block>,
}

impl Planner {
    /// An interpreted function must start with a poll, which takes no time there.
    pub fn new(tier: Tier) -> Self {
        let unpolled = Unpolled { has_entered: tier == Tier::Compiled, ..Unpolled::default() };
        Self { budget: budget(tier), unpolled, blocks: Vec::new() }
    }

    /// Takes the next instruction, and tells whether a poll must precede it. The caller adds the
    /// poll at the top of a loop.
    pub fn needs_poll_before(&mut self, operator: &Operator, is_store: bool) -> wasmparser::Result<bool> {
        let is_call = is_call(operator);
        let work = match (is_call, is_store) {
            (true, _) => self.budget / CALLS_PER_BUDGET,
            (_, true) => STORE_WORK,
            _ => 1,
        };
        let needs_poll = self.unpolled.work + work > self.budget
            || is_bulk(operator)
            || (self.unpolled.has_entered && is_call)
            || (self.unpolled.has_called && self.may_exit(operator)?);
        if needs_poll {
            self.unpolled = Unpolled::default();
        }
        self.unpolled.work += work;
        self.unpolled.has_called |= is_call;
        self.follow(operator)?;
        Ok(needs_poll)
    }

    fn may_exit(&self, operator: &Operator) -> wasmparser::Result<bool> {
        let outermost = self.blocks.len() as u32;
        Ok(match operator {
            Operator::Return => true,
            Operator::End => self.blocks.is_empty(),
            Operator::Br { relative_depth } | Operator::BrIf { relative_depth } => *relative_depth == outermost,
            Operator::BrTable { targets } => depths(targets)?.contains(&outermost),
            _ => false,
        })
    }

    fn follow(&mut self, operator: &Operator) -> wasmparser::Result<()> {
        match operator {
            Operator::Block { .. } => self.blocks.push(Block::default()),
            Operator::If { .. } => self.blocks.push(Block { at_else: self.unpolled, ..Block::default() }),
            Operator::Loop { .. } => {
                self.blocks.push(Block { is_loop: true, ..Block::default() });
                self.unpolled = Unpolled::default();
            }
            Operator::Else => {
                if let Some(block) = self.blocks.last_mut() {
                    block.at_end.merge(self.unpolled);
                    self.unpolled = std::mem::take(&mut block.at_else);
                }
            }
            Operator::End => {
                if let Some(block) = self.blocks.pop() {
                    self.unpolled.merge(block.at_end);
                    self.unpolled.merge(block.at_else);
                }
            }
            Operator::BrIf { relative_depth } => self.branch(*relative_depth),
            Operator::Br { relative_depth } => {
                self.branch(*relative_depth);
                self.end_path();
            }
            Operator::BrTable { targets } => {
                for depth in depths(targets)? {
                    self.branch(depth);
                }
                self.end_path();
            }
            Operator::Return | Operator::Unreachable => self.end_path(),
            _ => {}
        }
        Ok(())
    }

    fn branch(&mut self, depth: u32) {
        if let Some(block) = self.blocks.iter_mut().nth_back(depth as usize)
            && !block.is_loop
        {
            block.at_end.merge(self.unpolled);
        }
    }

    /// No path leads to the next instruction.
    fn end_path(&mut self) {
        self.unpolled = Unpolled::default();
    }
}

fn depths(table: &wasmparser::BrTable) -> wasmparser::Result<Vec<u32>> {
    table.targets().chain([Ok(table.default())]).collect()
}

/// `memory.grow` becomes a call.
fn is_call(operator: &Operator) -> bool {
    matches!(operator, Operator::Call { .. } | Operator::CallIndirect { .. } | Operator::MemoryGrow { .. })
}

/// Bulk operations on tables are not done in chunks: a table's size is limited, and Wasmer copies all of it
/// after each.
fn is_bulk(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::MemoryCopy { .. }
            | Operator::MemoryFill { .. }
            | Operator::MemoryInit { .. }
            | Operator::TableCopy { .. }
            | Operator::TableFill { .. }
            | Operator::TableInit { .. }
    )
}
