//! A number for each topology domain.

use std::rc::Rc;

use berth_sdk::Node;

use crate::domains::{Domains, NO_DOMAIN};
use crate::sparse::{Entry, Sparse};

#[derive(Clone)]
enum Table {
    /// Empty until something is added.
    Dense(Vec<i64>),
    /// For domains that are single nodes.
    Sparse(Sparse),
}

/// Clones share the table, and keep their own changes beside it.
#[derive(Clone)]
pub struct Counts {
    pub domains: Rc<Domains>,
    table: Rc<Table>,
    changes: Vec<(usize, i64)>,
}

impl Counts {
    pub fn new(domains: Rc<Domains>) -> Self {
        let table = match domains.are_single_nodes() {
            true => Table::Sparse(Sparse::new(domains.len + 1)),
            false => Table::Dense(Vec::new()),
        };
        Self { domains, table: Rc::new(table), changes: Vec::new() }
    }

    /// Adds amounts to the table, and gives how many of the amounts were for a domain.
    #[inline]
    pub fn extend(&mut self, amounts: impl Iterator<Item = (usize, i64)>) -> usize {
        let amounts = amounts.filter(|(domain, _)| *domain != NO_DOMAIN);
        let mut added = 0;
        match Rc::make_mut(&mut self.table) {
            Table::Dense(table) => {
                for (domain, amount) in amounts {
                    if table.is_empty() {
                        *table = vec![0; self.domains.len + 1];
                    }
                    table[domain] = table[domain].saturating_add(amount);
                    added += 1;
                }
            }
            Table::Sparse(sparse) => sparse.extend(amounts.map(|(place, amount)| {
                added += 1;
                Entry { place, amount }
            })),
        }
        added
    }

    /// The domains that something was added to, if domains are single nodes.
    pub fn single_nodes(&self) -> Option<&[Entry]> {
        match &*self.table {
            Table::Dense(_) => None,
            Table::Sparse(sparse) => Some(sparse.entries()),
        }
    }

    /// Changes one domain's number in this clone alone.
    pub fn change(&mut self, domain: usize, amount: i64) {
        match self.changes.iter_mut().find(|(changed, _)| *changed == domain) {
            Some((_, change)) => *change += amount,
            None if domain != NO_DOMAIN => self.changes.push((domain, amount)),
            None => {}
        }
    }

    /// The domains that [`change`](Self::change) has touched.
    pub fn changed(&self) -> impl Iterator<Item = usize> + Clone {
        self.changes.iter().map(|(domain, _)| *domain)
    }

    /// A domain's number before any change.
    #[inline]
    pub fn original(&self, domain: usize) -> i64 {
        match &*self.table {
            Table::Dense(table) => table.get(domain).copied().unwrap_or(0),
            Table::Sparse(sparse) => sparse.get(domain),
        }
    }

    #[inline]
    pub fn get(&self, domain: usize) -> i64 {
        let original = self.original(domain);
        let change = self.changes.iter().find(|(changed, _)| *changed == domain);
        change.map_or(original, |(_, change)| original.saturating_add(*change))
    }

    /// The number of the node's domain; 0 if it is in none.
    #[inline]
    pub fn around(&self, node: Node) -> i64 {
        self.get(self.domains.of(node))
    }
}
