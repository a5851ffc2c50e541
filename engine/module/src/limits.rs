//! Limits on a module, for the work that no deadline can interrupt.

use wasmparser::types::TypesRef;
use wasmparser::{ElementItems, ElementKind, ElementSectionReader};

use crate::error::{InvalidModule, refuse};

/// The largest module accepted.
pub const MAX_MODULE_BYTES: usize = 64 << 20;
/// The size of a WebAssembly page.
pub const PAGE: usize = 1 << 16;
/// The largest heap, and the address of the poll page.
pub const MAX_HEAP: usize = 1 << 30;
const MAX_TABLE_ELEMENTS: u64 = 1 << 20;
const MAX_ELEMENTS_WRITTEN: u64 = 4 * MAX_TABLE_ELEMENTS;
/// LLVM takes far more than linear time on one huge function.
const MAX_FUNCTION_BYTES: usize = 4 << 20;

pub(crate) fn check_memory(types: TypesRef) -> Result<(), InvalidModule> {
    if types.memory_count() != 1 {
        return refuse("it has no memory");
    }
    if types.memory_at(0).initial > (MAX_HEAP / PAGE) as u64 {
        return refuse("its memory starts larger than the limit of 1 GiB");
    }
    Ok(())
}

pub(crate) fn check_tables(types: TypesRef) -> Result<(), InvalidModule> {
    let elements: u64 = (0..types.table_count()).map(|table| types.table_at(table).initial).sum();
    if elements > MAX_TABLE_ELEMENTS {
        return refuse(format!("its tables hold more than the limit of {MAX_TABLE_ELEMENTS} elements"));
    }
    Ok(())
}

/// Wasmer copies a whole table for each of its active segments, whenever it makes an instance.
pub(crate) fn check_element_segments(segments: ElementSectionReader, types: TypesRef) -> Result<(), InvalidModule> {
    let mut written = 0;
    for segment in segments {
        let segment = segment?;
        written += u64::from(match segment.items {
            ElementItems::Functions(items) => items.count(),
            ElementItems::Expressions(_, items) => items.count(),
        });
        if let ElementKind::Active { table_index, .. } = segment.kind {
            written += types.table_at(table_index.unwrap_or(0)).initial;
        }
    }
    if written > MAX_ELEMENTS_WRITTEN {
        return refuse(format!(
            "its element segments, with the table of each active one, \
             hold more than the limit of {MAX_ELEMENTS_WRITTEN} elements"
        ));
    }
    Ok(())
}

pub(crate) fn check_function_size(bytes: usize) -> Result<(), InvalidModule> {
    if bytes > MAX_FUNCTION_BYTES {
        return refuse("one of its functions is larger than the limit of 4 MiB");
    }
    Ok(())
}
