//! Random storage: classes, drivers, volumes, claims, and the pods' use of them.

use berth_tests::{Value, json};

use crate::cluster::{HOST, NAMESPACES, ZONE, ZONES, node_name, object, requirement};
use crate::dice::Dice;

const STORAGE: &str = "storage.k8s.io/v1";
const DRIVERS: [&str; 4] = ["plain.example.com", "tracked.example.com", "ebs.csi.aws.com", "pd.csi.storage.gke.io"];
const CLAIMS: u64 = 16;
const FREE_VOLUMES: u64 = 14;

fn classes(dice: &Dice) -> [Value; 5] {
    let class = |name, provisioner: &str, mode: &str| {
        let zones =
            || json!({"matchLabelExpressions": [{"key": ZONE, "values": ZONES[dice.pick(&[0..1, 0..2, 1..3])]}]});
        let rest = json!({"provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": dice.maybe(40, [zones()])});
        object(STORAGE, "StorageClass", None, name, rest)
    };
    [
        class("static", "kubernetes.io/no-provisioner", "WaitForFirstConsumer"),
        class("dynamic", DRIVERS[0], "WaitForFirstConsumer"),
        class("tracked", DRIVERS[1], "WaitForFirstConsumer"),
        class("in-tree", "kubernetes.io/aws-ebs", "WaitForFirstConsumer"),
        class("immediate", DRIVERS[0], "Immediate"),
    ]
}

/// Every size is different: among equals, kube-scheduler's choice follows the order of a hash map.
fn volume(dice: &Dice, name: &str, class: &str, mebibytes: u64) -> Value {
    let terms = [
        requirement(dice, ZONE, &ZONES),
        json!({"key": HOST, "operator": "In", "values": [node_name(dice), node_name(dice)]}),
    ];
    let affinity = json!({"required": {"nodeSelectorTerms": dice.list(1..=2, || json!({"matchExpressions": [dice.pick(&terms)]}))}});
    let mut spec = json!({
        "storageClassName": class,
        "capacity": {"storage": format!("{mebibytes}Mi")},
        "accessModes": ["ReadWriteOnce", dice.maybe(50, "ReadWriteMany")],
        "volumeMode": dice.maybe(8, "Block"),
        "nodeAffinity": dice.maybe(45, affinity),
    });
    match dice.number(0..=9) {
        0 => spec["awsElasticBlockStore"] = json!({"volumeID": format!("vol-{mebibytes}")}),
        1 => spec["gcePersistentDisk"] = json!({"pdName": name}),
        2 => spec["hostPath"] = json!({"path": "/data"}),
        _ => spec["csi"] = json!({"driver": dice.pick(&DRIVERS[..2]), "volumeHandle": name}),
    }
    let zone_key = dice.pick(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]);
    let labels = json!({zone_key: dice.maybe_one(30, &[ZONES[0], ZONES[1], "eu-west-a__eu-west-c"]), "speed": dice.maybe(50, "fast")});
    object("v1", "PersistentVolume", None, name, json!({"metadata": {"labels": labels}, "spec": spec}))
}

