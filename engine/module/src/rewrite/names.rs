//! What the rewrite imports and exports.

/// The import's module and name.
pub const MEMORY: (&str, &str) = ("berth", "memory");
pub const START: &str = "berth:start";
/// An i32 global: the most pages that the heap may grow to.
pub const HEAP_LIMIT: &str = "berth:heap_limit";
/// An i32 global: the last `Refusal`, or 0.
pub const REFUSED: &str = "berth:refused";
/// An i32 global: the end of what interpreted code may write.
pub const WRITABLE_END: &str = "berth:writable_end";
