//! Members of a group that must stay closer together than the rest.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_abi::Pod;
use berth_abi::group::PartRecord;

use crate::domain::Domain;

/// Some of a [`Group`](crate::Group)'s pending members, which go to one domain of their own.
#[must_use]
pub struct Part<'a> {
    name: String,
    members: Vec<Pod<'a>>,
    domains: Rc<[Domain]>,
    parts: Vec<Part<'a>>,
}

impl<'a> Part<'a> {
    /// The domains are tried in order, and there must be at least one. Parts may share the list, and may go to the same
    /// domain. The name is for messages.
    pub fn new(name: impl Into<String>, members: Vec<Pod<'a>>, domains: Rc<[Domain]>) -> Self {
        Self { name: name.into(), members, domains, parts: Vec::new() }
    }

    /// A part whose members are those of these smaller parts, each of which lies within this part's domain.
    pub fn of_parts(name: impl Into<String>, parts: Vec<Self>, domains: Rc<[Domain]>) -> Self {
        Self { name: name.into(), members: Vec::new(), domains, parts }
    }
}

/// Writes parts, and numbers their lists of domains.
pub(crate) struct PartWriter<'a> {
    /// Each member's position in the group, by its UID.
    positions: BTreeMap<&'a str, u32>,
    lists: Vec<Rc<[Domain]>>,
    written: u32,
}

impl<'a> PartWriter<'a> {
    pub fn new(members: &[Pod<'a>]) -> Self {
        Self { positions: members.iter().map(Pod::uid).zip(0..).collect(), lists: Vec::new(), written: 0 }
    }

    pub fn put(&mut self, parts: &[Part], parent: Option<u32>, output: &mut Vec<u8>) {
        for part in parts {
            let members = part.members.iter().filter_map(|member| self.positions.get(member.uid()).copied()).collect();
            PartRecord { name: part.name.clone(), parent, list: self.number_of(&part.domains), members }.put(output);
            let position = self.written;
            self.written += 1;
            self.put(&part.parts, Some(position), output);
        }
    }

    /// In the order of their numbers.
    pub fn into_lists(self) -> Vec<Rc<[Domain]>> {
        self.lists
    }

    fn number_of(&mut self, domains: &Rc<[Domain]>) -> u32 {
        let known = self.lists.iter().position(|list| Rc::ptr_eq(list, domains));
        if known.is_none() {
            self.lists.push(Rc::clone(domains));
        }
        known.unwrap_or(self.lists.len() - 1) as u32
    }
}