/// A claim, and the volume that it is bound to or that is kept for it.
fn claim(dice: &Dice, namespace: &str, number: u64, nodes: &[String]) -> Vec<Value> {
    let (name, volume_name) = (format!("claim-{number}"), format!("{namespace}-{number}"));
    let class = dice.pick(&["static", "static", "static", "dynamic", "dynamic", "tracked", "tracked", "in-tree"]);
    let spec = json!({
        "storageClassName": class,
        "accessModes": [dice.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany"])],
        // With several volumes to find, kube-scheduler takes the claims by size.
        "resources": {"requests": {"storage": format!("{}Mi", dice.pick(&[1000, 5000, 20_000]) + number)}},
        "volumeMode": dice.maybe(5, "Block"),
        "selector": dice.maybe(12, json!({"matchLabels": {"speed": "fast"}})),
    });
    let mut claim = object("v1", "PersistentVolumeClaim", Some(namespace), &name, json!({"spec": spec}));
    let mut volume = volume(dice, &volume_name, class, 30_000 + number);
    volume["spec"]["claimRef"] = json!({"namespace": namespace, "name": name});
    match dice.number(0..=39) {
        0..=17 => {
            claim["spec"]["volumeName"] = volume_name.into();
            claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": dice.maybe(96, "yes")});
            claim["status"] = dice.maybe(3, json!({"phase": "Lost"}));
            if dice.chance(20) {
                claim["spec"]["accessModes"] = json!(["ReadWriteOncePod"]);
            }
            return vec![claim, dice.maybe(96, volume)];
        }
        18 | 19 => return vec![claim, volume],
        20 => claim["spec"]["storageClassName"] = dice.pick(&["immediate", "missing", ""]).into(),
        21 | 22 => claim["metadata"]["annotations"] = json!({"volume.kubernetes.io/selected-node": dice.pick(nodes)}),
        _ => {}
    }
    vec![claim]
}

pub fn storage(dice: &Dice, nodes: &[String]) -> Vec<Value> {
    let mut objects = Vec::from(classes(dice));
    objects.push(object(STORAGE, "CSIDriver", None, DRIVERS[1], json!({"spec": {"storageCapacity": dice.chance(90)}})));
    for zone in dice.some(80, ZONES) {
        let rest = json!({
            "storageClassName": "tracked",
            "nodeTopology": dice.maybe_one(90, &[json!({"matchLabels": {ZONE: zone}}), json!({"matchLabels": {"disk": "ssd"}})]),
            "capacity": dice.maybe_one(90, &["2Gi", "10Gi", "1Ti"]),
            "maximumVolumeSize": dice.maybe_one(30, &["2Gi", "50Gi"]),
        });
        objects.push(object(STORAGE, "CSIStorageCapacity", Some("default"), zone, rest));
    }
    for node in dice.some(85, nodes) {
        let driver = |name| json!({"name": name, "nodeID": node, "allocatable": dice.maybe(75, json!({"count": dice.number(0..=4)}))});
        let migrated = dice.maybe_one(70, &["kubernetes.io/aws-ebs", "kubernetes.io/aws-ebs,kubernetes.io/gce-pd"]);
        let metadata = json!({"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": migrated}});
        let rest = json!({"metadata": metadata, "spec": {"drivers": dice.some(80, DRIVERS.map(driver))}});
        objects.push(object(STORAGE, "CSINode", None, node, rest));
    }
    for node in dice.some(35, nodes) {
        let source = json!({"persistentVolumeName": format!("{}-{}", NAMESPACES[0], dice.number(1..=CLAIMS))});
        let spec = json!({"attacher": dice.pick(&DRIVERS[..2]), "nodeName": node, "source": source});
        objects.push(object(STORAGE, "VolumeAttachment", None, node, json!({"spec": spec})));
    }
    for number in 1..=FREE_VOLUMES {
        let class = dice.pick(&["static", "static", "static", "dynamic", "tracked"]);
        let mut volume = volume(dice, &format!("free-{number}"), class, dice.pick(&[2000, 8000, 25_000]) + number);
        volume["status"] = dice.maybe(90, json!({"phase": "Available"}));
        objects.push(volume);
    }
    for namespace in NAMESPACES {
        objects.extend((1..=claims_in(namespace)).flat_map(|number| claim(dice, namespace, number, nodes)));
    }
    objects
}

fn claims_in(namespace: &str) -> u64 {
    if namespace == NAMESPACES[0] { CLAIMS } else { CLAIMS / 4 }
}

pub fn of_pod(dice: &Dice, namespace: &str) -> Value {
    let volume = |index| {
        let (disk, read_only) = (dice.number(1..=2), dice.chance(50));
        let template =
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
        let (field, source) = match dice.number(0..=59) {
            0..=3 => ("gcePersistentDisk", json!({"pdName": format!("disk-{disk}"), "readOnly": read_only})),
            4..=7 => ("awsElasticBlockStore", json!({"volumeID": format!("vol-{disk}"), "readOnly": read_only})),
            8..=10 => {
                let iqn = format!("iqn.2001-04.com.example:{disk}");
                ("iscsi", json!({"targetPortal": "127.0.0.1", "iqn": iqn, "lun": 0, "readOnly": read_only}))
            }
            11..=13 => {
                let monitors = dice.list(1..=2, || dice.pick(&["one", "two"]).into());
                ("rbd", json!({"monitors": monitors, "image": format!("disk-{disk}"), "readOnly": read_only}))
            }
            14 => ("csi", json!({"driver": DRIVERS[0]})),
            15 => ("ephemeral", json!({"volumeClaimTemplate": template})),
            16 => ("persistentVolumeClaim", json!({"claimName": "missing"})),
            17 => ("emptyDir", json!({})),
            _ => {
                let name = format!("claim-{}", dice.number(1..=claims_in(namespace)));
                ("persistentVolumeClaim", json!({"claimName": name}))
            }
        };
        json!({"name": format!("volume-{index}"), field: source})
    };
    (0..dice.pick(&[1, 1, 1, 2, 2, 3])).map(volume).collect()
}
