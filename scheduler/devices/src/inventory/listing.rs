//! A device, with what follows for it from the classes and the taint rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::counters::{CounterIndex, CounterUse, Membership};
use crate::api::{Class, Device, Slice, Taint, TaintRule};
use crate::selector::{Selectors, Subject, all_select};

pub struct Listed {
    pub slice: Arc<Slice>,
    position: usize,
    /// A small number that no other device has.
    pub index: u32,
    /// Only those that keep pods off.
    pub taints: Vec<Taint>,
    pub classes: Vec<String>,
    /// `None` if it names a counter that its pool lacks.
    pub counters: Option<Vec<CounterUse>>,
    pub memberships: Vec<Membership>,
}

impl Listed {
    pub fn device(&self) -> &Device {
        &self.slice.devices[self.position]
    }

    pub fn subject(&self, numbering: u64) -> Subject<'_> {
        Subject { driver: &self.slice.driver, device: self.device(), index: self.index, numbering }
    }

    pub fn is_usable(&self) -> bool {
        self.counters.is_some()
    }
}

/// Hands out the devices' indexes.
#[derive(Default)]
pub struct Indexes {
    free: Vec<u32>,
    count: u32,
    numbering: u64,
}

impl Indexes {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }

    pub fn give_back(&mut self, devices: &[Listed]) {
        self.free.extend(devices.iter().rev().map(|listed| listed.index));
        self.numbering += 1;
    }

    /// Changes whenever a device has come, gone or changed.
    pub fn numbering(&self) -> u64 {
        self.numbering
    }
}

/// What applies to the devices of every pool.
#[derive(Default)]
pub struct Policies {
    pub classes: BTreeMap<String, Arc<Class>>,
    /// By API version and name.
    pub taint_rules: BTreeMap<String, Arc<TaintRule>>,
    pub selectors: Selectors,
}

impl Policies {
    pub fn list(&self, slice: &Arc<Slice>, position: usize, counters: &CounterIndex, indexes: &mut Indexes) -> Listed {
        let device = &slice.devices[position];
        let mut listed = Listed {
            slice: Arc::clone(slice),
            position,
            index: indexes.take(),
            taints: Vec::new(),
            classes: Vec::new(),
            counters: counters.uses_of(slice, device),
            memberships: counters.memberships_of(slice, device),
        };
        let subject = listed.subject(indexes.numbering);
        let is_member = |class: &Class| all_select(&self.selectors.compile_all(&class.selectors), subject);
        listed.classes =
            self.classes.iter().filter(|(_, class)| is_member(class)).map(|(name, _)| name.clone()).collect();

        let rules = self.taint_rules.values().filter(|rule| self.applies(rule, &listed, indexes.numbering));
        let taints = listed.device().taints.iter().chain(rules.map(|rule| &rule.taint));
        listed.taints = taints.filter(|taint| taint.keeps_pods_off()).cloned().collect();
        listed
    }

    fn applies(&self, rule: &TaintRule, listed: &Listed, numbering: u64) -> bool {
        let Some(selector) = &rule.device_selector else { return false };
        let allows = |wanted: &Option<String>, actual: &str| wanted.as_ref().is_none_or(|wanted| wanted == actual);
        allows(&selector.driver, &listed.slice.driver)
            && allows(&selector.pool, &listed.slice.pool.name)
            && allows(&selector.device, &listed.device().name)
            && selector.device_class_name.as_ref().is_none_or(|class| listed.classes.contains(class))
            && all_select(&self.selectors.compile_all(&selector.selectors), listed.subject(numbering))
    }
}
