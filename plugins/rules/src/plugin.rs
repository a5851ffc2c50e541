//! The hooks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use berth_sdk::{Cycle, Events, Kind, Node, Plugin, Reuse, Signature, Status, plugin};

use crate::config::Config;
use crate::memo::{Answers, Memo};
use crate::rule::Rule;

const OTHER_PODS: Events =
    Events::POD_PENDING.union(Events::POD_PLACED).union(Events::POD_CHANGED).union(Events::POD_REMOVED);

pub struct Rules {
    /// The filters, and then the scores.
    memos: RefCell<Vec<Memo>>,
    total_weight: f64,
}

/// Each rule's answers for the pod. A dry run can share them, because no rule reads a node's pods.
#[derive(Clone, Default)]
pub struct State(OnceCell<Vec<Rc<Answers>>>);

impl Rules {
    #[inline]
    fn answers<'a>(&self, cycle: &Cycle, state: &'a State) -> &'a [Rc<Answers>] {
        state.0.get_or_init(|| self.memos.borrow_mut().iter_mut().map(|memo| memo.answers(cycle)).collect())
    }
}

#[plugin]
impl Plugin for Rules {
    type Config = Config;
    type State = State;

    const READS: &'static [Kind<'static>] = &[Kind::NODE];
    /// No rule can see other pods.
    const EVENTS: Events = Events::all().difference(OTHER_PODS);

    fn new(config: Config) -> Result<Self, String> {
        let filters = config.filter.into_iter().enumerate().map(|(index, filter)| Rule::filter(index, filter));
        let scores = config.score.into_iter().enumerate().map(|(index, score)| Rule::score(index, score));
        let rules = filters.chain(scores).collect::<Result<Vec<_>, _>>()?;
        let total_weight = rules.iter().map(Rule::weight).sum();
        Ok(Self { memos: RefCell::new(rules.into_iter().map(Memo::new).collect()), total_weight })
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        for answers in self.answers(cycle, state) {
            signature.add(&answers.question);
        }
        Reuse::PerNode
    }

    /// Scores are evaluated here too, because in Score an error would fail the pod and not only the node.
    #[inline]
    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let objection = self.answers(cycle, state).iter().find_map(|answers| answers.on(node).err());
        objection.map_or(Status::SUCCESS, Status::unresolvable)
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        if self.total_weight == 0.0 {
            return Ok(0);
        }
        let points: f64 = self.answers(cycle, state).iter().filter_map(|answers| answers.on(node).ok()).sum();
        Ok((points / self.total_weight).round() as i64)
    }
}
