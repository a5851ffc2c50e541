//! CEL selectors. Each is compiled once, and evaluated once for all devices that look alike to it.

mod catalog;
mod facts;
mod verdicts;
mod waiting;
mod worker;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use berth_cel::{Budget, Path};
use rustc_hash::FxHashMap;

use self::catalog::Catalog;
pub use self::facts::Subject;
pub use self::verdicts::{ClassDevices, Selector};
pub use self::waiting::Waiting;
use self::worker::Worker;

/// Beyond these, only the selectors that are in use are kept.
const MAX_SELECTORS: usize = 512;

#[derive(Default)]
pub struct Selectors {
    /// By their source. One that does not compile has the compiler's message.
    known: RefCell<FxHashMap<String, Result<Rc<Selector>, String>>>,
    /// By the fields that their selectors read.
    catalogs: RefCell<FxHashMap<Vec<Path>, Weak<RefCell<Catalog>>>>,
    worker: Worker,
}

impl Selectors {
    /// The error begins with the position of the selector at fault.
    pub fn compile_all(&self, selectors: &[crate::api::Selector]) -> Result<Vec<Rc<Selector>>, String> {
        let mut compiled = Vec::with_capacity(selectors.len());
        for (position, selector) in selectors.iter().enumerate() {
            let source = selector.expression();
            let source = source.ok_or_else(|| format!("selector #{position}: CEL expression empty"))?;
            let outcome = self.compile(source);
            compiled.push(outcome.map_err(|error| format!("selector #{position}: CEL compile error: {error}"))?);
        }
        Ok(compiled)
    }

    /// Tells whether the selector has a verdict on each of the class's devices. If not, the worker is at it.
    pub fn judge_ahead<'a>(
        &self,
        selector: &Selector,
        class: ClassDevices<'a, impl Iterator<Item = Subject<'a>>>,
        allowance: &mut Budget,
    ) -> bool {
        selector.judge_ahead(class, allowance, &self.worker)
    }

    fn compile(&self, source: &str) -> Result<Rc<Selector>, String> {
        let mut known = self.known.borrow_mut();
        if let Some(outcome) = known.get(source) {
            return outcome.clone();
        }
        if known.len() >= MAX_SELECTORS {
            known.retain(|_, outcome| outcome.as_ref().is_ok_and(|selector| Rc::strong_count(selector) > 1));
            self.catalogs.borrow_mut().retain(|_, catalog| catalog.strong_count() > 0);
        }
        let outcome = Selector::compile(source, |reads| self.catalog_for(reads)).map(Rc::new);
        known.insert(source.into(), outcome.clone());
        outcome
    }

    fn catalog_for(&self, reads: &[Path]) -> Rc<RefCell<Catalog>> {
        let mut catalogs = self.catalogs.borrow_mut();
        let shared = catalogs.entry(reads.into()).or_default();
        let catalog = shared.upgrade().unwrap_or_else(|| Rc::new(RefCell::new(Catalog::new(reads.into()))));
        *shared = Rc::downgrade(&catalog);
        catalog
    }
}

/// Whether all of them compile and select the device.
pub fn all_select(selectors: &Result<Vec<Rc<Selector>>, String>, subject: Subject) -> bool {
    selectors.as_ref().is_ok_and(|all| all.iter().all(|selector| selector.selects(subject) == Ok(true)))
}
