//! Each way in which two pods can collide, in each order in which two schedulers can decide.

use std::time::{Duration, Instant};

use berth_tests::objects::set;
use berth_tests::proxy::{ALWAYS, Fault, Proxy};
use berth_tests::{Api, Value, json, wait_until};

use crate::cluster::Part;
use crate::site::{HOSTNAME, Site, ZONE, pinned};

const CSI_DRIVER: &str = "disk.example.com";

struct Collision {
    /// Berth's pod, which can go to only one node.
    ours: Value,
    /// Collides with `ours` when bound to `node`.
    theirs: Value,
    node: String,
    /// Much like `theirs`, but does not collide when bound to `harmless_node`.
    harmless: Value,
    harmless_node: String,
}

impl Collision {
    fn on_one_node(node: String, ours: Value, theirs: Value, harmless: Value) -> Self {
        Self { ours: pinned(&node, ours), theirs, harmless, harmless_node: node.clone(), node }
    }
}

fn cpu(site: &Site) -> Collision {
    Collision::on_one_node(site.add_node(3), site.ours("ours", 2), site.theirs("theirs", 2), site.theirs("harmless", 1))
}

fn amounts(site: &Site, resource: &str, unit: &str) -> Collision {
    let mut node = site.node("node", 4);
    for field in ["capacity", "allocatable"] {
        node["status"][field][resource] = format!("3{unit}").into();
    }
    let asking = |amount: u32, mut pod: Value| {
        pod["spec"]["containers"][0]["resources"]["limits"][resource] = format!("{amount}{unit}").into();
        pod
    };
    let ours = asking(2, site.ours("ours", 0));
    let theirs = asking(2, site.theirs("theirs", 0));
    Collision::on_one_node(site.add(&node), ours, theirs, asking(1, site.theirs("harmless", 0)))
}

fn pod_count(site: &Site) -> Collision {
    let node = site.add(&set(site.node("node", 4), "status.allocatable.pods", "1"));
    Collision {
        harmless_node: site.add(&site.node("other", 4)),
        ..Collision::on_one_node(node, site.ours("ours", 0), site.theirs("theirs", 0), site.theirs("harmless", 0))
    }
}

fn host_port(site: &Site) -> Collision {
    let listening = |protocol: &str, mut pod: Value| {
        pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 53, "hostPort": 53, "protocol": protocol}]);
        pod
    };
    let ours = listening("TCP", site.ours("ours", 0));
    let theirs = listening("TCP", site.theirs("theirs", 0));
    Collision::on_one_node(site.add_node(4), ours, theirs, listening("UDP", site.theirs("harmless", 0)))
}

fn disk(site: &Site) -> Collision {
    let mounting = |disk: &str, pod: Value| {
        let iscsi =
            json!({"targetPortal": "disks.example.com", "iqn": format!("iqn.2001-04.com.example:{disk}"), "lun": 0});
        set(pod, "spec.volumes", json!([{"name": "data", "iscsi": iscsi}]))
    };
    let ours = mounting("one", site.ours("ours", 0));
    let theirs = mounting("one", site.theirs("theirs", 0));
    Collision::on_one_node(site.add_node(4), ours, theirs, mounting("two", site.theirs("harmless", 0)))
}

/// Creates a CSI volume and a claim that is bound to it, and gives a pod's `volumes`.
fn create_volume(site: &Site, name: &str, access_mode: &str) -> Value {
    let name = site.name(name);
    let size = json!({"storage": "1Gi"});
    site.api.create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": [access_mode],
            "capacity": size,
            "csi": {"driver": CSI_DRIVER, "volumeHandle": name},
            "claimRef": {"namespace": "default", "name": name},
        },
    }));
    site.api.create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"accessModes": [access_mode], "resources": {"requests": size}, "volumeName": name},
    }));
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}])
}

fn attach_limit(site: &Site) -> Collision {
    let node = site.add_node(4);
    let driver = json!({"name": CSI_DRIVER, "nodeID": node, "allocatable": {"count": 1}});
    site.api.create(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": [driver]},
    }));
    let theirs = set(site.theirs("theirs", 0), "spec.volumes", create_volume(site, "second", "ReadWriteOnce"));
    let shared = create_volume(site, "first", "ReadWriteOnce");
    let ours = set(site.ours("ours", 0), "spec.volumes", shared.clone());
    Collision::on_one_node(node, ours, theirs, set(site.theirs("harmless", 0), "spec.volumes", shared))
}

