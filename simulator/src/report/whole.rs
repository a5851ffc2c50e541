use serde::Serialize;

use super::node_map::Maps;
use super::outcome::Outcome;
use super::plan::PlannedMove;
use super::replay::Sample;
use super::summary::Summary;

#[derive(Serialize)]
pub struct Report {
    pub summary: Summary,
    /// Only a plan has moves. Each is valid once those before it are made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<Vec<PlannedMove>>,
    /// The pods that were to be placed, by priority, then age, then input order.
    pub pods: Vec<Outcome>,
    /// Only a replay has a timeline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Vec<Sample>>,
    #[serde(skip)]
    pub maps: Option<Maps>,
}
