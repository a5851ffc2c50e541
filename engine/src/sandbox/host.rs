//! Lends a call's borrowed context to import functions, which both tiers require to be `'static`.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::time::Instant;

use berth_module::Module;

use crate::fault::Fault;

/// What a guest's imports do.
pub trait Host {
    /// `import` indexes `Module::imports`. Integer arguments are sign-extended, and the result is
    /// ignored if the import has none. An error traps the guest.
    fn call(&mut self, import: usize, arguments: &[i64], heap: &mut [u8]) -> Result<i64, Fault>;
}

/// Why a guest stopped early.
pub enum Stop {
    Deadline,
    Fault(Fault),
}

/// The index by which [`Host::call`] knows an import.
pub fn import_index(module: &Module, from: &str, name: &str) -> Option<usize> {
    module.imports().iter().position(|import| import.module == from && import.name == name)
}

/// Kept in an instance's store.
#[derive(Default)]
pub struct HostSlot {
    loan: Option<Loan>,
    /// Why an import stopped the guest.
    stop: Option<Stop>,
}

#[derive(Clone, Copy)]
struct Loan {
    host: NonNull<dyn Host>,
    deadline: Instant,
}

// SAFETY: the pointer is set only during `lend`, which runs on one thread.
unsafe impl Send for HostSlot {}

/// An instance of either tier.
pub trait HasHostSlot {
    /// The same one every time.
    fn host_slot(&mut self) -> &mut HostSlot;
}

/// Ends a loan, even in a panic.
struct LoanGuard<'a, I: HasHostSlot>(&'a mut I);

impl<I: HasHostSlot> Drop for LoanGuard<'_, I> {
    fn drop(&mut self) {
        self.0.host_slot().loan = None;
    }
}

/// Runs `body` with `host` in the instance's slot. If an import stopped the guest, that is the error.
pub fn lend<I: HasHostSlot, T>(
    instance: &mut I,
    host: &mut dyn Host,
    deadline: Instant,
    body: impl FnOnce(&mut I) -> Result<T, Stop>,
) -> Result<T, Stop> {
    // SAFETY: only the lifetime changes, and the guard clears the pointer before the borrow ends.
    let host = unsafe { std::mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(NonNull::from(host)) };
    instance.host_slot().loan = Some(Loan { host, deadline });
    let guard = LoanGuard(instance);
    let result = body(guard.0);
    match guard.0.host_slot().stop.take() {
        Some(stop) => Err(stop),
        None => result,
    }
}

impl HostSlot {
    /// `None` means that the guest must trap.
    pub fn call(&mut self, import: usize, arguments: &[i64], heap: &mut [u8]) -> Option<i64> {
        let mut loan = self.loan?;
        // Polls are placed as if a call were short, which one to an import need not be.
        if Instant::now() > loan.deadline {
            self.stop = Some(Stop::Deadline);
            return None;
        }
        // SAFETY: `lend` holds the exclusive borrow, and imports do not call back into the guest.
        let host = unsafe { loan.host.as_mut() };
        match host.call(import, arguments, heap) {
            Ok(value) => Some(value),
            Err(fault) => {
                self.stop = Some(Stop::Fault(fault));
                None
            }
        }
    }
}
