//! The types, globals and functions that are appended to a module's own.

use std::collections::BTreeMap;

use wasm_encoder::{BlockType, Function};
use wasmparser::types::TypesRef;

use super::bulk::Bulk;

/// What a guest was not allowed to do, which explains the trap that follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Growth = 1,
    Store = 2,
}

impl Refusal {
    /// Reads the value of [`REFUSED`](super::names::REFUSED).
    pub fn from_number(number: i32) -> Option<Self> {
        [Self::Growth, Self::Store].into_iter().find(|refusal| *refusal as i32 == number)
    }
}

/// The indexes of the types, globals and function that every module is given.
#[derive(Clone, Copy)]
pub struct Indexes {
    pub grow_type: u32,
    pub bulk_type: u32,
    pub heap_pages: u32,
    pub heap_limit: u32,
    pub refused: u32,
    pub writable_end: u32,
    pub grow: u32,
}

/// What the rewrite appends to a module.
pub struct Added {
    indexes: Indexes,
    /// The functions for bulk operations, which follow `grow`.
    chunked: BTreeMap<Bulk, u32>,
}

impl Added {
    pub fn after(module: TypesRef) -> Self {
        let types = module.core_type_count_in_module();
        let globals = module.global_count();
        let indexes = Indexes {
            grow_type: types,
            bulk_type: types + 1,
            heap_pages: globals,
            heap_limit: globals + 1,
            refused: globals + 2,
            writable_end: globals + 3,
            grow: module.function_count(),
        };
        Self { indexes, chunked: BTreeMap::new() }
    }

    pub fn indexes(&self) -> Indexes {
        self.indexes
    }

    /// The index of the function that does `bulk` in chunks, which is added on first use.
    pub fn chunked(&mut self, bulk: Bulk) -> u32 {
        let next = self.indexes.grow + 1 + self.chunked.len() as u32;
        *self.chunked.entry(bulk).or_insert(next)
    }

    /// The operations that need such a function, in the order of their indexes.
    pub fn chunked_operations(&self) -> Vec<Bulk> {
        let mut operations = Vec::from_iter(self.chunked.keys().copied());
        operations.sort_by_key(|bulk| self.chunked[bulk]);
        operations
    }

    /// `memory.grow` on the heap, which the host has set aside whole.
    pub fn grow_function(&self) -> Function {
        const PAGES: u32 = 0;
        let Indexes { heap_pages, heap_limit, refused, .. } = self.indexes;
        let mut function = Function::new([]);
        let code = &mut function.instructions();
        code.local_get(PAGES).global_get(heap_limit).global_get(heap_pages).i32_sub().i32_gt_u();
        code.if_(BlockType::Empty);
        code.i32_const(Refusal::Growth as i32).global_set(refused);
        code.i32_const(-1).return_();
        code.end();
        // The result is the old size.
        code.global_get(heap_pages);
        code.global_get(heap_pages).local_get(PAGES).i32_add().global_set(heap_pages);
        code.end();
        function
    }
}
