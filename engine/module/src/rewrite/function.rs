//! Rewrites one function's body.

use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, InstructionSink, ValType};
use wasmparser::{FunctionBody, Operator};

use super::added::{Added, Refusal};
use super::bulk::{Bulk, CHUNK};
use super::polls::{self, Planner};
use super::stores::Store;
use crate::target::{Abi, Tier};

/// The locals that hold an operand while it is looked at. One operand may be of any type.
#[derive(Clone, Copy, PartialEq)]
enum Scratch {
    Address,
    Length,
    Value(ValType),
}

impl Scratch {
    fn kind(self) -> ValType {
        match self {
            Self::Address | Self::Length => ValType::I32,
            Self::Value(kind) => kind,
        }
    }
}

struct Rewriter<'a> {
    added: &'a mut Added,
    tier: Tier,
    checks_writes: bool,
    /// The function's own parameters and locals.
    own_locals: u32,
    /// The scratch locals, which follow the original locals, each added on first use.
    scratch: Vec<Scratch>,
    code: Vec<u8>,
}

pub fn rewrite(
    body: &FunctionBody,
    parameters: u32,
    abi: Abi,
    tier: Tier,
    added: &mut Added,
) -> Result<Function, Error> {
    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, kind) = group?;
        locals.push((count, RoundtripReencoder.val_type(kind)?));
    }
    let mut rewriter = Rewriter {
        added,
        tier,
        // A guest of the protobuf ABI has nothing in its memory but its heap.
        checks_writes: tier == Tier::Interpreted && abi == Abi::Berth,
        own_locals: parameters + locals.iter().map(|(count, _)| count).sum::<u32>(),
        scratch: Vec::new(),
        code: Vec::with_capacity(body.range().len()),
    };
    rewriter.instructions(body)?;

    locals.extend(rewriter.scratch.iter().map(|scratch| (1, scratch.kind())));
    let mut function = Function::new(locals);
    function.raw(rewriter.code);
    Ok(function)
}

impl Rewriter<'_> {
    fn instructions(&mut self, body: &FunctionBody) -> Result<(), Error> {
        let tier = self.tier;
        let mut planner = Planner::new(tier);
        if tier == Tier::Interpreted {
            polls::start_interpreted_function(&mut self.sink(), body.range().len());
        }
        let mut reader = body.get_operators_reader()?;
        let mut follows_short_length = false;
        while !reader.eof() {
            let start = reader.original_position() - body.range().start;
            let operator = reader.read()?;
            let end = reader.original_position() - body.range().start;

            let store = Store::of(&operator);
            if planner.needs_poll_before(&operator, store.is_some())? {
                polls::emit(&mut self.sink(), tier);
            }
            if let Some(store) = store {
                self.check_store(store);
            }
            match Bulk::of(&operator) {
                Some(bulk) => self.bulk(bulk, follows_short_length),
                None => self.instruction(&operator, &body.as_bytes()[start..end]),
            }
            follows_short_length = matches!(operator, Operator::I32Const { value: 0..=CHUNK });
        }
        Ok(())
    }

    fn instruction(&mut self, operator: &Operator, encoded: &[u8]) {
        let mut code = InstructionSink::new(&mut self.code);
        match operator {
            Operator::MemorySize { .. } => {
                code.global_get(self.added.indexes().heap_pages);
            }
            Operator::MemoryGrow { .. } => {
                code.call(self.added.indexes().grow);
            }
            // The interpreter would take a guest's own `nop` for a poll.
            Operator::Nop => {}
            Operator::Loop { .. } => {
                self.code.extend_from_slice(encoded);
                polls::emit_at_top(&mut InstructionSink::new(&mut self.code), self.tier);
            }
            _ => self.code.extend_from_slice(encoded),
        }
    }

    /// A short operation stays in line, so the usual small copy costs no call.
    fn bulk(&mut self, bulk: Bulk, is_known_short: bool) {
        self.check_range();
        if is_known_short {
            bulk.emit(&mut self.sink());
            return;
        }
        let length = self.local(Scratch::Length);
        let chunked = self.added.chunked(bulk);
        let operands = BlockType::FunctionType(self.added.indexes().bulk_type);
        let code = &mut self.sink();
        code.local_tee(length).local_get(length).i32_const(CHUNK).i32_le_u().if_(operands);
        bulk.emit(code);
        code.else_().call(chunked).end();
    }

    /// Checks the address and value on the stack, and leaves them there.
    fn check_store(&mut self, store: Store) {
        if !self.checks_writes {
            return;
        }
        let address = self.local(Scratch::Address);
        let value = self.local(Scratch::Value(store.value));
        self.sink().local_set(value).local_tee(address).i64_extend_i32_u().i64_const(store.reach as i64);
        self.refuse_past_end();
        self.sink().local_get(address).local_get(value);
    }

    /// Checks the operands of a bulk operation, and leaves them on the stack.
    fn check_range(&mut self) {
        if !self.checks_writes {
            return;
        }
        let address = self.local(Scratch::Address);
        let source = self.local(Scratch::Value(ValType::I32));
        let length = self.local(Scratch::Length);
        self.sink().local_set(length).local_set(source).local_tee(address).i64_extend_i32_u();
        self.sink().local_get(length).i64_extend_i32_u();
        self.refuse_past_end();
        self.sink().local_get(address).local_get(source).local_get(length);
    }

    /// Takes an address and a length, both i64.
    fn refuse_past_end(&mut self) {
        let code = &mut InstructionSink::new(&mut self.code);
        code.i64_add().global_get(self.added.indexes().writable_end).i64_extend_i32_u().i64_gt_u();
        code.if_(BlockType::Empty);
        code.i32_const(Refusal::Store as i32).global_set(self.added.indexes().refused).unreachable();
        code.end();
    }

    fn local(&mut self, wanted: Scratch) -> u32 {
        let position = self.scratch.iter().position(|scratch| *scratch == wanted).unwrap_or(self.scratch.len());
        if position == self.scratch.len() {
            self.scratch.push(wanted);
        }
        self.own_locals + position as u32
    }

    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }
}
