//! The claims that wait for the worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::verdicts::Selector;

/// The selectors that each claim awaits, by the claim's key.
pub struct Waiting<K>(RefCell<BTreeMap<K, Vec<Rc<Selector>>>>);

impl<K> Default for Waiting<K> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Clone + Ord> Waiting<K> {
    pub fn add(&self, claim: K, selectors: Vec<Rc<Selector>>) {
        self.0.borrow_mut().insert(claim, selectors);
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Takes out the claims whose selectors are done, or that no longer exist.
    pub fn take_ready(&mut self, exists: impl Fn(&K) -> bool) -> Vec<K> {
        let claims = self.0.get_mut();
        claims.values().flatten().for_each(|selector| selector.collect());
        let is_ready = |claim: &K, selectors: &mut Vec<Rc<Selector>>| {
            !exists(claim) || !selectors.iter().any(|selector| selector.is_awaited())
        };
        let (ready, selectors): (Vec<_>, Vec<_>) = claims.extract_if(.., is_ready).unzip();
        for selector in selectors.iter().flatten().filter(|selector| selector.is_awaited()) {
            if !claims.values().flatten().any(|other| Rc::ptr_eq(selector, other)) {
                selector.abandon();
            }
        }
        ready
    }
}
