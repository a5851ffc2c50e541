//! The bounds of LimitRanges.

use std::collections::HashMap;

use anyhow::Result;
use berth_objects::BuiltIn;
use serde_json::Value;

use super::amounts::{self, Amounts};
use crate::read::json::{items, quantities, text};
use crate::read::object::Object;

#[derive(Clone)]
struct Range {
    name: String,
    /// One item of `spec.limits`.
    bounds: Value,
}

#[derive(Clone)]
pub struct Ranges {
    by_namespace: HashMap<String, Vec<Range>>,
}

/// What is held to the bounds of one type.
struct Subject {
    r#type: &'static str,
    requests: Amounts,
    limits: Amounts,
}

impl Subject {
    fn all_in(tree: &Value) -> Vec<Self> {
        if tree["kind"] != "Pod" {
            // A claim has no limits, so its requests are held to the max.
            let requests = amounts::of_mapping(&tree["spec"]["resources"]["requests"]);
            return vec![Self { r#type: "PersistentVolumeClaim", limits: requests.clone(), requests }];
        }
        let container = |container: &Value| Self {
            r#type: "Container",
            requests: amounts::of_mapping(&container["resources"]["requests"]),
            limits: amounts::of_mapping(&container["resources"]["limits"]),
        };
        let pod = Self {
            r#type: "Pod",
            requests: amounts::of_pod(tree, "requests"),
            limits: amounts::of_pod(tree, "limits"),
        };
        amounts::containers(tree).map(container).chain([pod]).collect()
    }

    /// The end of a sentence that starts with the range.
    fn check(&self, bounds: &Value) -> Result<(), String> {
        let Self { r#type, requests, limits } = self;
        let stated = |name: &str| requests.get(name).into_iter().chain(limits.get(name)).copied();
        for (name, min) in quantities(&bounds["min"]) {
            if !requests.contains_key(name) || stated(name).any(|amount| amount < min) {
                return Err(format!(
                    "needs a request of at least {} {name} for each {type}",
                    text(&bounds["min"][name])
                ));
            }
        }
        for (name, max) in quantities(&bounds["max"]) {
            if !limits.contains_key(name) || stated(name).any(|amount| amount > max) {
                return Err(format!("needs a limit of at most {} {name} for each {type}", text(&bounds["max"][name])));
            }
        }
        for (name, ratio) in quantities(&bounds["maxLimitRequestRatio"]) {
            let [request, limit] = [requests, limits].map(|all| all.get(name).map_or(0, |it| i128::from(it.millis())));
            if request == 0 || limit == 0 || limit * 1000 > request * i128::from(ratio.millis()) {
                let ratio = text(&bounds["maxLimitRequestRatio"][name]);
                return Err(format!("needs a limit of at most {ratio} times the request of {name} for each {type}"));
            }
        }
        // A default limit can be below what a container requests, and such a pod is invalid.
        let mut defaults = quantities(&bounds["default"]).filter(|(name, default)| limits.get(*name) == Some(default));
        match defaults.find(|(name, default)| requests.get(*name) > Some(default)) {
            Some((name, _)) => {
                Err(format!("gives a limit of {} {name}, which is below the request", text(&bounds["default"][name])))
            }
            None => Ok(()),
        }
    }
}

impl Ranges {
    pub fn new(objects: &[Object]) -> Result<Self> {
        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        for object in objects.iter().filter(|object| object.is(BuiltIn::LimitRange)) {
            let range = |bounds: &Value| Range { name: object.name().into(), bounds: bounds.clone() };
            let tree = object.tree()?;
            by_namespace
                .entry(object.namespace().to_owned())
                .or_default()
                .extend(items(&tree["spec"]["limits"]).iter().map(range));
        }
        Ok(Self { by_namespace })
    }

    /// Takes a pod or a claim that has its defaults. An error says why it is refused.
    pub fn check(&self, tree: &Value) -> Result<(), String> {
        let Some(ranges) = self.by_namespace.get(text(&tree["metadata"]["namespace"])) else { return Ok(()) };
        for subject in Subject::all_in(tree) {
            for Range { name, bounds } in ranges.iter().filter(|range| range.bounds["type"] == subject.r#type) {
                subject.check(bounds).map_err(|why| format!("LimitRange {name} {why}"))?;
            }
        }
        Ok(())
    }
}
