//! One expression of the config.

use std::rc::Rc;

use berth_cel::{Formula, Prepared, Value};
use berth_sdk::{Cycle, Kind, Level, MAX_NODE_SCORE, Node, Reason, Value as Document};

use crate::config::{FilterConfig, ScoreConfig};
use crate::schema::Type;
use crate::selection::{Fingerprint, Selection};
use crate::subject::{NODE, NODE_PODS, Subject};
use crate::view::View;

pub const NAMESPACES: Kind = Kind::new("v1", "Namespace", "namespaces");

const POD: &str = "pod";
const NAMESPACE: &str = "namespaceObject";
const NOW: &str = "now";
const A_YEAR: i64 = 365 * 24 * 3600 * 1000;
const VARIABLES: [(&str, Type); 5] = [
    (POD, Type::One("Pod")),
    (NAMESPACE, Type::One("Namespace")),
    (NODE, Type::One("Node")),
    (NODE_PODS, Type::ListOf("Pod")),
    (NOW, Type::One("Time")),
];

/// A node's points, which are 0 from a filter, or why the node is rejected.
pub type Answer = Result<f64, Rejection>;

#[derive(Clone)]
pub enum Rejection {
    Unmet(Reason),
    /// The rule could not be evaluated.
    Failed(Reason),
}

enum Purpose {
    Filter { message: Reason },
    Score { weight: f64 },
}

pub struct Rule {
    /// The rule's place in the config, such as `filter[0]`.
    name: String,
    purpose: Purpose,
    formula: Rc<Formula>,
    of_pod: Selection,
    /// `None` unless the rule mentions the pod's Namespace.
    of_namespace: Option<Selection>,
    subject: Subject,
    reads_now: bool,
}

/// All that a rule reads besides the node.
#[derive(PartialEq, Eq, Hash)]
pub struct Question {
    pod: Fingerprint,
    namespace: Option<Fingerprint>,
    /// `now` is in whole seconds, so that an answer lasts for one.
    second: Option<i64>,
}

/// `None` until the watch has shown the Namespace.
fn namespace_of<'a>(cycle: &Cycle<'a>) -> Option<Document<'a>> {
    Some(cycle.cluster().objects(NAMESPACES).get("", cycle.pod().namespace())?.document())
}

/// Each line of a reason would be counted as a reason of its own.
fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

impl Rule {
    pub fn filter(index: usize, FilterConfig { expression, message }: FilterConfig) -> Result<Self, String> {
        let message = message.filter(|message| !message.trim().is_empty());
        let message = on_one_line(&message.unwrap_or_else(|| format!("node(s) didn't satisfy {expression}")));
        Self::new(format!("filter[{index}]"), &expression, Purpose::Filter { message: message.into() })
    }

    pub fn score(index: usize, ScoreConfig { expression, weight }: ScoreConfig) -> Result<Self, String> {
        Self::new(format!("score[{index}]"), &expression, Purpose::Score { weight: weight.unwrap_or(1).into() })
    }

    fn new(name: String, expression: &str, purpose: Purpose) -> Result<Self, String> {
        let formula = Formula::compile(expression, &VARIABLES, &[NODE, NODE_PODS])
            .map_err(|error| format!("{name}.expression: {error}"))?;
        Ok(Self {
            name,
            purpose,
            of_pod: Selection::of(POD, formula.reads()),
            of_namespace: Selection::if_read(NAMESPACE, formula.reads()),
            subject: Subject::of(formula.reads()),
            reads_now: formula.reads().iter().any(|path| path[0] == NOW),
            formula: Rc::new(formula),
        })
    }

    pub fn weight(&self) -> f64 {
        match self.purpose {
            Purpose::Filter { .. } => 0.0,
            Purpose::Score { weight } => weight,
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn reads_namespace(&self) -> bool {
        self.of_namespace.is_some()
    }

    pub fn question(&self, cycle: &Cycle) -> Question {
        let pod = self.of_pod.fingerprint(cycle.pod().document());
        let namespace =
            self.of_namespace.as_ref().and_then(|selection| Some(selection.fingerprint(namespace_of(cycle)?)));
        Question { pod, namespace, second: self.reads_now.then(|| cycle.now() / 1000) }
    }

    pub fn prepare(&self, cycle: &Cycle) -> Result<Prepared, Reason> {
        if self.reads_now && cycle.now() < A_YEAR {
            cycle.log(
                Level::Warn,
                format!("{} takes `now` to be in 1970, as no pod has a creationTimestamp", self.name),
            );
        }
        let pod = self.of_pod.value(cycle.pod().document());
        let mut variables = vec![(POD, pod), (NOW, Value::timestamp(cycle.now() / 1000))];
        if let Some(selection) = &self.of_namespace {
            let namespace = namespace_of(cycle).ok_or("the pod's Namespace is not known yet")?;
            variables.push((NAMESPACE, selection.value(namespace)));
        }
        Ok(self.formula.clone().prepare(variables))
    }

    pub fn evaluate(&self, prepared: &Prepared, node: Node) -> Answer {
        let name = &self.name;
        let view = View::of_object(node.document());
        let subjects = || self.subject.variables(node);
        match &self.purpose {
            Purpose::Filter { message } => {
                match prepared.holds_in_place(view).map_or_else(|| prepared.holds(subjects()), Ok) {
                    Ok(true) => Ok(0.0),
                    Ok(false) => Err(Rejection::Unmet(message.clone())),
                    Err(error) => Err(Rejection::Failed(format!("{} ({name}: {error})", message.as_str()).into())),
                }
            }
            Purpose::Score { weight } => match prepared
                .number_in_place(view)
                .map_or_else(|| prepared.number(subjects()), Ok)
            {
                Ok(score) => Ok(weight * score.clamp(0.0, MAX_NODE_SCORE as f64)),
                Err(error) => Err(Rejection::Failed(format!("node(s) could not be scored ({name}: {error})").into())),
            },
        }
    }
}
