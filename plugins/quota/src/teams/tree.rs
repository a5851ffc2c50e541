//! All teams, and which of them a pod belongs to. A fault in one object holds up only its team and those below it.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::queue::ROOT;
use super::team::Team;
use super::terms::{Terms, Written, first_above};
use crate::amounts::{Amounts, quantity};

const MAX_DEPTH: usize = 16;
/// Volcano's API gives this queue to a PodGroup that names none, so it need not exist.
const DEFAULT: &str = "default";

/// What a namespace says. An error is a sentence for its pods.
#[derive(PartialEq, Eq)]
pub struct Assignment {
    pub namespace: String,
    pub queue: Result<String, String>,
}

pub enum Membership<'t> {
    In(&'t Rc<Team>),
    NoTeam,
    MissingQueue(&'t str),
    /// With a sentence for the pod.
    Unclear(&'t str),
}

impl<'t> Membership<'t> {
    pub fn team(self) -> Option<&'t Rc<Team>> {
        if let Self::In(team) = self { Some(team) } else { None }
    }
}

#[derive(Default)]
pub struct Teams {
    /// Parents come before their children.
    all: Vec<Rc<Team>>,
    queues: FxHashMap<String, Rc<Team>>,
    /// By namespace.
    quotas: FxHashMap<String, Rc<Team>>,
    assignments: FxHashMap<String, Rc<Assignment>>,
}

/// A team whose place is yet to be worked out.
struct Draft<'w> {
    written: &'w Written,
    terms: Terms,
    /// The name of a queue that exists. `None` at the top, and where the tree is broken.
    parent: Option<&'w str>,
    depth: usize,
    problem: Option<String>,
    /// What its children have in all. `None` if it has none.
    children: Option<Promises>,
}

#[derive(Clone, Default)]
struct Promises {
    min: Amounts,
    guarantee: Amounts,
}

impl Promises {
    fn add(&mut self, terms: &Terms) {
        self.min.add(&terms.min);
        self.guarantee.add(&terms.guarantee);
    }
}

/// How many ancestors the queue has. An error is the rest of a sentence that starts with its title.
fn depth_of(queue: &Written, by_name: &BTreeMap<&str, &Written>) -> Result<usize, String> {
    let mut path = vec![queue.team.as_str()];
    let mut current = queue;
    while let Some(name) = current.parent.as_deref() {
        let is_cycle = path.contains(&name);
        path.push(name);
        current = match by_name.get(name) {
            _ if is_cycle => return Err(format!("has a cycle of parents above it: {}", path.join(", "))),
            _ if path.len() > MAX_DEPTH + 1 => return Err(format!("has more than {MAX_DEPTH} queues above it")),
            Some(parent) => parent,
            None if name == ROOT => return Ok(path.len() - 2),
            None => return Err(format!("is below the Queue {name}, which does not exist")),
        };
    }
    Ok(path.len() - 1)
}

impl<'w> Draft<'w> {
    fn new(written: &'w Written) -> Self {
        let problem = written.terms.as_ref().err().map(|problem| format!("{} is invalid: {problem}", written.title));
        let terms = written.terms.clone().unwrap_or_default();
        let problem = problem.or_else(|| terms.is_closed.then(|| format!("{} is closed", written.title)));
        Self { written, terms, parent: None, depth: 0, problem, children: None }
    }

    fn of_queue(written: &'w Written, by_name: &BTreeMap<&str, &Written>) -> Self {
        let mut draft = Self::new(written);
        match depth_of(written, by_name) {
            Ok(depth) => {
                draft.depth = depth;
                draft.parent = written.parent.as_deref().filter(|_| depth > 0);
            }
            Err(problem) => draft.problem = Some(format!("{} {problem}", written.title)),
        }
        if written.team == ROOT {
            // The root stands for the whole cluster, so nobody is left to take its share back from.
            draft.terms = Terms { max: draft.terms.max, ..Terms::default() };
        }
        draft
    }

    /// Where its own `min` is silent, a parent has what its children are promised.
    fn take_over_promises(&mut self) {
        let Some(children) = self.children.as_ref().filter(|_| self.written.team != ROOT) else { return };
        let unnamed = children.min.iter().filter(|(resource, _)| self.terms.min.named(resource).is_none()).collect();
        self.terms.min.add(&unnamed);
        self.terms.guarantee.raise(&children.guarantee);
    }

    /// A sentence for the children, if they are promised more than the parent has.
    fn overcommitment(&self) -> Option<String> {
        let promised = &self.children.as_ref()?.min;
        let mut bounds = self.terms.min.clone();
        bounds.lower(&self.terms.max);
        let resource = first_above(promised, &bounds)?;
        let [promised, has] = [promised, &bounds].map(|amounts| quantity(resource, amounts.get(resource)));
        Some(format!(
            "the children of {} are promised {promised} {resource}, and it has only {has}",
            self.written.title
        ))
    }
}

