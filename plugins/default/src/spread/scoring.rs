//! The `ScheduleAnyway` constraints.

use std::rc::Rc;

use berth_sdk::{Cycle, MAX_NODE_SCORE, Node, Nodes};

use super::constraints::{Constraint, HOSTNAME};
use super::counting::{Inclusion, count_pods};
use crate::arithmetic::{bounds, percent};
use crate::counts::Counts;
use crate::domains::{DomainCache, Domains, NO_DOMAIN};

/// The raw score of a node that lacks a label. Such a node ends up with 0, and does not affect the others.
const IGNORED: i64 = -1;

#[derive(Clone)]
struct Term {
    counts: Counts,
    /// Makes a pod count for more where there are more domains to spread over.
    weight: f64,
    /// Waters the differences down where more skew is allowed.
    offset: f64,
}

/// How crowded each domain is with the pods that the constraints select.
#[derive(Clone)]
pub struct Crowding {
    needs_every_label: bool,
    inclusion: Rc<Inclusion>,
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

fn domains_of(cycle: &Cycle, constraint: &Constraint, cache: &DomainCache) -> Rc<Domains> {
    match constraint.topology_key.as_str() {
        HOSTNAME => cache.by_node(cycle.cluster(), HOSTNAME),
        key => cache.by_value(cycle.cluster(), key),
    }
}

impl Crowding {
    /// The result cannot score until it has been [weighed](Self::weigh).
    pub fn new(cycle: &Cycle, constraints: &[Constraint], needs_every_label: bool, cache: &DomainCache) -> Self {
        let domains = Vec::from_iter(constraints.iter().map(|constraint| domains_of(cycle, constraint, cache)));
        let inclusion = Inclusion::new(cycle, if needs_every_label { &domains } else { &[] });
        let mut terms = Vec::new();
        for (constraint, domains) in constraints.iter().zip(&domains) {
            let counts = if constraint.topology_key == HOSTNAME {
                // A node's own pods count whatever the inclusion policies say.
                count_pods(cycle, constraint, domains, |node| domains.of(node))
            } else {
                let includes = |node: Node| inclusion.includes(constraint, cycle.pod(), node);
                let place = |node: Node| if includes(node) { domain_or_blank(domains, node) } else { NO_DOMAIN };
                count_pods(cycle, constraint, domains, place)
            };
            terms.push(Term { counts, weight: 0.0, offset: (constraint.max_skew - 1).max(0) as f64 });
        }
        Self { needs_every_label, inclusion: Rc::new(inclusion), terms }
    }

    pub fn counts(&self) -> impl Iterator<Item = &Counts> {
        self.terms.iter().map(|term| &term.counts)
    }

    pub fn weigh(&mut self, feasible: Nodes) {
        for position in 0..self.terms.len() {
            let size = self.count_domains(&self.terms[position].counts.domains, feasible);
            self.terms[position].weight = ((size + 2) as f64).ln();
        }
    }

    /// How many domains there are among the feasible nodes that get a score.
    fn count_domains(&self, domains: &Domains, feasible: Nodes) -> usize {
        let scored = feasible.iter().zip(feasible.group_sizes()).filter(|(node, _)| self.inclusion.has_labels(*node));
        if domains.key == HOSTNAME {
            return scored.map(|(_, size)| size).sum();
        }
        if domains.are_single_nodes() {
            let mut labelled = 0;
            let mut has_unlabelled = false;
            for (node, size) in scored {
                match domains.of(node) {
                    NO_DOMAIN => has_unlabelled = true,
                    _ => labelled += size,
                }
            }
            return labelled + usize::from(has_unlabelled);
        }
        let has_extra_domain = !self.needs_every_label && !domains.is_complete && domains.blank == NO_DOMAIN;
        let mut seen = vec![false; domains.len + 1];
        let is_new = |domain: &usize| !std::mem::replace(&mut seen[*domain], true);
        let new_domains = scored.map(|(node, _)| domain_or_blank(domains, node)).filter(is_new);
        new_domains.take(domains.len + usize::from(has_extra_domain)).count()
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
