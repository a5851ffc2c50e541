//! How many more copies of a pod, or of an operator's object, fit.

use berth_scheduler::Scheduler;

use super::options::Options;
use super::outcomes::Outcomes;
use super::simulation::Simulation;
use crate::controllers::Copies;
use crate::controllers::gate::Gate;
use crate::controllers::load::load_all_but_pending;
use crate::error::Error;

const MAX_PODS: usize = 500_000;

pub struct Fit {
    pub copies: usize,
    /// Why one more does not fit.
    pub limit: String,
}

/// Preemption would blame `preemptionPolicy: Never`, which the copies have and the user's pod lacks.
fn without_preemption(message: &str) -> &str {
    let verdicts = message.split_once(" preemption: ").map_or(message, |(verdicts, _)| verdicts);
    verdicts.trim_end_matches(" still not schedulable,")
}

/// Places one copy after another, until a pod finds no node.
pub fn count_copies(
    scheduler: &mut Scheduler,
    gate: &mut Gate,
    mut source: Copies,
    progress: &dyn Fn(),
) -> Result<Fit, Error> {
    let most = MAX_PODS / source.pods_in_each();
    for copies in 0..most {
        let manifests = source.make_next().map_err(Error::BadInput)?;
        if let Some(limit) = source.take_refusal() {
            return Ok(Fit { copies, limit });
        }
        let pods = load_all_but_pending(scheduler, &manifests)?;
        if pods.is_empty() {
            return Ok(Fit { copies, limit: "its template sets spec.nodeName, so no scheduler places it".into() });
        }
        let mut outcomes = Outcomes::default();
        outcomes.add_all(&pods, &Options::default());
        Simulation::new(scheduler, gate, &mut outcomes, progress).run(pods)?;
        if let Some(unplaced) = outcomes.into_list().into_iter().find(|pod| pod.node.is_none()) {
            return Ok(Fit { copies, limit: without_preemption(&unplaced.message.unwrap_or_default()).into() });
        }
    }
    Ok(Fit { copies: most, limit: "counting stops here".into() })
}
