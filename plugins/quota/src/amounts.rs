//! Amounts of resources and devices.

use std::rc::Rc;

/// This prefix and a DeviceClass's name make the resource that counts devices of that class.
pub const DEVICE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// By resource, with CPU in millicores. There are few, so a list is faster than a map.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Amounts(Vec<(Rc<str>, i64)>);

impl Amounts {
    /// `None` if the resource is not named.
    pub fn named(&self, resource: &str) -> Option<i64> {
        self.0.iter().find(|(name, _)| **name == *resource).map(|(_, amount)| *amount)
    }

    pub fn get(&self, resource: &str) -> i64 {
        self.named(resource).unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> + Clone {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// The resources of which there is some.
    pub fn used(&self) -> impl Iterator<Item = (&str, i64)> + Clone {
        self.iter().filter(|(_, amount)| *amount > 0)
    }

    /// The sum wraps, so that what was added can always be taken away again.
    pub fn add_one(&mut self, resource: &str, amount: i64) {
        match self.0.iter_mut().find(|(name, _)| **name == *resource) {
            Some((_, total)) => *total = total.wrapping_add(amount),
            None => self.0.push((resource.into(), amount)),
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.add_one(resource, amount);
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.add_one(resource, amount.wrapping_neg());
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        sum.add(other);
        sum
    }

    /// Raises each amount to at least that of `other`.
    pub fn raise(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            self.add_one(resource, amount.saturating_sub(self.get(resource)).max(0));
        }
    }

    /// Lowers each amount to at most that of `other`. A resource that is not named has no bound.
    pub fn lower(&mut self, other: &Self) {
        for (resource, amount) in other.iter() {
            let change = self.named(resource).map_or(amount, |own| amount.saturating_sub(own).min(0));
            self.add_one(resource, change);
        }
    }

    /// As bounds: whether the request stays within them. Only what is requested counts, and only if it is named here.
    pub fn admits(&self, used: &Self, request: &Self) -> bool {
        let stays_within = |(resource, amount): (&str, i64)| {
            self.named(resource).is_none_or(|bound| used.get(resource).saturating_add(amount) <= bound)
        };
        request.used().all(stays_within)
    }

    /// How much more there is than `other` has, of the resources of which there is more.
    pub fn beyond(&self, other: &Self) -> Self {
        let rests = self.iter().map(|(resource, amount)| (resource, amount.saturating_sub(other.get(resource))));
        rests.filter(|(_, rest)| *rest > 0).collect()
    }

    pub fn is_nothing(&self) -> bool {
        self.used().next().is_none()
    }

    /// Whether both have some of any one resource.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.used().any(|(resource, _)| other.get(resource) > 0)
    }

    /// Whether there is at least as much of everything that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other.used().all(|(resource, amount)| self.get(resource) >= amount)
    }

    pub fn add_resources(&mut self, resources: berth_sdk::Resources) {
        self.add_one("cpu", resources.cpu_millis);
        self.add_one("memory", resources.memory);
        self.add_one("ephemeral-storage", resources.ephemeral_storage);
        self.add_one("pods", resources.pods);
        for scalar in resources.scalars() {
            self.add_one(scalar.name(), scalar.value());
        }
    }

    pub fn add_devices(&mut self, class: &str, count: i64) {
        self.add_one(&format!("{DEVICE_PREFIX}{class}"), count);
    }
}

impl<'a> FromIterator<(&'a str, i64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (&'a str, i64)>>(amounts: I) -> Self {
        let mut total = Self::default();
        for (resource, amount) in amounts {
            total.add_one(resource, amount);
        }
        total
    }
}

/// The amount as a user would write it.
pub fn quantity(resource: &str, amount: i64) -> String {
    if resource == "cpu" {
        return if amount % 1000 == 0 { (amount / 1000).to_string() } else { format!("{amount}m") };
    }
    let is_in_bytes = ["memory", "ephemeral-storage"].contains(&resource) || resource.starts_with("hugepages-");
    let units = [("Ti", 1_i64 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
    match units.into_iter().find(|(_, size)| is_in_bytes && amount != 0 && amount % size == 0) {
        Some((suffix, size)) => format!("{}{suffix}", amount / size),
        None => amount.to_string(),
    }
}
