//! One expression of the config.

use std::rc::Rc;

use berth_cel::{Formula, Prepared, Value};
use berth_sdk::{Cycle, MAX_NODE_SCORE, Node, Reason};

use crate::config::{FilterConfig, ScoreConfig};
use crate::schema::Type;
use crate::selection::{Fingerprint, Selection};

const VARIABLES: [(&str, Type); 3] =
    [("pod", Type::One("Pod")), ("node", Type::One("Node")), ("now", Type::One("Time"))];

/// A node's points, which are 0 from a filter, or why the node is rejected.
pub type Answer = Result<f64, Reason>;

enum Purpose {
    Filter { message: String },
    Score { weight: f64 },
}

pub struct Rule {
    /// The rule's place in the config, such as `filter[0]`.
    name: String,
    purpose: Purpose,
    formula: Rc<Formula>,
    of_pod: Selection,
    pub of_node: Selection,
    reads_now: bool,
}

/// All that a rule reads besides the node.
#[derive(PartialEq, Eq, Hash)]
pub struct Question {
    pod: Fingerprint,
    /// `now` is in whole seconds, so that an answer lasts for one.
    second: Option<i64>,
}

/// Each line of a reason would be counted as a reason of its own.
fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

impl Rule {
    pub fn filter(index: usize, FilterConfig { expression, message }: FilterConfig) -> Result<Self, String> {
        let message = message.filter(|message| !message.trim().is_empty());
        let message = on_one_line(&message.unwrap_or_else(|| format!("node(s) didn't satisfy {expression}")));
        Self::new(format!("filter[{index}]"), &expression, Purpose::Filter { message })
    }

    pub fn score(index: usize, ScoreConfig { expression, weight }: ScoreConfig) -> Result<Self, String> {
        Self::new(format!("score[{index}]"), &expression, Purpose::Score { weight: weight.unwrap_or(1).into() })
    }

    fn new(name: String, expression: &str, purpose: Purpose) -> Result<Self, String> {
        let formula =
            Formula::compile(expression, &VARIABLES, "node").map_err(|error| format!("{name}.expression: {error}"))?;
        Ok(Self {
            name,
            purpose,
            of_pod: Selection::of("pod", formula.reads()),
            of_node: Selection::of("node", formula.reads()),
            reads_now: formula.reads().iter().any(|path| path[0] == "now"),
            formula: Rc::new(formula),
        })
    }

    pub fn weight(&self) -> f64 {
        match self.purpose {
            Purpose::Filter { .. } => 0.0,
            Purpose::Score { weight } => weight,
        }
    }

    pub fn question(&self, cycle: &Cycle) -> Question {
        let pod = self.of_pod.fingerprint(cycle.pod().document());
        Question { pod, second: self.reads_now.then(|| cycle.now() / 1000) }
    }

    pub fn prepare(&self, cycle: &Cycle) -> Prepared {
        let pod = self.of_pod.value(cycle.pod().document());
        self.formula.clone().prepare(vec![("pod", pod), ("now", Value::timestamp(cycle.now() / 1000))])
    }

    pub fn evaluate(&self, prepared: &Prepared, node: Node) -> Answer {
        let (name, node) = (&self.name, self.of_node.value(node.document()));
        match &self.purpose {
            Purpose::Filter { message } => match prepared.holds(node) {
                Ok(true) => Ok(0.0),
                Ok(false) => Err(message.clone().into()),
                Err(error) => Err(format!("{message} ({name}: {error})").into()),
            },
            Purpose::Score { weight } => match prepared.number(node) {
                Ok(score) => Ok(weight * score.clamp(0.0, MAX_NODE_SCORE as f64)),
                Err(error) => Err(format!("node(s) could not be scored ({name}: {error})").into()),
            },
        }
    }
}
