//! The guard on the status of resource claims.

use std::fs;
use std::time::Instant;

use base64::prelude::*;
use berth_tests::objects::set;
use berth_tests::proxy::{ALWAYS, Fault, Proxy};
use berth_tests::{Api, Guard, json, wait_until};

use crate::cluster::Part;
use crate::collisions::assert_waited_for_lost_write;
use crate::site::{Site, pinned, using};

pub fn parts<'a>(proxy: &'a Proxy, guard: &'a Guard) -> Vec<Part<'a>> {
    vec![
        Part::new("device-berth-first", |site| berths_device_is_refused(site, proxy)),
        Part::new("device-rival-first", |site| an_admitted_allocation_counts_for_a_while(site, guard)),
        Part::new("device-shared", a_claim_of_berths_may_be_shared_and_freed),
        Part::new("device-foreign", a_device_that_others_give_twice_is_their_affair),
        Part::new("device-dry", a_dry_allocation_counts_nothing),
    ]
}

fn berths_device_is_refused(site: &Site, proxy: &Proxy) {
    let node = site.add_gpu_node("node");
    let other = site.add_gpu_node("other");
    let theirs = site.api.create(&site.claim("theirs"));
    let ours = site.api.create(&site.claim("ours"));
    let our_allocation = format!("{}/status", Api::path(&ours));
    proxy.inject(&our_allocation, Fault::Hold, ALWAYS);
    let pod = site.api.create(&pinned(&node, using(&ours, site.ours("pod", 0))));
    wait_until("Berth to send its allocation", || !proxy.seen(&our_allocation).is_empty());
    site.rival.allocate(&theirs, &node, "gpu-0").assert_refused();

    proxy.lift(&our_allocation);
    site.api.wait_bound(&pod);
    site.rival.allocate(&theirs, &node, "gpu-0").assert_refused();
    site.rival.allocate(&theirs, &other, "gpu-0").assert_admitted();
}

/// Adds a webhook that fails every write to the status of a claim with the label `doomed`. The API server calls
/// its webhooks side by side, so the guard still sees the write.
fn doom_claims(site: &Site, guard: &Guard) {
    let authority = BASE64_STANDARD.encode(fs::read(site.plane.file("ca.crt")).unwrap());
    let rule = json!({
        "apiGroups": ["resource.k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["resourceclaims/status"],
    });
    site.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "doom"},
        "webhooks": [{
            "name": "doom.example.com",
            "clientConfig": {"url": format!("https://{}/not-found", guard.address), "caBundle": authority},
            "rules": [rule],
            "objectSelector": {"matchLabels": {"doomed": "true"}},
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    }));
}

fn an_admitted_allocation_counts_for_a_while(site: &Site, guard: &Guard) {
    let node = site.add_gpu_node("node");
    let theirs = site.api.create(&set(site.claim("theirs"), "metadata.labels.doomed", "true"));
    doom_claims(site, guard);
    wait_until("the other webhook to work", || !site.rival.allocate_dry(&theirs, &node, "gpu-0").is_stored());

    let asked = Instant::now();
    site.rival.allocate(&theirs, &node, "gpu-0").assert_lost();
    let ours = site.api.create(&site.claim("ours"));
    site.place(&using(&ours, site.ours("pod", 0)));
    assert_waited_for_lost_write(asked);
}

fn a_claim_of_berths_may_be_shared_and_freed(site: &Site) {
    let node = site.add_gpu_node("node");
    let claim = site.api.create(&site.claim("shared"));
    let ours = site.place(&using(&claim, site.ours("ours", 0)));
    let theirs = site.api.create(&using(&claim, site.theirs("theirs", 0)));
    let users = [&ours, &theirs]
        .map(|pod| json!({"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}));
    site.rival.patch_status(&claim, "", json!({"reservedFor": users})).assert_admitted();
    site.rival.bind(&theirs, &node).assert_admitted();

    site.api.delete_all(&[ours, theirs]);
    site.rival.patch_status(&claim, "", json!({"reservedFor": null, "allocation": null})).assert_admitted();
    site.rival.allocate(&site.api.create(&site.claim("next")), &node, "gpu-0").assert_admitted();
}

fn a_device_that_others_give_twice_is_their_affair(site: &Site) {
    let node = site.add_gpu_node("node");
    site.place(&site.ours("bystander", 1));
    for name in ["first", "second"] {
        site.rival.allocate(&site.api.create(&site.claim(name)), &node, "gpu-0").assert_admitted();
    }
}

/// Had the dry run counted, Berth would take the device that its pod likes less.
fn a_dry_allocation_counts_nothing(site: &Site) {
    let liked = site.add_gpu_node("liked");
    let spare = site.add_gpu_node("spare");
    site.place(&pinned(&spare, site.ours("ballast", 3)));
    site.rival.allocate_dry(&site.api.create(&site.claim("theirs")), &liked, "gpu-0").assert_admitted();
    let claim = site.api.create(&site.claim("ours"));
    let pod = site.api.create(&using(&claim, site.ours("pod", 1)));
    assert_eq!(site.api.wait_bound(&pod), liked);
}