/// Parents come first.
fn draft_queues(queues: &[Rc<Written>]) -> Vec<Draft<'_>> {
    let by_name = BTreeMap::from_iter(queues.iter().map(|queue| (queue.team.as_str(), &**queue)));
    let mut drafts = Vec::from_iter(by_name.values().map(|queue| Draft::of_queue(queue, &by_name)));
    drafts.sort_by_key(|draft| draft.depth);
    let mut promises = FxHashMap::<&str, Promises>::default();
    for draft in drafts.iter_mut().rev() {
        draft.children = promises.remove(draft.written.team.as_str());
        draft.take_over_promises();
        if let Some(parent) = draft.parent {
            promises.entry(parent).or_default().add(&draft.terms);
        }
    }
    drafts
}

/// One for each namespace that has any.
fn draft_quotas(quotas: &[Rc<Written>]) -> Vec<Draft<'_>> {
    let mut sorted = Vec::from_iter(quotas.iter().map(|quota| &**quota));
    sorted.sort_by_key(|quota| (&quota.team, &quota.title));
    let mut drafts = Vec::new();
    for of_namespace in sorted.chunk_by(|one, other| one.team == other.team) {
        let mut draft = Draft::new(of_namespace[0]);
        if let [first, _, ..] = of_namespace {
            let count = of_namespace.len();
            draft.problem = Some(format!("namespace {} has {count} ElasticQuotas, and may have one", first.team));
        }
        drafts.push(draft);
    }
    drafts
}

impl Teams {
    pub fn new(queues: &[Rc<Written>], quotas: &[Rc<Written>], assignments: &[Rc<Assignment>]) -> Self {
        let queues = draft_queues(queues);
        let parents = FxHashMap::from_iter(queues.iter().map(|draft| (draft.written.team.as_str(), draft)));
        let mut at_the_top = Promises::default();
        for draft in queues.iter().filter(|draft| draft.parent.is_none()) {
            at_the_top.add(&draft.terms);
        }

        let assignments = assignments.iter().map(|it| (it.namespace.clone(), Rc::clone(it))).collect();
        let mut teams = Self { assignments, ..Self::default() };
        for draft in &queues {
            let parent = draft.parent.and_then(|name| parents.get(name).copied());
            let family = parent.and_then(|parent| parent.children.as_ref()).unwrap_or(&at_the_top);
            let team = teams.add(draft, family, parent.and_then(Draft::overcommitment), draft.written.terms.is_ok());
            teams.queues.insert(team.name.clone(), team);
        }
        // An ElasticQuota is a sibling of the queues below the root.
        let below_root = parents.get(ROOT).and_then(|root| root.children.as_ref()).unwrap_or(&at_the_top);
        for draft in draft_quotas(quotas) {
            let team = teams.add(&draft, below_root, None, draft.problem.is_none());
            teams.quotas.insert(team.name.clone(), team);
        }
        teams
    }

    /// `family` is what the team and its siblings are promised.
    fn add(&mut self, draft: &Draft, family: &Promises, overcommitment: Option<String>, is_readable: bool) -> Rc<Team> {
        let parent = draft.parent.and_then(|name| self.queues.get(name)).cloned();
        let inherited = || parent.as_ref()?.problem.clone();
        let team = Rc::new(Team {
            index: self.all.len(),
            name: draft.written.team.clone(),
            title: draft.written.title.clone(),
            terms: draft.terms.clone(),
            withheld: family.guarantee.beyond(&draft.terms.guarantee),
            has_children: draft.children.is_some(),
            is_readable,
            problem: draft.problem.clone().or_else(inherited).or(overcommitment),
            parent,
        });
        self.all.push(Rc::clone(&team));
        team
    }

    pub fn all(&self) -> &[Rc<Team>] {
        &self.all
    }

    pub fn queue(&self, name: &str) -> Option<&Rc<Team>> {
        self.queues.get(name)
    }

    pub fn quota_in(&self, namespace: &str) -> Option<&Rc<Team>> {
        self.quotas.get(namespace)
    }

    /// A namespace's queue comes first, then its ElasticQuota, and last the queue that the pod asks for.
    pub fn membership<'t>(&'t self, namespace: &str, wish: Option<&'t str>) -> Membership<'t> {
        let assigned = match self.assignments.get(namespace).map(|assignment| &assignment.queue) {
            Some(Err(problem)) => return Membership::Unclear(problem),
            Some(Ok(queue)) => Some(queue.as_str()),
            None => None,
        };
        if let Some(team) = assigned.and_then(|name| self.queue(name)).or_else(|| self.quota_in(namespace)) {
            return Membership::In(team);
        }
        match assigned.or(wish).map(|name| (name, self.queue(name))) {
            Some((_, Some(team))) => Membership::In(team),
            None | Some((DEFAULT, None)) => Membership::NoTeam,
            Some((name, None)) => Membership::MissingQueue(name),
        }
    }
}
