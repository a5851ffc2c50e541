//! A claim's requests, checked, and with their classes and selectors looked up.

use std::rc::Rc;
use std::sync::Arc;

use crate::api::{Claim, Class, Constraint, Mode, Request, Wish};
use crate::inventory::{ClaimKey, Inventory, Listed};
use crate::selector::Selector;

/// As the API server limits one claim.
pub const MAX_DEVICES: usize = 32;

/// Why there is no allocation.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Unschedulable(std::borrow::Cow<'static, str>),
    /// The claim is at fault, and not the node.
    Error(String),
}

impl Refusal {
    pub(crate) fn unschedulable(reason: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self::Unschedulable(reason.into())
    }
}

/// A claim that has no allocation yet.
pub struct Demand {
    pub key: ClaimKey,
    pub claim: Arc<Claim>,
    /// For each request, its `exactly` or each of its `firstAvailable`.
    pub requests: Vec<Vec<Alternative>>,
}

pub struct Alternative {
    claim: Arc<Claim>,
    request: usize,
    /// `None` for `exactly`.
    subrequest: Option<usize>,
    /// As an allocation names it: `request` or `request/subrequest`.
    pub name: String,
    pub class: Arc<Class>,
    class_selectors: Vec<Rc<Selector>>,
    own_selectors: Vec<Rc<Selector>>,
}

impl Demand {
    pub fn new(key: ClaimKey, claim: Arc<Claim>, inventory: &Inventory) -> Result<Self, Refusal> {
        let mut requests = Vec::new();
        for (position, request) in claim.spec().requests.iter().enumerate() {
            let subrequests: Vec<Option<usize>> = match request {
                Request { exactly: Some(_), .. } => vec![None],
                Request { first_available, .. } => (0..first_available.len()).map(Some).collect(),
            };
            if subrequests.is_empty() {
                let name = &request.name;
                return Err(Refusal::unschedulable(format!(
                    "resource claim {key}, request {name}: unknown request type"
                )));
            }
            let alternative = |subrequest| Alternative::new(&key, &claim, position, subrequest, inventory);
            requests.push(subrequests.into_iter().map(alternative).collect::<Result<_, _>>()?);
        }
        let is_unknown = |it: &Constraint| it.match_attribute.is_none() && it.distinct_attribute.is_none();
        if let Some(position) = claim.spec().constraints.iter().position(is_unknown) {
            return Err(Refusal::Error(format!("claim {key}, constraint #{position}: unsupported constraint type")));
        }
        Ok(Self { key, claim, requests })
    }
}

fn wish_of(request: &Request, subrequest: Option<usize>) -> &Wish {
    request.exactly.as_ref().unwrap_or_else(|| &request.first_available[subrequest.unwrap_or(0)])
}

impl Alternative {
    fn new(
        key: &ClaimKey,
        claim: &Arc<Claim>,
        position: usize,
        subrequest: Option<usize>,
        inventory: &Inventory,
    ) -> Result<Self, Refusal> {
        let request = &claim.spec().requests[position];
        let wish = wish_of(request, subrequest);
        let name = if subrequest.is_some() { format!("{}/{}", request.name, wish.name) } else { request.name.clone() };
        let class_name = &wish.device_class_name;
        let Some(class) = inventory.policies().classes.get(class_name) else {
            return Err(Refusal::unschedulable(format!("request {name}: device class {class_name} does not exist")));
        };
        if wish.allocation_mode == Mode::Unknown {
            return Err(Refusal::Error(format!("claim {key}, request {name}: unsupported allocation mode")));
        }
        if wish.capacity_requests().values().any(|amount| amount.0 < Default::default()) {
            return Err(Refusal::Error(format!("claim {key}, request {name}: a capacity request is negative")));
        }
        if !wish.derived_attributes.is_empty() {
            return Err(Refusal::unschedulable(format!(
                "claim {key}, request {name}: Berth does not support derivedAttributes"
            )));
        }
        let selectors = &inventory.policies().selectors;
        let class_selectors = selectors.compile_all(&class.selectors);
        let class_selectors =
            class_selectors.map_err(|error| Refusal::Error(format!("class {class_name}: {error}")))?;
        let own_selectors = selectors.compile_all(&wish.selectors);
        let own_selectors = own_selectors.map_err(|error| Refusal::Error(format!("claim {key}: {error}")))?;
        let class = Arc::clone(class);
        Ok(Self {
            claim: Arc::clone(claim),
            request: position,
            subrequest,
            name,
            class,
            class_selectors,
            own_selectors,
        })
    }

    pub fn request(&self) -> &Request {
        &self.claim.spec().requests[self.request]
    }

    pub fn wish(&self) -> &Wish {
        wish_of(self.request(), self.subrequest)
    }

    /// `None` for all that match.
    pub fn count(&self) -> Option<usize> {
        (self.wish().allocation_mode == Mode::ExactCount).then(|| self.wish().count.max(1))
    }

    /// Whether a constraint's or a config's list of requests includes it.
    pub fn is_among(&self, names: &[String]) -> bool {
        names.is_empty() || names.contains(&self.request().name) || names.contains(&self.name)
    }

    pub fn tolerates(&self, listed: &Listed) -> bool {
        listed.taints.iter().all(|taint| self.wish().tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }

    pub fn selects(&self, listed: &Listed, numbering: u64) -> Result<bool, String> {
        for (position, selector) in self.class_selectors.iter().chain(&self.own_selectors).enumerate() {
            match selector.selects(listed.subject(numbering)) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => return Err(self.describe(position, listed, &error)),
            }
        }
        Ok(true)
    }

    /// A capacity that is asked for both with and without the device's driver as its domain is an error.
    pub fn check_capacity_names(&self, listed: &Listed) -> Result<(), Refusal> {
        let wish = self.wish();
        if wish.capacity_requests().len() < 2 {
            return Ok(());
        }
        let is_repeated = |name: &&String| wish.requests_for(name, &listed.slice.driver).count() > 1;
        let Some(capacity) = listed.device().capacity.keys().find(is_repeated) else { return Ok(()) };
        let metadata = self.claim.metadata();
        Err(Refusal::Error(format!(
            "claim {}/{}, request {}: capacity {capacity} is requested both with and without the driver's name",
            metadata.namespace, metadata.name, self.name
        )))
    }

    fn describe(&self, position: usize, listed: &Listed, error: &str) -> String {
        let metadata = self.claim.metadata();
        let selector = match position.checked_sub(self.class_selectors.len()) {
            Some(position) => format!("claim {}/{}: selector #{position}", metadata.namespace, metadata.name),
            None => format!("class {}: selector #{position}", self.wish().device_class_name),
        };
        let device = format!("{}/{}/{}", listed.slice.driver, listed.slice.pool.name, listed.device().name);
        format!("{selector} on device {device}: CEL runtime error: {error}")
    }
}
