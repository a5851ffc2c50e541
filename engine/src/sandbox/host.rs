//! Lends a call's borrowed context to import functions, which both tiers require to be `'static`.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::time::Instant;

use crate::Fault;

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

/// Kept in an instance's store.
#[derive(Default)]
pub struct HostSlot {
    lent: Option<(NonNull<dyn Host>, Instant)>,
    stop: Option<Stop>,
}

// SAFETY: the pointer is set only during `lend`, which runs on one thread.
unsafe impl Send for HostSlot {}

impl HostSlot {
    /// Runs `body` with `host` in the slot that `slot` finds. If an import stopped the guest, that
    /// is the error.
    pub fn lend<S, T>(
        store: &mut S,
        slot: fn(&mut S) -> &mut Self,
        host: &mut dyn Host,
        deadline: Instant,
        body: impl FnOnce(&mut S) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        struct Lent<'a, S>(&'a mut S, fn(&mut S) -> &mut HostSlot);
        impl<S> Drop for Lent<'_, S> {
            fn drop(&mut self) {
                self.1(self.0).lent = None;
            }
        }
        // SAFETY: only the lifetime changes, and `Lent` clears the pointer before the borrow ends.
        let host = unsafe { std::mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(NonNull::from(host)) };
        slot(store).lent = Some((host, deadline));
        let lent = Lent(store, slot);
        let result = body(lent.0);
        slot(lent.0).stop.take().map_or(result, Err)
    }

    /// `None` means that the guest must trap.
    pub fn call(&mut self, import: usize, arguments: &[i64], heap: &mut [u8]) -> Option<i64> {
        let (mut host, deadline) = self.lent?;
        // Code with no loop has no poll, and can still make a great many calls.
        let result = if Instant::now() > deadline {
            Err(Stop::Deadline)
        } else {
            // SAFETY: `lend` holds the exclusive borrow, and imports do not call back into the guest.
            unsafe { host.as_mut() }.call(import, arguments, heap).map_err(Stop::Fault)
        };
        result.map_err(|stop| self.stop = Some(stop)).ok()
    }
}
