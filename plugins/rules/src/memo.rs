//! The answers that a rule has already given.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use berth_cel::Prepared;
use berth_sdk::{Cycle, Node, Reason};

use crate::classes::Classes;
use crate::rule::{Answer, Question, Rejection, Rule};

/// Enough for the few workloads that take turns in the queue.
const KEPT_QUESTIONS: usize = 8;

pub struct Memo {
    rule: Rc<Rule>,
    classes: Rc<RefCell<Classes>>,
    /// The newest is first.
    recent: VecDeque<Rc<Answers>>,
}

impl Memo {
    pub fn new(rule: Rule) -> Self {
        Self { rule: Rc::new(rule), classes: Rc::default(), recent: VecDeque::new() }
    }

    /// The answers for this cycle's pod.
    pub fn answers(&mut self, cycle: &Cycle) -> Rc<Answers> {
        if self.classes.borrow().is_outgrown(cycle.cluster()) {
            self.classes = Rc::default();
            self.recent.clear();
        }
        let question = self.rule.question(cycle);
        if let Some(known) = self.recent.iter().find(|answers| answers.question == question) {
            return known.clone();
        }
        let answers = Rc::new(Answers {
            question,
            rule: self.rule.clone(),
            prepared: self.rule.prepare(cycle),
            classes: self.classes.clone(),
            by_class: RefCell::default(),
        });
        self.recent.truncate(KEPT_QUESTIONS - 1);
        self.recent.push_front(answers.clone());
        answers
    }
}

/// A rule's answers to one question, each worked out when it is first needed.
pub struct Answers {
    pub question: Question,
    rule: Rc<Rule>,
    /// An error is the answer for every node.
    prepared: Result<Prepared, Reason>,
    classes: Rc<RefCell<Classes>>,
    by_class: RefCell<Vec<Option<Answer>>>,
}

impl Answers {
    #[inline]
    pub fn on(&self, node: Node) -> Answer {
        let class = self.classes.borrow_mut().of(node, self.rule.subject());
        let known = self.by_class.borrow().get(class).cloned().flatten();
        known.unwrap_or_else(|| self.work_out(class, node))
    }

    /// Whether evicting pods might change the answer.
    pub fn depend_on_pods(&self) -> bool {
        self.rule.subject().has_pods()
    }

    #[cold]
    fn work_out(&self, class: usize, node: Node) -> Answer {
        let mut by_class = self.by_class.borrow_mut();
        if by_class.len() <= class {
            by_class.resize(class + 1, None);
        }
        let answer = self
            .prepared
            .as_ref()
            .map_err(|reason| Rejection::Failed(reason.clone()))
            .and_then(|prepared| self.rule.evaluate(prepared, node));
        by_class[class].insert(answer).clone()
    }
}
