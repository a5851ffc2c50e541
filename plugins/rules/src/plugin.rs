//! The hooks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use berth_sdk::{Cycle, Events, Interests, Kind, Node, Plugin, Reuse, Signature, Status, plugin};

use crate::config::Config;
use crate::memo::{Answers, Memo};
use crate::rule::{NAMESPACES, Rejection, Rule};

const PLACED_PODS: Events = Events::POD_PLACED.union(Events::POD_CHANGED).union(Events::POD_REMOVED);

pub struct Rules {
    /// The filters, and then the scores. Those about a node's pods come last of all, since preemption cannot help the others.
    memos: RefCell<Vec<Memo>>,
    total_weight: f64,
    reads_namespace: bool,
    reads_node_pods: bool,
}

/// Each rule's answers for the pod. A dry run can share them, because they are kept by what a node looks like.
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

    const READS: &'static [Kind<'static>] = &[Kind::NODE, Kind::POD, NAMESPACES];
    const EVENTS: Events = Events::all().difference(Events::POD_PENDING);

    fn new(config: Config) -> Result<Self, String> {
        let filters = config.filter.into_iter().enumerate().map(|(index, filter)| Rule::filter(index, filter));
        let scores = config.score.into_iter().enumerate().map(|(index, score)| Rule::score(index, score));
        let mut rules = filters.chain(scores).collect::<Result<Vec<_>, _>>()?;
        rules.sort_by_key(|rule| rule.subject().has_pods());
        Ok(Self {
            total_weight: rules.iter().map(Rule::weight).sum(),
            reads_namespace: rules.iter().any(Rule::reads_namespace),
            reads_node_pods: rules.iter().any(|rule| rule.subject().has_pods()),
            memos: RefCell::new(rules.into_iter().map(Memo::new).collect()),
        })
    }

    fn interests(&self) -> Interests {
        let mut interests = Interests::all();
        if !self.reads_namespace {
            interests = interests.without_kind(NAMESPACES);
        }
        if self.reads_node_pods {
            interests.counting_pods()
        } else {
            interests.without_kind(Kind::POD).without_events(PLACED_PODS)
        }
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
        for answers in self.answers(cycle, state) {
            // A dry run may have removed the pod that the rule fails on, which is no reason to evict it.
            if answers.depend_on_pods()
                && let Some(real) = cycle.cluster().node(node.name())
                && let Err(Rejection::Failed(reason)) = answers.on(real)
            {
                return Status::unresolvable(reason);
            }
            match answers.on(node) {
                Ok(_) => {}
                Err(Rejection::Unmet(reason)) if answers.depend_on_pods() => return Status::unschedulable(reason),
                Err(Rejection::Unmet(reason) | Rejection::Failed(reason)) => return Status::unresolvable(reason),
            }
        }
        Status::SUCCESS
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        if self.total_weight == 0.0 {
            return Ok(0);
        }
        let points: f64 = self.answers(cycle, state).iter().filter_map(|answers| answers.on(node).ok()).sum();
        Ok((points / self.total_weight).round() as i64)
    }
}
