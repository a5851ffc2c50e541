//! One selector, and what it has said of devices.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

use berth_cel::{Budget, Expression};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{Facts, Subject, Verdict};
use super::worker::{Judged, Worker};

/// Verdicts that are kept beyond one for each device.
const SPARE_RESULTS: usize = 1 << 16;

pub struct Selector {
    expression: Arc<Expression>,
    by_facts: RefCell<FxHashMap<Facts, Verdict>>,
    by_index: RefCell<Vec<Option<bool>>>,
    /// The classes whose devices all have a verdict.
    judged_classes: RefCell<FxHashSet<String>>,
    /// Of the devices to which `by_index` and `judged_classes` refer.
    numbering: Cell<u64>,
    /// While the worker has some of its devices.
    awaited: RefCell<Option<Receiver<Judged>>>,
}

fn type_of_field(path: &[&str]) -> Option<&'static str> {
    match path {
        ["device", "attributes" | "capacity", _] => Some("a domain's map"),
        ["device", "capacity", _, _] => Some("quantity"),
        _ => None,
    }
}

impl Selector {
    pub(super) fn compile(source: &str) -> Result<Self, String> {
        let expression = Expression::compile(source, &["device"], type_of_field).map_err(|error| error.to_string())?;
        let fields = ["driver", "attributes", "capacity", "allowMultipleAllocations"];
        let mut read_fields = expression.reads().iter().filter_map(|path| path.get(1));
        if let Some(field) = read_fields.find(|field| !fields.contains(&field.as_str())) {
            return Err(format!("undefined field '{field}'"));
        }
        Ok(Self {
            expression: Arc::new(expression),
            by_facts: RefCell::default(),
            by_index: RefCell::default(),
            judged_classes: RefCell::default(),
            numbering: Cell::new(0),
            awaited: RefCell::default(),
        })
    }

    /// As in Kubernetes, each device has a full budget.
    pub fn selects(&self, subject: Subject) -> Verdict {
        self.recall(subject).unwrap_or_else(|facts| {
            let verdict = facts.judge(&self.expression, &mut Budget::FULL.clone());
            self.by_facts.borrow_mut().insert(facts, verdict.clone());
            verdict
        })
    }

    /// The verdict, or else the facts that have yet to be judged.
    fn recall(&self, subject: Subject) -> Result<Verdict, Facts> {
        self.follow(subject.numbering);
        let mut by_index = self.by_index.borrow_mut();
        let index = subject.index as usize;
        if by_index.len() <= index {
            by_index.resize(index + 1, None);
        }
        if let Some(is_selected) = by_index[index] {
            return Ok(Ok(is_selected));
        }
        let facts = Facts::new(subject, self.expression.reads());
        let verdict = self.by_facts.borrow().get(&facts).cloned().ok_or(facts)?;
        by_index[index] = verdict.as_ref().ok().copied();
        Ok(verdict)
    }

    fn follow(&self, numbering: u64) {
        if self.numbering.replace(numbering) == numbering {
            return;
        }
        let mut by_facts = self.by_facts.borrow_mut();
        let mut by_index = self.by_index.borrow_mut();
        if by_facts.len() > by_index.len() + SPARE_RESULTS {
            by_facts.clear();
        }
        by_index.fill(None);
        self.judged_classes.borrow_mut().clear();
    }

    /// Judges a class's devices until the allowance is spent, and gives the rest to the worker.
    /// Tells whether all have their verdict.
    pub(super) fn judge_ahead<'a>(
        &self,
        class: ClassDevices<'a, impl Iterator<Item = Subject<'a>>>,
        allowance: &mut Budget,
        worker: &Worker,
    ) -> bool {
        self.follow(class.numbering);
        if self.judged_classes.borrow().contains(class.name) {
            return true;
        }
        if self.is_awaited() {
            return false;
        }
        let mut left_over = FxHashSet::default();
        for facts in class.devices.filter_map(|subject| self.recall(subject).err()) {
            let verdict = (!allowance.is_spent()).then(|| facts.judge(&self.expression, allowance));
            // An evaluation that the allowance has cut short is no verdict.
            if let Some(verdict) = verdict.filter(|_| !allowance.is_spent()) {
                self.by_facts.borrow_mut().insert(facts, verdict);
            } else {
                left_over.insert(facts);
            }
        }
        if left_over.is_empty() {
            self.judged_classes.borrow_mut().insert(class.name.into());
            return true;
        }
        self.awaited.replace(worker.submit(Arc::clone(&self.expression), Vec::from_iter(left_over)));
        // Without a worker, the search judges each device that it comes to.
        !self.is_awaited()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.awaited.borrow().is_some()
    }

    /// Keeps the verdicts that the worker has reached so far.
    pub(super) fn collect(&self) {
        let mut awaited = self.awaited.borrow_mut();
        while let Some(receiver) = &*awaited {
            match receiver.try_recv() {
                Ok(Judged { facts, verdict }) => drop(self.by_facts.borrow_mut().insert(facts, verdict)),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => *awaited = None,
            }
        }
    }

    /// The worker stops once nobody listens.
    pub(super) fn abandon(&self) {
        self.collect();
        self.awaited.take();
    }
}

pub struct ClassDevices<'a, I> {
    pub name: &'a str,
    pub numbering: u64,
    pub devices: I,
}
