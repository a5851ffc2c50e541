//! A DeviceClass that stands for an extended resource gives its devices two names. A quota may use either.

use berth_sdk::{Cluster, Kind};

use crate::amounts::{Amounts, DEVICE_PREFIX};

pub const DEVICE_CLASSES: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");

/// Counts what is used under one name under the other too.
pub fn under_both_names(amounts: Amounts, cluster: Cluster) -> Amounts {
    let mut extra = Amounts::default();
    for class in cluster.objects(DEVICE_CLASSES).iter() {
        let Some(resource) = class.document().path("spec.extendedResourceName").as_str() else { continue };
        let devices = format!("{DEVICE_PREFIX}{}", class.name());
        extra.add_one(resource, amounts.get(&devices));
        extra.add_one(&devices, amounts.get(resource));
    }
    let mut total = amounts;
    total.add(&extra);
    total
}