/// The two pods are on different nodes.
fn single_pod_volume(site: &Site) -> Collision {
    let other = site.add(&site.node("other", 4));
    let harmless = set(site.theirs("harmless", 0), "spec.volumes", create_volume(site, "free", "ReadWriteOncePod"));
    let taken = create_volume(site, "taken", "ReadWriteOncePod");
    let ours = pinned(&site.add_node(4), set(site.ours("ours", 0), "spec.volumes", taken.clone()));
    let theirs = set(site.theirs("theirs", 0), "spec.volumes", taken);
    Collision { ours, theirs, node: other.clone(), harmless, harmless_node: other }
}

/// `theirs` collides in the topology domain of `ours`, and is harmless in the next domain.
fn anti_affinity(site: &Site, topology_key: &str, ours: Value, theirs: Value) -> Collision {
    let neighbour = site.add(&site.node("neighbour", 4));
    let distant = site.add(&site.in_zone("b", site.node("distant", 4)));
    let home = site.add_node(4);
    let ours = pinned(&home, ours);
    let harmless = set(theirs.clone(), "metadata.name", site.name("harmless"));
    match topology_key {
        ZONE => Collision { ours, theirs, node: neighbour, harmless, harmless_node: distant },
        _ => Collision { ours, theirs, node: home, harmless, harmless_node: neighbour },
    }
}

fn we_avoid(site: &Site, topology_key: &str) -> Collision {
    let ours = site.avoiding(topology_key, site.ours("ours", 0));
    anti_affinity(site, topology_key, ours, site.labelled(site.theirs("theirs", 0)))
}

fn they_avoid(site: &Site, topology_key: &str) -> Collision {
    let theirs = site.avoiding(topology_key, site.theirs("theirs", 0));
    anti_affinity(site, topology_key, site.labelled(site.ours("ours", 0)), theirs)
}

type Setup = fn(&Site) -> Collision;

const KINDS: [(&str, Setup); 12] = [
    ("cpu", cpu),
    ("memory", |site| amounts(site, "memory", "Gi")),
    ("extended", |site| amounts(site, "example.com/dongle", "")),
    ("pod-count", pod_count),
    ("host-port", host_port),
    ("disk", disk),
    ("attach-limit", attach_limit),
    ("single-pod-volume", single_pod_volume),
    ("we-avoid-node", |site| we_avoid(site, HOSTNAME)),
    ("we-avoid-zone", |site| we_avoid(site, ZONE)),
    ("they-avoid-node", |site| they_avoid(site, HOSTNAME)),
    ("they-avoid-zone", |site| they_avoid(site, ZONE)),
];

/// The rival is refused both while Berth's binding is on its way and once it is stored.
fn berth_decides_first(site: &Site, proxy: &Proxy, collision: Collision) {
    let theirs = site.api.create(&collision.theirs);
    let harmless = site.api.create(&collision.harmless);
    let our_binding = format!("POST {}/binding", Api::path(&collision.ours));
    proxy.inject(&our_binding, Fault::Hold, ALWAYS);
    let ours = site.api.create(&collision.ours);
    wait_until("Berth to send its binding", || !proxy.seen(&our_binding).is_empty());
    site.rival.bind(&theirs, &collision.node).assert_refused();

    proxy.lift(&our_binding);
    site.api.wait_bound(&ours);
    site.rival.bind(&theirs, &collision.node).assert_refused();
    site.rival.bind_by_name(&theirs, &collision.node).assert_refused();
    site.rival.bind(&harmless, &collision.harmless_node).assert_admitted();

    site.api.delete_all(&[ours, harmless]);
    site.rival.bind(&theirs, &collision.node).assert_admitted();
}

/// No watch shows the rival's binding, so only the guard can have counted it.
fn rival_decides_first(site: &Site, collision: Collision) {
    let theirs = site.api.create(&collision.theirs);
    let asked = Instant::now();
    site.rival.bind_in_vain(&theirs, &collision.node);
    site.place(&collision.ours);
    assert_waited_for_lost_write(asked);
}

/// The guard counts an admitted write for about 15 s.
#[track_caller]
pub fn assert_waited_for_lost_write(asked: Instant) {
    let waited = asked.elapsed();
    assert!(waited > Duration::from_secs(10), "what the guard admitted was given away after {waited:?}");
    assert!(waited < Duration::from_secs(60), "a write that never landed counted for {waited:?}");
}

pub fn parts(proxy: &Proxy) -> Vec<Part<'_>> {
    let both_orders = |(kind, setup): (&str, Setup)| {
        [
            Part::new(format!("{kind}-berth-first"), move |site| berth_decides_first(site, proxy, setup(site))),
            Part::new(format!("{kind}-rival-first"), move |site| rival_decides_first(site, setup(site))),
        ]
    };
    KINDS.into_iter().flat_map(both_orders).collect()
}
