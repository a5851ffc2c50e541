//! Moving a team over with a label on its namespace.

use berth_tests::objects::set;
use berth_tests::{Value, json, wait_until};

use crate::cluster::Part;
use crate::site::Site;

const LABEL: &str = "berth/scheduler-name";

pub fn parts() -> Vec<Part<'static>> {
    vec![
        Part::new("moved", a_labelled_namespace_gives_its_name_to_pods_that_chose_no_scheduler),
        Part::new("relabelled", a_team_moves_over_and_back_and_its_old_pods_stay),
    ]
}

/// Creates the site's namespace, with the label if a scheduler is named.
pub fn create_namespace(site: &Site, scheduler: Option<&str>) -> Value {
    let labels = scheduler.map(|name| json!({LABEL: name}));
    let metadata = json!({"name": site.name("team"), "labels": labels});
    site.api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
}

/// A pod in the site's namespace that names no scheduler.
pub fn team_pod(site: &Site, name: &str) -> Value {
    let pod = set(site.ours(name, 1), "metadata.namespace", site.name("team"));
    set(pod, "spec.schedulerName", Value::Null)
}

fn a_labelled_namespace_gives_its_name_to_pods_that_chose_no_scheduler(site: &Site) {
    site.add_node(4);
    create_namespace(site, Some("berth"));
    let unnamed = site.api.create(&team_pod(site, "unnamed"));
    assert_eq!(unnamed["spec"]["schedulerName"], "berth");
    site.api.wait_bound(&unnamed);

    for (named, given) in [("default-scheduler", "berth"), ("volcano", "volcano")] {
        let pod = site.api.create(&set(team_pod(site, named), "spec.schedulerName", named));
        assert_eq!(pod["spec"]["schedulerName"], given);
    }
}

fn a_team_moves_over_and_back_and_its_old_pods_stay(site: &Site) {
    let namespace = create_namespace(site, None);
    let old = site.api.create(&team_pod(site, "old"));
    assert_eq!(old["spec"]["schedulerName"], "default-scheduler");

    let dry_run = format!("/api/v1/namespaces/{}/pods?dryRun=All", site.name("team"));
    let relabel = |label: Option<&str>| {
        site.api.patch(&namespace, "", &json!({"metadata": {"labels": {LABEL: label}}}));
        wait_until(&format!("new pods to follow the label {label:?}"), || {
            let pod = site.api.call("POST", &dry_run, Some(&team_pod(site, "new")));
            pod["spec"]["schedulerName"] == label.unwrap_or("default-scheduler")
        });
    };
    relabel(Some("berth-batch"));
    let edited = site.api.patch(&old, "", &json!({"metadata": {"labels": {"edited": "yes"}}}));
    assert_eq!(edited["spec"]["schedulerName"], "default-scheduler");
    relabel(None);
}
