//! The instructions that write one value to memory.

use wasm_encoder::ValType;
use wasmparser::Operator as Op;

#[derive(Clone, Copy)]
pub struct Store {
    pub value: ValType,
    /// How far past its address operand the written bytes end.
    pub reach: u64,
}

impl Store {
    pub fn of(operator: &Op) -> Option<Self> {
        let (value, target) = match *operator {
            Op::I32Store { memarg } | Op::I32Store8 { memarg } | Op::I32Store16 { memarg } => (ValType::I32, memarg),
            Op::I64Store { memarg }
            | Op::I64Store8 { memarg }
            | Op::I64Store16 { memarg }
            | Op::I64Store32 { memarg } => (ValType::I64, memarg),
            Op::F32Store { memarg } => (ValType::F32, memarg),
            Op::F64Store { memarg } => (ValType::F64, memarg),
            Op::V128Store { memarg }
            | Op::V128Store8Lane { memarg, .. }
            | Op::V128Store16Lane { memarg, .. }
            | Op::V128Store32Lane { memarg, .. }
            | Op::V128Store64Lane { memarg, .. } => (ValType::V128, memarg),
            _ => return None,
        };
        Some(Self { value, reach: target.offset + (1 << target.max_align) })
    }
}
