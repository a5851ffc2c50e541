//! The plugin's hooks.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{
    Cycle, Events, Node, NodeSelectorTerm, Nodes, Operator, OwnedNodeSelectorTerm, Plugin, Reuse, Signature, Status,
    normalize, plugin,
};

use super::args::{Affinity, Args, Preference};
use super::matcher::{Matcher, Tests};

const NAME_FIELD: &str = OwnedNodeSelectorTerm::NAME_FIELD;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Honours the pod's node selector and node affinity, and the profile's `addedAffinity`.
pub struct NodeAffinity {
    added: Affinity,
}

fn check_preferences(preferences: &[Preference]) -> Result<(), String> {
    for (at, each) in preferences.iter().enumerate().filter(|(_, each)| each.weight != 0) {
        each.preference.check().map_err(|error| format!("{PREFERRED}[{at}].preference.{error}"))?;
    }
    Ok(())
}

struct Required {
    added: Matcher,
    own: Matcher,
}

type Preferred = Result<Rc<[(Tests, i64)]>, Status>;

/// Filled on first use, since a profile may leave PreFilter or PreScore out.
#[derive(Clone, Default)]
pub struct State {
    required: OnceCell<Rc<Required>>,
    preferred: OnceCell<Preferred>,
}

/// The only nodes that can match, if every term names its nodes.
fn named_nodes(terms: &[NodeSelectorTerm]) -> Option<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for term in terms {
        let fields = term.match_fields().iter().filter(|it| it.key() == NAME_FIELD && it.operator() == Operator::In);
        names.extend(fields.map(|field| BTreeSet::from_iter(field.values())).reduce(|a, b| &a & &b)?);
    }
    (!terms.is_empty()).then_some(names)
}

fn sign_terms(terms: &[NodeSelectorTerm], signature: &mut Signature) {
    signature.add(terms.len());
    for term in terms {
        signature.add((term.weight(), term.match_expressions().len(), term.match_fields().len()));
        for requirement in term.match_expressions().iter().chain(term.match_fields()) {
            signature.add((requirement.key(), requirement.operator(), requirement.values().len()));
            for value in requirement.values() {
                signature.add(value);
            }
        }
    }
}

#[inline]
fn weight_of(node: Node, preferred: &[(Tests, i64)]) -> i64 {
    preferred.iter().map(|(tests, weight)| i64::from(tests.pass(node)) * weight).sum()
}

impl NodeAffinity {
    fn has_preferences(&self, cycle: &Cycle) -> bool {
        !cycle.pod().preferred_node_affinity().is_empty() || !self.added.preferred.is_empty()
    }

    fn required(&self, cycle: &Cycle) -> Rc<Required> {
        let added = self.added.required.as_ref().map(|added| Matcher::of_terms(cycle.cluster(), &added.terms));
        Rc::new(Required { added: added.unwrap_or_default(), own: Matcher::of_pod(cycle.cluster(), cycle.pod()) })
    }

    fn preferred(&self, cycle: &Cycle) -> Preferred {
        let own = cycle.pod().preferred_node_affinity().iter();
        let own = Vec::from_iter(own.map(|term| Preference { weight: term.weight(), preference: term.into() }));
        check_preferences(&own).map_err(|error| Status::error(format!("spec.affinity.nodeAffinity.{error}")))?;
        let all = own.iter().chain(&self.added.preferred);
        Ok(all
            .filter_map(|each| Some((Tests::compile(cycle.cluster(), &each.preference)?, each.weight.into())))
            .collect())
    }
}

#[plugin(library)]
impl Plugin for NodeAffinity {
    type Config = Args;
    type State = State;
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_LABELS);

    fn new(args: Args) -> Result<Self, String> {
        let added = args.added_affinity.unwrap_or_default();
        for (at, term) in added.required.iter().flat_map(|selector| &selector.terms).enumerate() {
            term.check().map_err(|error| format!("addedAffinity.{REQUIRED}.nodeSelectorTerms[{at}].{error}"))?;
        }
        check_preferences(&added.preferred).map_err(|error| format!("addedAffinity.{error}"))?;
        Ok(Self { added })
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let terms = cycle.pod().required_node_affinity();
        if terms.is_none() && self.added.required.is_none() && cycle.pod().node_selector().is_empty() {
            return Status::SKIP;
        }
        match terms.and_then(named_nodes) {
            Some(names) if names.is_empty() => return Status::unresolvable("pod affinity terms conflict"),
            Some(names) => cycle.limit_to_nodes(names),
            None => {}
        }
        state.required = self.required(cycle).into();
        Status::SUCCESS
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        let required = state.required.get_or_init(|| self.required(cycle));
        if !required.added.matches(node) {
            Status::unresolvable("node(s) didn't match scheduler-enforced node affinity")
        } else if !required.own.matches(node) {
            Status::unresolvable("node(s) didn't match Pod's node affinity/selector")
        } else {
            Status::SUCCESS
        }
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        let pod = cycle.pod();
        signature.add(pod.node_selector().iter().count());
        for label in pod.node_selector().iter() {
            signature.add(label);
        }
        signature.add(pod.required_node_affinity().is_some());
        sign_terms(pod.required_node_affinity().unwrap_or_default(), signature);
        sign_terms(pod.preferred_node_affinity(), signature);
        if !self.has_preferences(cycle) {
            return Reuse::PerNode;
        }
        match state.preferred.get_or_init(|| self.preferred(cycle)) {
            Ok(_) => Reuse::ScorePerGroup,
            Err(_) => Reuse::Never,
        }
    }

    fn node_group(&self, _: &Cycle, state: &State, node: Node) -> i32 {
        let Some(Ok(preferred)) = state.preferred.get() else { return 0 };
        weight_of(node, preferred) as i32
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, _: Nodes) -> Status {
        if !self.has_preferences(cycle) {
            return Status::SKIP;
        }
        state.preferred.get_or_init(|| self.preferred(cycle)).as_ref().err().cloned().unwrap_or(Status::SUCCESS)
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        let terms = state.preferred.get_or_init(|| self.preferred(cycle)).as_ref().map_err(Status::clone)?;
        Ok(weight_of(node, terms))
    }

    fn normalize_score(&self, _: &Cycle, _: &State, _: Nodes, scores: &mut [i64]) -> Status {
        normalize(scores, false);
        Status::SUCCESS
    }
}
