use std::time::Instant;

use berth_module::Refusal;

use super::host::{Host, Stop};
use super::memory::Memory;
use crate::fault::Fault;

/// What the two tiers do differently.
pub trait Vm: Send {
    /// Grows the memory to `bytes`, of which the guest may write only its heap and frame.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault>;

    fn memory(&mut self) -> &mut Memory;

    /// Sets one of the globals that the rewrite exports.
    fn set_global(&mut self, name: &str, value: i32) -> Result<(), Fault>;

    /// What the guest was last not allowed to do.
    fn refusal(&mut self) -> Option<Refusal>;

    /// Keeps a trap from being blamed on a refusal in an earlier call.
    fn clear_refusal(&mut self);

    /// Calls `berth_call`.
    fn enter(&mut self, header: u32, host: &mut dyn Host, deadline: Instant) -> Result<(), Stop>;

    /// Calls an export that takes nothing; `None` if there is none.
    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop>;
}
