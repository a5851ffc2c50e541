//! The hooks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use berth_sdk::{Cycle, Kind, MAX_NODE_SCORE, Node, Plugin, Reuse, Signature, Status, plugin};

use crate::config::Config;
use crate::load::Load;
use crate::sample::NODE_METRICS;
use crate::survey::Survey;

pub struct LoadAware {
    config: Config,
    latest: RefCell<Option<Rc<Survey>>>,
}

/// One survey serves a whole cycle, even if a sample goes stale during it.
#[derive(Clone, Default)]
pub struct State(OnceCell<Rc<Survey>>);

impl LoadAware {
    fn survey<'a>(&self, cycle: &Cycle, state: &'a State) -> &'a Survey {
        state.0.get_or_init(|| {
            let max_age_millis = i64::from(self.config.max_sample_age_seconds) * 1000;
            let current = self.latest.take().filter(|survey| survey.is_current(cycle));
            let survey = current.unwrap_or_else(|| Rc::new(Survey::take(cycle, max_age_millis)));
            self.latest.replace(Some(survey.clone()));
            survey
        })
    }
}

#[plugin]
impl Plugin for LoadAware {
    type Config = Config;
    type State = State;

    const OPTIONAL_READS: &'static [Kind<'static>] = &[NODE_METRICS];
    const READS_POD_DOCUMENT: bool = false;

    fn new(config: Config) -> Result<Self, String> {
        config.check()?;
        Ok(Self { config, latest: RefCell::default() })
    }

    /// A DaemonSet's pod has no other node to go to.
    fn pre_filter(&self, cycle: &Cycle, _: &mut State) -> Status {
        let is_daemon = cycle.pod().owner().is_some_and(|owner| owner.kind() == "DaemonSet");
        if is_daemon { Status::SKIP } else { Status::SUCCESS }
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        signature.add(self.survey(cycle, state).edition);
        signature.add(Load::from(cycle.pod().non_zero_requests()));
        Reuse::PerNode
    }

    /// Evicting pods would not change the sample.
    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let Some(load) = self.survey(cycle, state).load(node) else { return Status::SUCCESS };
        let used = (load + cycle.pod().non_zero_requests().into()).on(node);
        if used.cpu > self.config.max_cpu_percent.into() {
            Status::unresolvable("node(s) would use too much CPU")
        } else if used.memory > self.config.max_memory_percent.into() {
            Status::unresolvable("node(s) would use too much memory")
        } else {
            Status::SUCCESS
        }
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        let load = self.survey(cycle, state).load(node).unwrap_or_else(|| node.non_zero_requested().into());
        let used = (load + cycle.pod().non_zero_requests().into()).on(node).overall();
        Ok((MAX_NODE_SCORE - used.round() as i64).clamp(0, MAX_NODE_SCORE))
    }
}
