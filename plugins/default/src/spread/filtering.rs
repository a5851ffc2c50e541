//! The `DoNotSchedule` constraints.

use std::rc::Rc;

use berth_sdk::{Cycle, Node, Pod, Status};

use super::constraints::Constraint;
use super::counting::{Inclusion, count_pods};
use crate::counts::Counts;
use crate::domains::{DomainCache, Domains, NO_DOMAIN};

/// What no dry run changes about one constraint.
struct Basis {
    constraint: Constraint,
    /// The domains that have an included node; `None` if all do.
    eligible: Option<Vec<usize>>,
    /// `maxSkew`, less one if the pod itself would count.
    allowance: i64,
    /// With fewer domains than `minDomains`, the emptiest counts as having no pods.
    has_enough_domains: bool,
    /// The pods in the emptiest eligible domain, and how many domains are that empty.
    fewest: (i64, usize),
}

#[derive(Clone)]
struct Limit {
    basis: Rc<Basis>,
    counts: Counts,
    /// The most pods that a domain may have and still take this one.
    most: i64,
}

/// The lowest count among the eligible domains, and how many have it.
fn fewest(eligible: Option<&[usize]>, counts: &Counts) -> (i64, usize) {
    let step = |(fewest, times): (i64, usize), domain| match counts.get(domain) {
        count if count < fewest => (count, 1),
        count => (fewest, times + usize::from(count == fewest)),
    };
    let none = (i32::MAX.into(), 0);
    match eligible {
        Some(domains) => domains.iter().copied().fold(none, step),
        None => (1..counts.domains.len + 1).fold(none, step),
    }
}

impl Limit {
    fn new(cycle: &Cycle, constraint: Constraint, domains: &Rc<Domains>, inclusion: &Inclusion) -> Self {
        let includes_all = inclusion.includes_all(&constraint);
        let includes = |node: Node| includes_all || inclusion.includes(&constraint, cycle.pod(), node);
        let counts =
            count_pods(cycle, &constraint, domains, |node| if includes(node) { domains.of(node) } else { NO_DOMAIN });
        let eligible = (!includes_all).then(|| {
            let (mut is_listed, mut eligible) = (vec![false; domains.len + 1], Vec::new());
            for node in cycle.cluster().nodes() {
                let domain = domains.of(node);
                if let Some(is_listed) = is_listed.get_mut(domain).filter(|listed| !**listed && includes(node)) {
                    *is_listed = true;
                    eligible.push(domain);
                    if eligible.len() == domains.len {
                        break;
                    }
                }
            }
            eligible
        });
        let eligible_count = eligible.as_ref().map_or(domains.len, Vec::len);
        let fewest = match counts.single_nodes() {
            Some(occupied) if occupied.len() < eligible_count => (0, eligible_count - occupied.len()),
            _ => fewest(eligible.as_deref(), &counts),
        };
        let basis = Basis {
            allowance: constraint.max_skew - i64::from(constraint.selects(cycle.pod())),
            has_enough_domains: eligible_count as i64 >= constraint.min_domains,
            fewest,
            eligible,
            constraint,
        };
        let mut limit = Self { basis: Rc::new(basis), counts, most: 0 };
        limit.settle();
        limit
    }

    /// Works `most` out, going through all domains only if each of the emptiest has changed.
    fn settle(&mut self) {
        let (basis, counts) = (&self.basis, &self.counts);
        let (before, times) = basis.fewest;
        let now = if !basis.has_enough_domains {
            0
        } else if counts.changed().filter(|domain| counts.original(*domain) == before).count() < times {
            counts.changed().map(|domain| counts.get(domain)).fold(before, i64::min)
        } else {
            fewest(basis.eligible.as_deref(), counts).0
        };
        self.most = now + basis.allowance;
    }
}

/// How full each domain may be, for each constraint.
#[derive(Clone)]
pub struct Limits {
    inclusion: Rc<Inclusion>,
    limits: Vec<Limit>,
}

impl Limits {
    pub fn new(cycle: &Cycle, constraints: Vec<Constraint>, cache: &DomainCache) -> Self {
        let domains = Vec::from_iter(constraints.iter().map(|it| cache.by_value(cycle.cluster(), &it.topology_key)));
        let inclusion = Rc::new(Inclusion::new(cycle, &domains));
        let limits = constraints.into_iter().zip(&domains);
        let limits = limits.map(|(constraint, domains)| Limit::new(cycle, constraint, domains, &inclusion)).collect();
        Self { inclusion, limits }
    }

    pub fn counts(&self) -> impl Iterator<Item = &Counts> {
        self.limits.iter().map(|limit| &limit.counts)
    }

    #[inline]
    pub fn filter(&self, node: Node) -> Status {
        for limit in &self.limits {
            let domain = limit.counts.domains.of(node);
            if domain == NO_DOMAIN {
                return Status::unresolvable(
                    "node(s) didn't match pod topology spread constraints (missing required label)",
                );
            }
            if limit.counts.get(domain) > limit.most {
                return Status::unschedulable("node(s) didn't match pod topology spread constraints");
            }
        }
        Status::SUCCESS
    }

    /// Counts `other` onto the node or off it. Unlike PreFilter, and like kube-scheduler, this makes
    /// no exception for a terminating pod.
    pub fn change(&mut self, cycle: &Cycle, other: Pod, node: Node, amount: i64) {
        if other.namespace() != cycle.pod().namespace() {
            return;
        }
        for limit in &mut self.limits {
            let constraint = &limit.basis.constraint;
            if constraint.selects(other) && self.inclusion.includes(constraint, cycle.pod(), node) {
                limit.counts.change(limit.counts.domains.of(node), amount);
                limit.settle();
            }
        }
    }
}
