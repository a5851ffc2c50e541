//! On the real control plane, a team gets its `min` and never passes its `max`.

use std::thread::sleep;
use std::time::Duration;

use berth_tests::objects::pod;
use berth_tests::{Value, devices, json, wait_until};

use super::objects::*;
use super::site::*;
use crate::support::*;

const GPUS: &str = "deviceclass.resource.kubernetes.io/gpu";

#[test]
fn a_team_gets_its_min_and_never_passes_its_max() {
    let plane = start_plane();
    plane.start_controllers("resourceclaim-controller");
    plane.api.create_all(&[devices::gpu_class(), devices::class("rare", "false")]);
    let _berth = start_berth(&plane, json!({}));
    // Only one gang at a time saves room behind pods that have no deadline.
    a_guarantee_takes_saved_room(&Site::new(&plane.api, "saved"));
    run_side_by_side(
        &plane.api,
        &[
            ("event", a_victims_event_names_the_teams_and_the_quotas),
            ("own", a_gang_at_max_preempts_its_teams_pods_and_waits_until_they_have_gone),
            ("fallback", a_second_choice_counts_and_starts_no_feud),
            ("resize", a_team_that_a_resize_takes_past_max_gets_no_more),
            ("odd", an_odd_quota_is_reported_and_holds_up_no_other_team),
        ],
    );
}

fn a_guarantee_takes_saved_room(site: &Site) {
    let [borrower, owed] = ["-borrower", "-owed"].map(|suffix| site.add_team(suffix));
    site.add_nodes(2, 4);
    site.create(vec![quota(site.name, 0, 99), quota(&borrower, 0, 99), quota(&owed, 4, 99)]);
    let resident = site.add_residents(with_grace(600, high(of_team(&borrower, vec![pod("resident", 4000)]))));
    let job = site.create(gang("job", &[4, 4]));
    site.api.wait_unschedulable(&job[0], "It is saving up room");
    let claimant = site.create(of_team(&owed, vec![pod("claimant", 4000)]));
    assert_eq!(site.api.wait_bound(&claimant[0]), site.node(1));
    assert_eq!(site.evicted(&resident), [0; 0]);
}

fn a_victims_event_names_the_teams_and_the_quotas(site: &Site) {
    let owed = site.add_team("-owed");
    site.add_nodes(1, 4);
    site.create(vec![quota(site.name, 2, 4), quota(&owed, 2, 4)]);
    let straddler = site.add_residents(with_grace(600, vec![pod("straddler", 4000)]));
    site.create(of_team(&owed, vec![pod("claimant", 2000)]));
    let event = site.api.wait_event(&straddler[0], "Preempted");
    let reason = "team event had borrowed beyond the min of ElasticQuota event/share, \
                  and team event-owed takes back the min of ElasticQuota event-owed/share";
    assert!(event["message"].as_str().unwrap().ends_with(reason), "{event}");
}

fn a_gang_at_max_preempts_its_teams_pods_and_waits_until_they_have_gone(site: &Site) {
    site.add_nodes(3, 4);
    site.create(vec![quota(site.name, 0, 3)]);
    let residents = site.add_residents(with_grace(600, team_pods(site.name, 3)));
    let job = site.create(high(gang("job", &[1, 1])));
    let evicted = site.wait_evicted(&residents, 2);
    site.remove(&residents[evicted[0]]);
    site.api.wait_unschedulable(&job[0], "2 is used, and max is 3. It has preempted");
    site.remove(&residents[evicted[1]]);
    site.wait_all_bound(&job);
    assert_eq!(site.evicted(&[residents[3 - evicted[0] - evicted[1]].clone()]), [0; 0]);
}

/// Pods whose first choice no node has.
fn with_second_choice(site: &Site, team: &str, count: usize) -> Vec<Value> {
    let mut claim = set(devices::claim("any", 1), "metadata.namespace", team);
    let alternatives = json!([{"name": "best", "deviceClassName": "rare"}, {"name": "else", "deviceClassName": "gpu"}]);
    claim["spec"]["devices"]["requests"] = json!([{"name": "gpu", "firstAvailable": alternatives}]);
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "any"}]);
    let pods = each_pod(team_pods(team, count), |pod| set(pod, "spec.resourceClaims", claims.clone()));
    site.create([vec![devices::template(&claim)], with_grace(600, pods)].concat())
}

fn a_second_choice_counts_and_starts_no_feud(site: &Site) {
    let other = site.add_team("-other");
    site.add_nodes(1, 64);
    site.api.create(&devices::slice(&site.node(0), devices::gpus(4)));
    let rare = "deviceclass.resource.kubernetes.io/rare";
    let spec = |max: &str| json!({"min": {rare: "8"}, "max": {GPUS: max}});
    site.create(vec![set(quota(site.name, 0, 0), "spec", spec("2")), set(quota(&other, 0, 0), "spec", spec("9"))]);
    let bound = |pods: &[Value]| pods.iter().filter(|pod| site.is_bound(pod)).count();
    let waiting =
        |pods: &[Value], why: &str| pods.iter().filter(|pod| site.api.get(pod).to_string().contains(why)).count();

    let ours = with_second_choice(site, site.name, 6);
    wait_until("the team to reach its max", || (bound(&ours), waiting(&ours, "QuotaExceeded")) == (2, 4));
    let theirs = with_second_choice(site, &other, 6);
    wait_until("the devices to run out", || (bound(&theirs), waiting(&theirs, "cannot allocate")) == (2, 4));
    assert_eq!(site.evicted(&[ours, theirs].concat()), [0; 0]);
}

fn a_team_that_a_resize_takes_past_max_gets_no_more(site: &Site) {
    site.add_nodes(1, 8);
    site.create(vec![quota(site.name, 0, 2)]);
    let grown = site.create(vec![pod("grown", 1000)]).remove(0);
    site.api.wait_bound(&grown);
    let mut containers = grown["spec"]["containers"].clone();
    containers[0]["resources"]["requests"]["cpu"] = "3".into();
    site.api.patch(&grown, "/resize", &json!({"spec": {"containers": containers}}));
    let next = site.create(vec![pod("next", 100)]);
    let condition = site.api.wait_unschedulable(&next[0], "3 is used, and max is 2. The team is past its max");
    assert_eq!(condition["reason"], "QuotaExceeded");
}

fn an_odd_quota_is_reported_and_holds_up_no_other_team(site: &Site) {
    let huge = site.add_team("-huge");
    site.add_nodes(1, 8);
    let names = Value::from_iter((0..30_000).map(|number| (format!("example.com/r{number}"), "1")));
    let mistyped = set(quota(site.name, 0, 2), "spec.max.gpus", "1");
    site.create(vec![set(quota(&huge, 0, 0), "spec.max", names), mistyped]);
    // Quotas and pods have watches of their own.
    sleep(Duration::from_secs(2));
    let held = site.create(team_pods(&huge, 1));
    site.api.wait_unschedulable(&held[0], "spec.max names more than 256 resources");
    let ours = site.create(team_pods(site.name, 1));
    site.wait_all_bound(&ours);
    let event = site.api.wait_event(&ours[0], "QuotaResourceUnknown");
    assert_eq!(event["message"], "ElasticQuota odd/share names gpus, which no node has");
}
