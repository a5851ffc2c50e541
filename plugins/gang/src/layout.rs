//! Where a gang's members may go.
//!
//! The group's own domains are those that bind every member. If there are none, they are those of the largest role, since
//! Berth compares victims only between these. Every other role, and every slice, is a part.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use berth_sdk::{Cycle, Domain, Part, Pod};

use crate::annotations::{Annotations, Layer};
use crate::domains::{self, Goal};
use crate::levels::{Level, level_of, levels_of, shared_level};
use crate::members::Members;
use crate::pod_group::PodGroup;
use crate::slices::{self, Ranks};

#[derive(Default)]
pub struct Layout<'a> {
    pub domains: Vec<Domain>,
    /// The members that `domains` do not bind.
    pub unconfined: Vec<Pod<'a>>,
    pub parts: Vec<Part<'a>>,
    /// Some member must be, or would like to be, near others.
    pub has_topology: bool,
}

/// The members that have one set of annotations.
struct Role<'a> {
    annotations: Annotations<'a>,
    members: Members<'a>,
}

/// One layer of a role's slices.
struct Slicing<'a> {
    level: Level<'a>,
    size: usize,
    /// For the slices that have no placed member.
    domains: Rc<[Domain]>,
}

/// Each error is the rest of a sentence that starts with the gang's name.
pub struct Designer<'d, 'a> {
    pub cycle: &'d Cycle<'a>,
    /// The plugin's `topologyLevels`.
    pub configured: &'d [String],
    /// How many of the pending members must be placed.
    pub needed: usize,
    /// The gang has its minimum, so only the cycle's own pod is placed.
    pub is_complete: bool,
}

impl<'a> Designer<'_, 'a> {
    pub fn layout(&self, members: &Members<'a>, pod_group: &PodGroup<'a>) -> Result<Layout<'a>, String> {
        let shared = shared_level(&members.listed(), pod_group);
        let mut roles = self.roles_of(members)?;
        let is_one_role = matches!(&roles[..], [role] if role.members.all().count() == members.all().count());
        let may_lead = |role: &Role| role.annotations.has_level() && (shared.is_empty() || is_one_role);
        let largest =
            (0..roles.len()).filter(|at| may_lead(&roles[*at])).max_by_key(|at| roles[*at].members.pending.len());

        let mut layout = Layout { has_topology: !roles.is_empty() || !shared.is_empty(), ..Layout::default() };
        if let Some(leading) = largest.map(|position| roles.remove(position)) {
            let is_bound = BTreeSet::from_iter(leading.members.pending.iter().map(Pod::uid));
            layout.unconfined = members.pending.iter().copied().filter(|pod| !is_bound.contains(pod.uid())).collect();
            let levels = levels_of(&leading.annotations, &shared, self.configured)?;
            let goal = Goal { needed: self.needed, others: layout.unconfined.len() };
            layout.domains = domains::find(self.cycle, &leading.members, &levels, goal)?;
            layout.parts = self.slices_of(&leading)?;
        } else {
            layout.domains = domains::find(self.cycle, members, &[shared], Goal { needed: self.needed, others: 0 })?;
        }
        for role in &roles {
            layout.parts.extend(self.parts_of(role, members.pending.len())?);
        }
        Ok(layout)
    }

    /// The roles that ask for something, and have a member to place.
    fn roles_of(&self, members: &Members<'a>) -> Result<Vec<Role<'a>>, String> {
        let mut annotations = BTreeMap::new();
        for member in members.all() {
            annotations.extend(Annotations::of(member)?.map(|found| (member.uid(), found)));
        }
        if annotations.is_empty() {
            return Ok(Vec::new());
        }
        let roles = members.grouped_by(|member| annotations.get(member.uid()).copied()).into_iter();
        let roles = roles.filter_map(|(annotations, members)| Some(Role { annotations: annotations?, members }));
        Ok(roles.filter(|role| self.is_to_be_placed(&role.members)).collect())
    }

    fn is_to_be_placed(&self, members: &Members) -> bool {
        members.pending.iter().any(|member| !self.is_complete || member.uid() == self.cycle.pod().uid())
    }

    /// `pending` counts the members of every role.
    fn parts_of(&self, role: &Role<'a>, pending: usize) -> Result<Vec<Part<'a>>, String> {
        let slices = self.slices_of(role)?;
        if !role.annotations.has_level() {
            return Ok(slices);
        }
        let levels = levels_of(&role.annotations, &[], self.configured)?;
        let needed = self.needed.saturating_sub(pending - role.members.pending.len());
        let domains = domains::find(self.cycle, &role.members, &levels, Goal { needed, others: 0 })?;
        Ok(vec![part("role", &role.members, slices, domains.into())])
    }

    fn slices_of(&self, role: &Role<'a>) -> Result<Vec<Part<'a>>, String> {
        let unplaced = Members { pending: role.members.pending.clone(), placed: Vec::new() };
        let mut layers = Vec::new();
        for Layer { topology, size } in role.annotations.layers()? {
            let level = level_of(&topology, self.configured)?;
            if layers.last().is_some_and(|wider: &Slicing| wider.level.len() >= level.len()) {
                return Err(format!(
                    "has a layer of slices at {topology:?}, which is no narrower than the one before it"
                ));
            }
            layers.push(Slicing { domains: self.domains_of_slice(&unplaced, &level)?, level, size });
        }
        let ranks = if layers.is_empty() { None } else { Ranks::of(&role.members) };
        self.slice(&role.members, ranks.as_ref(), &layers)
    }

    fn slice(&self, members: &Members<'a>, ranks: Option<&Ranks>, layers: &[Slicing]) -> Result<Vec<Part<'a>>, String> {
        let Some((layer, narrower)) = layers.split_first() else { return Ok(Vec::new()) };
        let mut parts = Vec::new();
        for slice in slices::cut(members, ranks, &layer.level, layer.size).iter().filter(|it| self.is_to_be_placed(it))
        {
            let domains = if slice.placed.is_empty() {
                Rc::clone(&layer.domains)
            } else {
                self.domains_of_slice(slice, &layer.level)?
            };
            parts.push(part("slice", slice, self.slice(slice, ranks, narrower)?, domains));
        }
        Ok(parts)
    }

    fn domains_of_slice(&self, members: &Members<'a>, level: &Level) -> Result<Rc<[Domain]>, String> {
        Ok(domains::find(self.cycle, members, std::slice::from_ref(level), Goal { needed: 1, others: 0 })?.into())
    }
}

fn part<'a>(word: &str, members: &Members<'a>, slices: Vec<Part<'a>>, domains: Rc<[Domain]>) -> Part<'a> {
    let name = format!("the {word} of {}", members.pending.iter().map(Pod::name).min().unwrap_or_default());
    if slices.is_empty() {
        Part::new(name, members.pending.clone(), domains)
    } else {
        Part::of_parts(name, slices, domains)
    }
}
