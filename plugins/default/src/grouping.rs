//! Which nodes are alike to a plugin that judges them by counts in their topology domains.
//!
//! Nodes are grouped by their domains. Where each node is its own domain, they are grouped only by
//! whether they have the label, and the few with a count are marked.

use std::rc::Rc;

use berth_sdk::{Node, Reuse, Signature};

use crate::counts::Counts;
use crate::domains::{Domains, NO_DOMAIN};

/// A node's group is a number with one digit for each division into domains.
#[derive(Clone, Default)]
pub struct Grouping(Vec<Rc<Domains>>);

fn digits(domains: &Domains) -> usize {
    if domains.are_single_nodes() { 2 } else { domains.len + 1 }
}

impl Grouping {
    /// Signs for answers that depend on these counts alone.
    pub fn sign<'a>(&mut self, all: impl Iterator<Item = &'a Counts>, signature: &mut Signature) -> Reuse {
        self.0.clear();
        for counts in all {
            let domains = &counts.domains;
            if !self.0.iter().any(|known| Rc::ptr_eq(known, domains)) {
                signature.add((&domains.key, domains.are_single_nodes()));
                self.0.push(Rc::clone(domains));
            }
            if let Some(entries) = counts.single_nodes() {
                let nodes = entries.iter().map(|entry| domains.only_node(entry.place).unwrap_or_default());
                signature.mark(nodes.zip(entries.iter().map(|entry| entry.amount as i32)));
            }
        }
        let groups = self.0.iter().try_fold(1_i32, |groups, domains| groups.checked_mul(digits(domains) as i32));
        if groups.is_some() { Reuse::PerGroup } else { Reuse::Never }
    }

    #[inline]
    pub fn group_of(&self, node: Node) -> i32 {
        let mut group = 0;
        for domains in &self.0 {
            let domain = domains.of(node);
            let digit = if domains.are_single_nodes() { usize::from(domain != NO_DOMAIN) } else { domain };
            group = group * digits(domains) + digit;
        }
        group as i32
    }
}
