//! Five teams in two departments, from an empty cluster to the answers in kubectl.

use std::fs;
use std::process::{Command, Output};

use berth_tests::objects::{namespace_in_queue, node, pod, queue, set, workload};
use berth_tests::{ControlPlane, QUOTA_GAUGES, Shim, Value, dist, json, run, wait_for, wait_until};

use super::helm::{install, object, start_plane};
use super::kubelet::Pod;

const TEAMS: [(&str, &str, u32); 5] = [
    ("vision", "research", 4),
    ("speech", "research", 4),
    ("text", "research", 4),
    ("ads", "product", 4),
    ("search", "product", 0),
];

struct Site<'a> {
    berth: Shim,
    /// It holds Berth's files.
    _pod: Pod<'a>,
    plane: &'a ControlPlane,
}

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

impl<'a> Site<'a> {
    /// Four nodes of four CPUs.
    fn start(plane: &'a ControlPlane) -> Self {
        plane.start_controllers("job");
        let plugins = json!([{"name": "gang", "args": {"timeout": "60s"}}, {"name": "quota", "args": {"grants": ["EvictAnyPriority"], "timeout": "60s"}}]);
        let kinds = json!({"queues": true, "volcanoPodGroups": true, "podGroups": true, "elasticQuotas": true});
        // The API server's proxy refuses loopback addresses, so the Lease must be where kubectl-berth looks for one.
        let config = json!({"leaderElection": {"resourceNamespace": "kube-system"}, "podMaxBackoffSeconds": 1});
        install(
            plane,
            &json!({"plugins": plugins, "customResources": kinds, "config": config, "guard": {"enabled": false}}),
        );
        plane.api.wait_served("/apis/scheduling.volcano.sh/v1beta1/queues");
        plane.api.wait_served("/apis/scheduling.volcano.sh/v1beta1/podgroups");

        plane.api.create_all(&Vec::from_iter((0..4).map(|number| node(&format!("gpu-{number}"), 4))));
        plane.api.create(&queue("product", json!({})));
        plane.api.create(&queue("research", json!({"capability": {"cpu": 16}})));
        for (team, department, cpus) in TEAMS {
            plane.api.create(&queue(team, json!({"parent": department, "deserved": {"cpu": cpus}})));
            plane.api.create(&namespace_in_queue(team, team));
        }
        let pod = Pod::new(plane);
        Self { berth: pod.start(), _pod: pod, plane }
    }

    /// An Indexed Job whose pods each fill a node.
    fn submit(&self, team: &str, name: &str, size: u32, deadline: Option<u32>) {
        let mut job =
            workload("Job", name, 4000, json!({"parallelism": size, "completions": size, "completionMode": "Indexed"}));
        job["spec"]["template"]["metadata"]["annotations"] = json!({"berth/gang": "true"});
        job["spec"]["template"]["spec"]["activeDeadlineSeconds"] = deadline.into();
        self.plane.api.create(&set(job, "metadata.namespace", team));
    }

    fn pods_of(&self, team: &str) -> Vec<Value> {
        self.plane.api.list(&format!("/api/v1/namespaces/{team}/pods"))
    }

    #[track_caller]
    fn wait_bound(&self, team: &str, count: usize) {
        let bound = || self.pods_of(team).iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count();
        wait_until(&format!("{count} pods of {team} to be bound"), || bound() == count);
    }

