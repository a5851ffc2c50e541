//! The `ScheduleAnyway` constraints.

use std::rc::Rc;

use berth_sdk::{Cycle, MAX_NODE_SCORE, Node, Nodes};

use super::constraints::{Constraint, HOSTNAME};
use super::counting::{Inclusion, count_pods};
use crate::arithmetic::{bounds, percent};
use crate::domains::{Counts, DomainCache, Domains, NO_DOMAIN};

/// The raw score of a node that lacks a label. It ends up with 0, and does not affect the others.
const IGNORED: i64 = -1;

struct Term {
    counts: Counts,
    /// Makes a pod count for more where there are more domains to spread over.
    weight: f64,
    /// Waters the differences down where more skew is allowed.
    offset: f64,
}

/// How crowded each domain is with the pods that the constraints select.
pub struct Crowding {
    needs_every_label: bool,
    terms: Vec<Term>,
}

/// A node without the label is counted with those whose value is empty.
#[inline]
fn domain_or_blank(domains: &Domains, node: Node) -> usize {
    match domains.of(node) {
        NO_DOMAIN if node.is_present() => domains.blank,
        domain => domain,
    }
}

fn count_domains<'a>(domains: &Domains, nodes: impl Iterator<Item = Node<'a>>, may_lack_label: bool) -> usize {
    let possible = domains.len + usize::from(may_lack_label && !domains.is_complete && domains.blank == NO_DOMAIN);
    let mut seen = vec![false; domains.len + 1];
    let is_new = |domain: &usize| seen.get_mut(*domain).is_some_and(|seen| !std::mem::replace(seen, true));
    nodes.map(|node| domain_or_blank(domains, node)).filter(is_new).take(possible).count()
}

impl Crowding {
    pub fn new(
        cycle: &Cycle,
        constraints: &[Constraint],
        needs_every_label: bool,
        feasible: Nodes,
        cache: &DomainCache,
    ) -> Self {
        let domains = Vec::from_iter(constraints.iter().map(|constraint| match constraint.topology_key.as_str() {
            HOSTNAME => cache.by_node(cycle.cluster(), HOSTNAME),
            key => cache.by_value(cycle.cluster(), key),
        }));
        let inclusion = Inclusion::new(cycle, if needs_every_label { &domains } else { &[] });
        let scored = || feasible.iter().filter(|node| inclusion.has_labels(*node));
        let term = |(constraint, domains): (&Constraint, &Rc<Domains>)| {
            let (counts, size) = if constraint.topology_key == HOSTNAME {
                // A node's own pods count whatever the inclusion policies say.
                let size = if inclusion.all_have_labels() { feasible.len() } else { scored().count() };
                (count_pods(cycle, constraint, domains, |node| domains.of(node)), size)
            } else {
                let includes = |node: Node| inclusion.includes(constraint, cycle.pod(), node);
                let place = |node: Node| if includes(node) { domain_or_blank(domains, node) } else { NO_DOMAIN };
                (count_pods(cycle, constraint, domains, place), count_domains(domains, scored(), !needs_every_label))
            };
            Term { counts, weight: ((size + 2) as f64).ln(), offset: (constraint.max_skew - 1).max(0) as f64 }
        };
        Self { needs_every_label, terms: constraints.iter().zip(&domains).map(term).collect() }
    }

    /// The raw score: the lower, the better.
    #[inline]
    pub fn around(&self, node: Node) -> i64 {
        let mut sum = 0.0;
        for term in &self.terms {
            match term.counts.domains.of(node) {
                NO_DOMAIN if self.needs_every_label => return IGNORED,
                NO_DOMAIN => {}
                domain => sum += term.counts.original(domain) as f64 * term.weight + term.offset,
            }
        }
        // The sum is 0 or above a half, where this equals `round` and needs no library call.
        (sum + 0.5) as i64
    }
}

pub fn normalize(scores: &mut [i64]) {
    let (lowest, highest) = bounds(scores.iter().copied().filter(|score| *score != IGNORED));
    for score in scores {
        *score = match *score {
            IGNORED => 0,
            _ if highest == 0 => MAX_NODE_SCORE,
            raw => percent(highest - raw + lowest, highest),
        };
    }
}
