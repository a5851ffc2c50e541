//! On the real control plane, a gang runs whole or holds nothing.

use std::thread::sleep;
use std::time::Duration;

use berth_tests::objects::{node, owned, pod, workload};
use berth_tests::{Api, Value, json, wait_for, wait_until};

use super::objects::*;
use super::site::*;
use crate::support::*;

/// Of one CPU each.
fn singles(count: usize) -> Vec<Value> {
    (0..count).map(|number| pod(&format!("low-{number}"), 1000)).collect()
}

#[test]
fn a_gang_evicts_and_is_evicted_whole_and_never_waits_in_vain() {
    let plane = start_plane();
    plane.start_controllers("job");
    let _berth = start_berth(&plane, json!({}));
    run_side_by_side(
        &plane.api,
        &[
            ("job", a_job_goes_on_after_members_succeed_and_fail),
            ("whole", a_broken_gang_is_evicted_whole_before_a_pod_of_higher_priority),
            ("cordon", |site| a_gang_gives_up_on_a_victim(site, 600, json!({"unschedulable": true}))),
            ("unreachable", |site| {
                let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "PreferNoSchedule"});
                a_gang_gives_up_on_a_victim(site, 600, json!({"taints": [taint]}));
            }),
            ("overstay", |site| a_gang_gives_up_on_a_victim(site, 1, json!({}))),
            ("refused", nobody_is_evicted_if_one_deletion_would_be_refused),
            ("volume", members_share_a_new_volume_at_the_first_try),
        ],
    );
}

