//! One selector, and what it has said of devices.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

use berth_cel::{Budget, Expression, Path};
use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::{Catalog, FactsNumber};
use super::facts::{Subject, Verdict};
use super::worker::{Judged, Question, Worker};

pub struct Selector {
    expression: Arc<Expression>,
    catalog: Rc<RefCell<Catalog>>,
    verdicts: RefCell<Verdicts>,
    /// The classes whose devices all have a verdict.
    judged_classes: RefCell<FxHashSet<String>>,
    /// Of the devices to which `judged_classes` refers.
    numbering: Cell<Option<u64>>,
    /// While the worker has some of its devices.
    awaited: RefCell<Option<Receiver<Judged>>>,
}

/// By the number of the facts, in one edition of the catalog.
#[derive(Default)]
struct Verdicts {
    edition: u64,
    answers: Vec<Option<bool>>,
    errors: FxHashMap<FactsNumber, Arc<str>>,
}

impl Verdicts {
    fn get(&self, number: FactsNumber) -> Option<Verdict> {
        let answer = self.answers.get(number as usize).copied().flatten();
        answer.map(Ok).or_else(|| self.errors.get(&number).cloned().map(Err))
    }

    fn insert(&mut self, number: FactsNumber, verdict: Verdict) {
        match verdict {
            Ok(answer) => {
                self.answers.resize(self.answers.len().max(number as usize + 1), None);
                self.answers[number as usize] = Some(answer);
            }
            Err(error) => drop(self.errors.insert(number, error)),
        }
    }
}

fn type_of_field(path: &[&str]) -> Option<&'static str> {
    match path {
        ["device", "attributes" | "capacity", _] => Some("a domain's map"),
        ["device", "capacity", _, _] => Some("quantity"),
        _ => None,
    }
}

impl Selector {
    pub(super) fn compile(
        source: &str,
        catalog_for: impl FnOnce(&[Path]) -> Rc<RefCell<Catalog>>,
    ) -> Result<Self, String> {
        let expression = Expression::compile(source, &["device"], type_of_field).map_err(|error| error.to_string())?;
        let fields = ["driver", "attributes", "capacity", "allowMultipleAllocations"];
        let mut read_fields = expression.reads().iter().filter_map(|path| path.get(1));
        if let Some(field) = read_fields.find(|field| !fields.contains(&field.as_str())) {
            return Err(format!("undefined field '{field}'"));
        }
        Ok(Self {
            catalog: catalog_for(expression.reads()),
            expression: Arc::new(expression),
            verdicts: RefCell::default(),
            judged_classes: RefCell::default(),
            numbering: Cell::new(None),
            awaited: RefCell::default(),
        })
    }

    /// As in Kubernetes, each device has a full budget.
    pub fn selects(&self, subject: Subject) -> Verdict {
        self.recall(subject).unwrap_or_else(|number| {
            let verdict = self.judge(number, &mut Budget::FULL.clone());
            self.verdicts.borrow_mut().insert(number, verdict.clone());
            verdict
        })
    }

    fn judge(&self, number: FactsNumber, budget: &mut Budget) -> Verdict {
        self.catalog.borrow().facts(number).judge(&self.expression, budget)
    }

    /// The verdict, or else the facts that have yet to be judged.
    fn recall(&self, subject: Subject) -> Result<Verdict, FactsNumber> {
        self.follow(subject.numbering);
        let number = self.catalog.borrow_mut().number_of(subject);
        self.verdicts.borrow().get(number).ok_or(number)
    }

    fn follow(&self, numbering: u64) {
        if self.numbering.replace(Some(numbering)) == Some(numbering) {
            return;
        }
        self.judged_classes.borrow_mut().clear();
        let edition = self.catalog.borrow_mut().follow(numbering);
        if self.verdicts.borrow().edition != edition {
            self.verdicts.replace(Verdicts { edition, ..Verdicts::default() });
            self.awaited.take();
        }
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
        let mut left_over = BTreeSet::new();
        for number in class.devices.filter_map(|subject| self.recall(subject).err()) {
            let verdict = (!allowance.is_spent()).then(|| self.judge(number, allowance));
            // An evaluation that the allowance has cut short is no verdict.
            if let Some(verdict) = verdict.filter(|_| !allowance.is_spent()) {
                self.verdicts.borrow_mut().insert(number, verdict);
            } else {
                left_over.insert(number);
            }
        }
        if left_over.is_empty() {
            self.judged_classes.borrow_mut().insert(class.name.into());
            return true;
        }
        let question = |number| Question { number, facts: Arc::clone(self.catalog.borrow().facts(number)) };
        self.awaited
            .replace(worker.submit(Arc::clone(&self.expression), left_over.into_iter().map(question).collect()));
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
                Ok(Judged { number, verdict }) => self.verdicts.borrow_mut().insert(number, verdict),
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