    fn kubectl(&self, kubeconfig: &str, args: &str) -> Output {
        let path = format!("{}:{}", dist("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("kubectl");
        command.env("PATH", path).env("KUBECONFIG", self.plane.file(kubeconfig)).env("HOME", self.plane.file(""));
        command.args(args.split(' ')).output().unwrap()
    }

    /// Waits until kubectl prints this, however it is spaced, and gives all that it prints.
    #[track_caller]
    fn wait_says(&self, args: &str, expected: &str) -> String {
        let mut last = String::new();
        wait_for(&format!("kubectl {args} to say {expected:?}"), || {
            let Output { stdout, stderr, .. } = self.kubectl("kubeconfig", args);
            let said = String::from_utf8([stdout, stderr].concat()).unwrap();
            if std::mem::replace(&mut last, said.clone()) != said {
                println!("$ kubectl {args}\n{said}");
            }
            Some(words(&said)).filter(|said| said.contains(expected))
        })
    }

    /// A kubeconfig for someone who may read Leases, and the pods of one namespace.
    fn add_member_of(&self, team: &str) {
        let kubectl = |args: String| run(self.plane.kubectl().args(args.split(' ')));
        kubectl(format!("-n {team} create serviceaccount member"));
        for (namespace, resource) in [(team, "pods"), ("kube-system", "leases")] {
            kubectl(format!("-n {namespace} create role member --verb=get,list --resource={resource}"));
            kubectl(format!("-n {namespace} create rolebinding member --role=member --serviceaccount={team}:member"));
        }
        let token = kubectl(format!("-n {team} create token member"));
        let admin = fs::read_to_string(self.plane.file("kubeconfig")).unwrap();
        fs::write(self.plane.file("member"), admin.replace(&self.plane.api.token, token.trim())).unwrap();
    }
}

fn name_of_first(pods: &[Value]) -> &str {
    pods[0]["metadata"]["name"].as_str().unwrap()
}

fn borrow_and_take_back(site: &Site) {
    site.submit("search", "crawl", 3, None);
    site.wait_bound("search", 3);
    site.wait_says("get queues", "search product Open cpu=12 cpu=12 0");
    site.wait_says(
        "berth queues",
        "product cpu=4 - cpu=12 cpu=8 0 └─ ads cpu=4 - cpu=0 - 0 └─ search cpu=0 - cpu=12 cpu=12 0 research",
    );

    // Its siblings are idle, so `vision` is owed its department's share, and the borrower's whole gang goes.
    site.submit("vision", "train", 3, Some(3000));
    site.wait_bound("vision", 3);
    site.wait_bound("search", 0);
    site.wait_says("get queues", "vision research Open cpu=12 cpu=8 0");
    for gauge in QUOTA_GAUGES {
        wait_until(gauge, || site.berth.get("/metrics").1.contains(&format!("\n{gauge}{{")));
    }
    assert_eq!(site.berth.metric("berth_quota_used", &[r#"team="research""#, r#"resource="cpu""#]), 12.0);
}

fn ask_about_waiting_jobs(site: &Site) {
    let jobs = site.wait_says("berth jobs -A", "1 Job search/crawl 3 20");
    assert!(jobs.contains("is 2 short") && jobs.contains("By deadlines, its earliest start is"), "{jobs}");
    let member = site.pods_of("search").into_iter().find(|pod| pod["status"]["phase"] == "Pending").unwrap();
    let explained =
        site.wait_says(&format!("berth explain {} -n search", name_of_first(&[member])), "Earliest start: 20");
    assert!(explained.contains("is in place 1 of 1") && !explained.contains("VERDICT"), "{explained}");

    // The last node is free, but saved for the gang.
    let lone = site.plane.api.create(&pod("lone", 4000));
    site.plane.api.wait_unschedulable(&lone, "room saved for Job search/crawl");
    let explained = site.wait_says("berth --context local explain lone", "It waits because");
    assert!(explained.contains("VERDICT") && !explained.contains("would go to"), "{explained}");
}

fn ask_as_a_member(site: &Site) {
    site.add_member_of("search");
    let said = |args| String::from_utf8(site.kubectl("member", args).stdout).unwrap();
    wait_until("the member's rights", || said("berth jobs -n search").contains("Job search/crawl"));
    assert!(!said("berth jobs -n search").contains("lone"));
    let refused = site.kubectl("member", "berth explain default/lone");
    assert!(!refused.status.success() && refused.stdout.is_empty());

    let uid = &site.plane.api.get(&pod("lone", 0))["metadata"]["uid"];
    let guess = json!([{"uid": uid, "proof": vec![0; 32]}]).to_string();
    let request = ureq::post(format!("http://{}/questions", site.berth.address)).config().proxy(None).build();
    assert_eq!(request.send(guess).unwrap().body_mut().read_to_string().unwrap(), "[null]");
}

/// As Kubeflow's training operator does, this creates the pods only once the PodGroup has a phase.
fn play_an_operator(site: &Site) {
    let group = |name| set(object("scheduling.volcano.sh/v1beta1", "PodGroup", Some("ads"), name), "spec.minMember", 1);
    let member = |name: &str| {
        let pod = set(pod(name, 1000), "metadata.annotations", json!({"scheduling.k8s.io/group-name": name}));
        set(pod, "metadata.namespace", "ads")
    };
    site.plane.api.create(&set(member("theirs"), "spec.schedulerName", "volcano"));
    let theirs = site.plane.api.create(&group("theirs"));
    site.plane.api.create(&group("ray"));
    site.wait_says("get podgroups.scheduling.volcano.sh -n ads", "ray Inqueue 1 0 0");
    site.plane.api.create(&member("ray"));
    site.wait_says("get podgroups.scheduling.volcano.sh -n ads", "ray Running 1 1 0");
    assert!(site.plane.api.get(&theirs)["status"].is_null());
}

#[test]
fn five_teams_share_a_cluster_and_kubectl_tells_how() {
    let plane = start_plane();
    let site = Site::start(&plane);
    borrow_and_take_back(&site);
    ask_about_waiting_jobs(&site);
    ask_as_a_member(&site);
    play_an_operator(&site);
    assert_eq!(site.berth.metric("berth_status_writes_total", &["failed"]), 0.0);
}