#[test]
fn a_gang_is_retried_only_when_a_pod_leaves_room_for_a_member() {
    let plane = start_plane();
    // Without `quota`, whose grant could evict any pod.
    let berth = start(&plane, &gang_config());
    let site = Site::new(&plane.api, "full");
    site.add_nodes(1, 8);
    let services = site.create(each_pod(singles(8), |pod| on(&site.node(0), owned("ReplicaSet", "web", pod))));
    let waiting = site.create(gang("job", &[4, 4]));
    site.api.wait_unschedulable(&waiting[0], "Insufficient cpu");

    let retries = || berth.metric("scheduler_queue_incoming_pods_total", &[r#"event="ClusterEvent""#]);
    let retries_after_leaving = |(number, service)| {
        wait_until("the gang to wait", || berth.metric("scheduler_pending_pods", &[r#"queue="unschedulable""#]) == 2.0);
        let before = retries();
        site.remove(service);
        // Berth has seen the pod leave once it has bound a later one.
        site.wait_all_bound(&site.create(vec![pod(&format!("later-{number}"), 0)]));
        retries() - before
    };
    let counts = Vec::from_iter(services[..3].iter().enumerate().map(retries_after_leaving));
    // News of the PodGroup may come at any time, and is a reason too.
    assert!(counts.contains(&0.0), "{counts:?}");

    services[3..].iter().for_each(|service| site.remove(service));
    site.wait_all_bound(&waiting);
}

fn a_job_goes_on_after_members_succeed_and_fail(site: &Site) {
    site.add_nodes(1, 4);
    let mut job =
        workload("Job", "job", 1000, json!({"completions": 6, "parallelism": 4, "completionMode": "Indexed"}));
    job["spec"]["template"]["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "job".into();
    job["spec"]["template"]["spec"]["nodeSelector"] = json!({"site": site.name});
    site.create(vec![group("job", 4), job]);

    let pods = format!("/api/v1/namespaces/{}/pods", site.name);
    let end = |count: usize, phase: &str| {
        let path = format!("{pods}?fieldSelector=spec.nodeName!%3D,status.phase%3DPending");
        let running = wait_for("the members to be bound", || Some(site.api.list(&path)).filter(|it| it.len() >= count));
        for member in &running[..count] {
            let path = format!("{pods}/{}/status", member["metadata"]["name"].as_str().unwrap());
            site.api.call("PATCH", &path, Some(&json!({"status": {"phase": phase}})));
        }
    };
    end(4, "Succeeded");
    end(1, "Failed");
    end(2, "Succeeded");
}

fn a_broken_gang_is_evicted_whole_before_a_pod_of_higher_priority(site: &Site) {
    site.add_nodes(4, 1);
    site.create(vec![group("job", 3)]);
    let service = high(vec![pod("service", 1000)]);
    let residents = site.add_residents(with_grace(600, [members("job", &[1; 3]), service].concat()));
    let urgent = set(pod("urgent", 1000), "spec.priorityClassName", "system-cluster-critical");
    site.create(vec![urgent]);
    assert_eq!(site.wait_evicted(&residents, 3), [0, 1, 2]);
    let event = site.api.wait_event(&residents[0], "Preempted");
    assert!(event["message"].as_str().unwrap().ends_with("its group falls below its minimum"), "{event}");
}

/// The first victim never leaves. It gets this grace period, and its node this spec.
fn a_gang_gives_up_on_a_victim(site: &Site, grace: u32, spec: Value) {
    let nodes = site.add_nodes(3, 1);
    let residents = site.add_residents(with_grace(600, singles(3)));
    let job = site.create(high(gang("job", &[1, 1])));
    let first = site.wait_evicted(&residents, 2)[0];
    site.api.call("DELETE", &format!("{}?gracePeriodSeconds={grace}", Api::path(&residents[first])), None);
    site.api.patch(&nodes[first], "", &json!({"spec": spec}));
    site.wait_evicted(&residents, 3);
    for (_, resident) in residents.iter().enumerate().filter(|(position, _)| *position != first) {
        site.remove(resident);
    }
    site.wait_all_bound(&job);
}

fn nobody_is_evicted_if_one_deletion_would_be_refused(site: &Site) {
    site.add_nodes(3, 1);
    let residents = site.add_residents(with_grace(600, singles(3)));
    let probe = || site.api.raw("DELETE", &format!("{}?dryRun=All", Api::path(&residents[1])), &[], b"").unwrap().0;
    site.forbid("DELETE", "pods", "oldObject.metadata.name == 'low-1'", probe);
    let job = site.create(high(gang("job", &[1; 3])));
    wait_until("the gang to preempt", || {
        Value::from(site.api.events(&job[2])).to_string().contains("It has preempted")
    });
    wait_until("the gang to give up", || !site.api.get(&job[2]).to_string().contains("It has preempted"));
    assert_eq!(site.evicted(&residents), [0; 0]);
}

fn members_share_a_new_volume_at_the_first_try(site: &Site) {
    site.add_nodes(3, 1);
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "files"},
        "provisioner": "files.example.com", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let storage = json!({"storage": "1Gi"});
    let spec = json!({"storageClassName": "files", "accessModes": ["ReadWriteMany"]});
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": site.name},
        "spec": set(spec.clone(), "resources.requests", storage.clone()),
    });
    site.api.create(&class);
    let claim = site.api.create(&claim);
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let job = site.create(each_pod(gang("job", &[1; 3]), |pod| set(pod, "spec.volumes", volumes.clone())));

    let selected = || site.api.get(&claim)["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    wait_until("a node to be selected", selected);
    let spec =
        set(set(spec, "capacity", storage), "csi", json!({"driver": "files.example.com", "volumeHandle": "data"}));
    site.api
        .create(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": spec}));
    let annotations = json!({"pv.kubernetes.io/bind-completed": "yes"});
    site.api.patch(&claim, "", &json!({"metadata": {"annotations": annotations}, "spec": {"volumeName": "data"}}));
    site.wait_all_bound(&job);
    for member in &job {
        site.api.wait_event(member, "Scheduled");
        let events = Value::from(site.api.events(member)).to_string();
        assert!(!events.contains("PreBind"), "{events}");
    }
}

#[test]
fn a_gang_that_is_partly_bound_goes_first_or_is_released() {
    let plane = start_plane();
    plane.start_controllers("job");
    // This is what a new leader finds: the other team is below its `min`, and its pods are older.
    let site = Site::new(&plane.api, "failover");
    let other = site.add_team("-other");
    site.add_nodes(4, 1);
    let rivals = site.create([vec![quota(&other, 4, 4)], team_pods(&other, 2)].concat());
    let mut job = gang("job", &[1; 4]);
    job[1] = on(&site.node(0), job[1].take());
    let job = site.create(job);

    let _berth = start_berth(&plane, json!({"releaseAfterSeconds": 5}));
    site.wait_all_bound(&job);
    assert!(!rivals.iter().any(|rival| site.is_bound(rival)));
    run_side_by_side(
        &plane.api,
        &[
            ("no-room", a_gang_with_no_room_is_released),
            ("barred", a_refused_member_keeps_its_room),
            ("grown", a_job_that_grows_keeps_running),
        ],
    );
}

fn assert_released(site: &Site, member: &Value) {
    let event = site.api.wait_event(member, "Released");
    assert!(event["message"].as_str().unwrap().contains("could not be completed in time"), "{event}");
}

fn a_gang_with_no_room_is_released(site: &Site) {
    site.add_nodes(2, 1);
    let mut job = with_grace(600, gang("job", &[1; 3]));
    let pending = job.pop().unwrap();
    site.create(vec![job.remove(0)]);
    let residents = site.add_residents(job);
    site.create(vec![pending]);
    site.wait_evicted(&residents, 2);
    assert_released(site, &residents[0]);
}

fn a_job_that_grows_keeps_running(site: &Site) {
    site.add_nodes(1, 3);
    let mut job =
        workload("Job", "job", 1000, json!({"completions": 2, "parallelism": 2, "completionMode": "Indexed"}));
    job["spec"]["template"]["metadata"]["annotations"] = json!({"berth/gang": "true"});
    job["spec"]["template"]["spec"]["nodeSelector"] = json!({"site": site.name});
    let job = site.api.create(&set(job, "metadata.namespace", site.name));
    let bound = || site.api.list(&format!("/api/v1/namespaces/{}/pods?fieldSelector=spec.nodeName!%3D", site.name));
    let first = wait_for("the members to be bound", || Some(bound()).filter(|pods| pods.len() == 2));

    // A pod's creation time has whole seconds.
    sleep(Duration::from_secs(2));
    site.api.call("PATCH", &Api::path(&job), Some(&json!({"spec": {"completions": 4, "parallelism": 4}})));
    sleep(Duration::from_secs(8));
    assert_eq!(bound(), first);
    site.api.create(&set(node("grown-more", 1), "metadata.labels.site", site.name));
    wait_until("the new members to be bound", || bound().len() == 4);
}

fn a_refused_member_keeps_its_room(site: &Site) {
    site.add_nodes(2, 1);
    let binding = json!({"metadata": {"name": "job-1"}, "target": {"name": "nowhere"}}).to_string();
    let path = format!("/api/v1/namespaces/{}/pods/job-1/binding?dryRun=All", site.name);
    let probe = || site.api.raw("POST", &path, &[("Content-Type", "application/json")], binding.as_bytes()).unwrap().0;
    site.forbid("CREATE", "pods/binding", "object.metadata.name == 'job-1'", probe);
    let job = site.create(with_grace(600, gang("job", &[1, 1])));
    site.api.wait_unschedulable(&job[1], "barred by policy");

    let rival = site.create(singles(1)).remove(0);
    wait_until("the gang to be released", || site.api.get(&job[0])["metadata"]["deletionTimestamp"].is_string());
    // Had the rival taken the member's room before, it would not have had to wait.
    site.api.wait_event(&rival, "FailedScheduling");
    assert_released(site, &job[0]);
    site.api.wait_bound(&rival);
}

#[test]
fn saved_room_is_shown_and_given_back_and_min_resources_are_kept_for_a_while() {
    let plane = start_plane();
    let berth = start_berth(&plane, json!({"maxSavingSeconds": 10, "minResourcesHoldSeconds": 10}));
    let site = Site::new(&plane.api, "saving");
    let nodes = site.add_nodes(2, 4);
    let endless = site.add_residents(singles(1));
    let job = site.create(gang("job", &[4, 4]));
    site.api.wait_unschedulable(&job[0], "It is saving up room on 2 node(s), since 20");
    let small = site.create(vec![pod("small", 1000)]);
    site.api.wait_unschedulable(&small[0], "had their room saved for PodGroup saving/job");
    let labels = [r#"group="PodGroup saving/job""#, r#"node="saving-1""#];
    wait_until("the metric", || berth.metric("berth_saved_room_age_seconds", &labels) > 0.0);
    site.wait_all_bound(&small);
    assert_eq!(berth.metric("berth_saved_room_age_seconds", &[]), 0.0);

    site.api.delete_all(&nodes);
    [endless, job, small].concat().iter().for_each(|pod| site.remove(pod));
    let site = Site::new(&plane.api, "spark");
    site.add_nodes(2, 4);
    let group = set(group("app", 1), "spec.minResources.cpu", "7");
    let mut members = members("app", &[1, 3]);
    let executor = members.pop().unwrap();
    site.wait_all_bound(&site.create([vec![group], members].concat()));
    let other = site.create(vec![pod("other", 2000)]);
    site.api.wait_unschedulable(&other[0], "cpu is kept for the further members of PodGroup spark/app");
    site.wait_all_bound(&site.create(vec![executor]));
    site.wait_all_bound(&other);
}

#[test]
fn a_pod_that_leaves_retries_one_of_equal_gangs_and_the_others_follow_it_into_room() {
    const GANGS: usize = 20;
    let plane = start_plane();
    let site = Site::new(&plane.api, "equal");
    site.add_nodes(7, 1);
    let residents = site.add_residents(singles(7));
    let pods = site.create((0..GANGS).flat_map(|number| gang(&format!("job-{number}"), &[1, 1])).collect());
    let berth = start_berth(&plane, json!({"maxSavingSeconds": 0}));
    for pod in &pods {
        site.api.wait_unschedulable(pod, "short");
    }
    let attempts = || berth.metric("scheduler_scheduling_algorithm_duration_seconds_count", &[]);
    // A backoff lasts a second here.
    let settle = || sleep(Duration::from_secs(3));
    settle();

    let before = attempts();
    site.remove(&residents[0]);
    wait_until("a retry", || attempts() > before);
    settle();
    assert!(attempts() - before <= 2.0, "{} attempts", attempts() - before);

    for resident in &residents[1..] {
        site.remove(resident);
    }
    wait_until("three gangs", || pods.iter().filter(|pod| site.is_bound(pod)).count() == 6);
}
