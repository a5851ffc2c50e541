//! `queues`: the Queues and ElasticQuotas, from their own specs and status.

use std::collections::BTreeMap;

use berth_abi::Kind;
use berth_client::ApiError;
use serde::Serialize;
use serde_json::Value;

use crate::cluster::Lister;
use crate::simulate::{Format, table};

const QUEUES: Kind = Kind::new("scheduling.volcano.sh/v1beta1", "Queue", "queues");
const ELASTIC_QUOTAS: [Kind; 2] = [
    Kind::new("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "elasticquotas"),
    Kind::new("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", "elasticquotas"),
];
/// Deeper queues are drawn as if they were at this depth.
const MAX_INDENT: usize = 16;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Team {
    kind: &'static str,
    name: String,
    parent: Option<String>,
    min: Value,
    max: Value,
    used: Value,
    borrowed: Value,
    pending_pods: Option<u64>,
    problem: Option<String>,
    #[serde(skip)]
    depth: usize,
}

impl Team {
    /// `fields` are the API's names for `min`, `max` and `used`.
    fn read(kind: Kind<'static>, object: &Value, [min, max, used]: [&str; 3]) -> Self {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let names = ["namespace", "name"].into_iter().filter_map(|field| text(&object["metadata"][field]));
        let (spec, status) = (&object["spec"], &object["status"]);
        // The status has the bounds in effect, unless the kind's definition drops them.
        let bounds = |fields: [&Value; 2]| fields.into_iter().find(|amounts| amounts.is_object()).cloned();
        Self {
            kind: kind.kind(),
            name: Vec::from_iter(names).join("/"),
            parent: text(&spec["parent"]),
            min: bounds([&status["min"], &spec[min]]).unwrap_or_default(),
            max: bounds([&status["max"], &spec[max]]).unwrap_or_default(),
            used: status[used].clone(),
            borrowed: status["borrowed"].clone(),
            pending_pods: status["pendingPods"].as_u64(),
            problem: text(&status["problem"]),
            depth: 0,
        }
    }

    fn row(&self) -> Vec<String> {
        let branch = self.depth.min(MAX_INDENT).checked_sub(1).map(|depth| "   ".repeat(depth) + "└─ ");
        let mut row = vec![branch.unwrap_or_default() + &self.name];
        row.extend([&self.min, &self.max, &self.used, &self.borrowed].map(summary));
        row.push(self.pending_pods.map_or("-".into(), |count| count.to_string()));
        row.push(self.problem.clone().unwrap_or_default());
        row
    }
}

fn summary(amounts: &Value) -> String {
    let text = |amount: &Value| amount.as_str().map_or_else(|| amount.to_string(), String::from);
    let amounts = amounts.as_object().into_iter().flatten();
    let parts = Vec::from_iter(amounts.map(|(resource, amount)| format!("{resource}={}", text(amount))));
    if parts.is_empty() { "-".into() } else { parts.join(",") }
}

/// Each queue is followed by its children. Those in a cycle come last.
fn as_tree(queues: Vec<Team>) -> Vec<Team> {
    let names = Vec::from_iter(queues.iter().map(|queue| queue.name.clone()));
    let mut children = BTreeMap::<Option<String>, Vec<Team>>::new();
    for queue in queues {
        let parent = queue.parent.clone().or_else(|| (queue.name != "root").then(|| "root".into()));
        children.entry(parent.filter(|parent| names.binary_search(parent).is_ok())).or_default().push(queue);
    }
    let mut tree = Vec::new();
    while let Some((_, mut stack)) = children.pop_first() {
        stack.reverse();
        while let Some(queue) = stack.pop() {
            let below = children.remove(&Some(queue.name.clone())).unwrap_or_default();
            stack.extend(below.into_iter().rev().map(|child| Team { depth: queue.depth + 1, ..child }));
            tree.push(queue);
        }
    }
    tree
}

/// A kind that the cluster lacks has no objects.
fn list(lister: &Lister, kind: Kind, namespace: &str) -> Result<Vec<Value>, ApiError> {
    match lister.objects(kind, namespace, "") {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        objects => objects,
    }
}

/// Without a `namespace`, it shows the ElasticQuotas of all, or those of the user's own if no more may be read.
pub fn print(lister: &Lister, namespace: Option<&str>, own_namespace: &str, output: Format) -> anyhow::Result<()> {
    let mut refusal = None;
    let mut readable = |objects: Result<Vec<Value>, ApiError>| match objects {
        Err(error) if error.is_forbidden() => {
            refusal.get_or_insert(error);
            Ok(Vec::new())
        }
        objects => objects,
    };
    let queues = readable(list(lister, QUEUES, ""))?;
    let mut queues =
        Vec::from_iter(queues.iter().map(|it| Team::read(QUEUES, it, ["deserved", "capability", "allocated"])));
    queues.sort_by(|one, other| one.name.cmp(&other.name));
    let mut teams = as_tree(queues);
    for kind in ELASTIC_QUOTAS {
        let quotas = list(lister, kind, namespace.unwrap_or_default()).or_else(|_| list(lister, kind, own_namespace));
        teams.extend(readable(quotas)?.iter().map(|quota| Team::read(kind, quota, ["min", "max", "used"])));
    }
    if let Some(refusal) = refusal.filter(|_| teams.is_empty()) {
        return Err(refusal.into());
    }
    output.print(&teams, |out| {
        if teams.is_empty() {
            return writeln!(out, "There are no Queues or ElasticQuotas.");
        }
        table(out, &["NAME", "MIN", "MAX", "USED", "BORROWED", "PENDING", "PROBLEM"], teams.iter().map(Team::row))
    })
}
