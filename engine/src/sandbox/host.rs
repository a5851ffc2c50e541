//! Lends a call's borrowed context to import functions, which both tiers require to be `'static`.
//!
//! A guest runs on the thread that calls it, so the loan is found through a thread-local pointer.
//! Only this module sets that pointer, and so soundness depends on nothing that a tier does.
#![allow(unsafe_code)]

use std::cell::Cell;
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

struct Loan<'a> {
    host: &'a mut dyn Host,
    deadline: Instant,
    /// Why an import stopped the guest.
    stop: Option<Stop>,
}

thread_local! {
    /// The `Loan` of this thread's innermost [`lend`], unless an import is using that loan.
    static LOAN: Cell<Option<NonNull<()>>> = const { Cell::new(None) };
}

/// Gives [`LOAN`] its earlier value back, even in a panic.
struct Restore(Option<NonNull<()>>);

impl Drop for Restore {
    fn drop(&mut self) {
        LOAN.set(self.0);
    }
}

/// Runs a guest whose imports go to `host`. If an import stopped the guest, that is the error.
pub fn lend<T>(host: &mut dyn Host, deadline: Instant, run: impl FnOnce() -> Result<T, Stop>) -> Result<T, Stop> {
    let mut loan = Loan { host, deadline, stop: None };
    let restore = Restore(LOAN.replace(Some(NonNull::from(&mut loan).cast())));
    let result = run();
    drop(restore);
    loan.stop.map_or(result, Err)
}

/// Passes an import's call to the host that has been lent. `None` means that the guest must trap.
pub fn call_import(import: usize, arguments: &[i64], heap: &mut [u8]) -> Option<i64> {
    let taken = Restore(LOAN.take());
    // SAFETY: the pointer is set only while its `lend` runs on this thread and leaves the loan alone.
    // Taking the pointer keeps a nested call from borrowing the loan again.
    let loan = unsafe { taken.0?.cast::<Loan>().as_mut() };
    // Polls are placed as if every call were short, which a call to an import need not be.
    if Instant::now() > loan.deadline {
        loan.stop = Some(Stop::Deadline);
        return None;
    }
    match loan.host.call(import, arguments, heap) {
        Ok(value) => Some(value),
        Err(fault) => {
            loan.stop = Some(Stop::Fault(fault));
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::time::Duration;

    use super::*;

    /// Answers with its number, once it has seen that an import cannot reach it a second time.
    struct Numbered(i64);

    impl Host for Numbered {
        fn call(&mut self, _: usize, _: &[i64], _: &mut [u8]) -> Result<i64, Fault> {
            assert_eq!(ask(), None);
            Ok(self.0)
        }
    }

    fn ask() -> Option<i64> {
        call_import(0, &[], &mut [])
    }

    fn lending<T>(number: i64, run: impl FnOnce() -> T) -> T {
        lend(&mut Numbered(number), Instant::now() + Duration::from_secs(600), || Ok(run())).ok().unwrap()
    }

    #[test]
    fn a_host_is_reached_only_during_its_loan_and_on_its_thread() {
        let answers = lending(1, || [ask(), lending(2, ask), ask(), std::thread::spawn(ask).join().unwrap()]);
        assert_eq!(answers, [Some(1), Some(2), Some(1), None]);
        assert_eq!(ask(), None);
    }

    #[test]
    fn a_panic_ends_the_loan() {
        assert!(catch_unwind(AssertUnwindSafe(|| lending(1, || panic!("in the guest's call")))).is_err());
        assert_eq!(ask(), None);
    }
}
