//! A DeviceClass that stands for an extended resource gives its devices two names. A quota may use either.

use std::cmp::Reverse;

use berth_sdk::{Cluster, Kind, Object};

use crate::amounts::{Amounts, DEVICE_PREFIX};

pub const DEVICE_CLASSES: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");

fn stated_resource(class: Object<'_>) -> Option<&str> {
    class.document().path("spec.extendedResourceName").as_str()
}

/// Of several classes that name one resource, the newest counts, and then the first by name.
fn class_backing<'a>(resource: &str, cluster: Cluster<'a>) -> Option<&'a str> {
    let classes = cluster.objects(DEVICE_CLASSES).iter().filter(|class| stated_resource(*class) == Some(resource));
    let newest = classes.min_by_key(|class| {
        // The API server writes times in UTC, so they sort as text. A class with no time has yet to be created.
        let created_at = class.document().path("metadata.creationTimestamp").as_str();
        (created_at.map(Reverse), class.name())
    });
    newest.map(|class| class.name())
}

/// Counts what is used under one name under the other too.
pub fn under_both_names(amounts: Amounts, cluster: Cluster) -> Amounts {
    let mut extra = Amounts::default();
    for class in cluster.objects(DEVICE_CLASSES).iter() {
        let Some(resource) = stated_resource(class) else { continue };
        if class_backing(resource, cluster) != Some(class.name()) {
            continue;
        }
        let devices = format!("{DEVICE_PREFIX}{}", class.name());
        extra.add_one(resource, amounts.get(&devices));
        extra.add_one(&devices, amounts.get(resource));
    }
    let mut total = amounts;
    total.add(&extra);
    total
}
