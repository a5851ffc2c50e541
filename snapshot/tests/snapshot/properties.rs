//! Random sequences of updates.

use std::collections::BTreeSet;

use berth_abi::{Node, PodState};
use berth_snapshot::Snapshot;
use fastrand::Rng;
use serde_json::json;

use crate::describe::{self, names, sorted};
use crate::model::{CLAIMS, GPU, IMAGES, KEYS, KINDS, ModelPod, NAMESPACES, VALUES, World, pod_name};

/// Calls `check` now and then during each sequence. The larger cluster spans pages of a label column.
fn explore(mut check: impl FnMut(&mut World, &mut Rng)) {
    for seed in 0..10 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let mut world = World::new(if seed < 2 { 140 } else { 4 });
        for name in world.node_names.clone().into_iter().skip(4) {
            world.set_node(rng, name);
        }
        for _ in 0..15 {
            for _ in 0..50 {
                world.step(rng);
            }
            check(&mut world, rng);
        }
    }
}

#[test]
fn any_sequence_of_updates_shows_what_a_rebuild_shows() {
    explore(|world, _| {
        let [updated, rebuilt] =
            [&world.snapshot, &world.rebuild()].map(|it| describe::cluster(it.cluster(), &world.node_names));
        for (updated, rebuilt) in updated.iter().zip(&rebuilt) {
            assert_eq!(updated, rebuilt);
        }
        assert_eq!(updated.len(), rebuilt.len());
    });
}

fn assert_holds(node: Node, pods: &[&ModelPod]) {
    assert_eq!(sorted(node.pods().map(|pod| pod.id())), sorted(pods.iter().map(|pod| pod.id)));
    let requested = node.requested();
    let count = pods.len() as i64;
    assert_eq!((requested.pods, requested.memory, node.non_zero_requested().memory), (count, 0, count * (200 << 20)));
    assert_eq!(requested.cpu_millis, pods.iter().map(|pod| pod.cpu).sum::<i64>());
    assert_eq!(requested.get(GPU), pods.iter().map(|pod| pod.gpus).sum::<i64>());
    assert_eq!(node.has_host_ports(), pods.iter().any(|pod| pod.has_port));
}

fn placed(world: &World) -> impl Iterator<Item = &ModelPod> {
    world.pods.values().filter(|pod| pod.state().is_placed())
}

/// Each node's name, as many times as it is counted.
fn spelled_out<'a>(placements: impl Iterator<Item = (Node<'a>, u32)>) -> Vec<&'a str> {
    sorted(placements.flat_map(|(node, count)| std::iter::repeat_n(node.name(), count as usize)))
}

#[test]
fn nodes_and_their_totals_agree_with_a_plain_model() {
    explore(|world, _| {
        let cluster = world.snapshot.cluster();
        assert_eq!(sorted(cluster.nodes().map(|node| node.name())), Vec::from_iter(world.nodes.keys()));
        let mut nodes = Vec::from_iter(cluster.nodes());
        for (number, expected) in &world.pods {
            let pod = cluster.pod(pod_name(*number).0, &pod_name(*number).1).unwrap();
            assert_eq!((pod.state(), pod.node().map(|node| node.name())), (expected.state(), expected.node()));
            nodes.extend(pod.node());
        }
        for node in &nodes {
            let expected = world.nodes.get(node.name());
            assert_holds(*node, &Vec::from_iter(placed(world).filter(|pod| pod.node() == Some(node.name()))));
            assert_eq!(node.is_present(), expected.is_some());
            assert_eq!(node.allocatable().cpu_millis, expected.map_or(0, |node| node.cpu * 1000));
            for key in KEYS {
                let column = cluster.label_key(key);
                let value = expected.and_then(|node| node.labels.get(key).copied());
                assert_eq!((node.label(key), node.label_of(&column)), (value, value));
                assert_eq!(node.value_of(&column), value.and_then(|value| cluster.label_value(value)));
            }
        }
        let indexes = BTreeSet::from_iter(nodes.iter().map(Node::index));
        assert_eq!(indexes.len(), BTreeSet::from_iter(nodes.iter().map(Node::name)).len());
        assert!(indexes.iter().all(|index| *index < cluster.node_indexes()));
    });
}

#[test]
fn indexes_agree_with_a_plain_model() {
    explore(|world, _| {
        let store = world.snapshot.store("store");
        let cluster = world.snapshot.cluster();
        let world = &*world;
        let those = |wanted: &dyn Fn(&str, &ModelPod) -> bool| {
            let all = world.pods.iter().map(|(number, pod)| (pod_name(*number), pod));
            sorted(all.filter(|(name, pod)| wanted(name.0, pod)).map(|(name, _)| name))
        };
        assert_eq!(names(cluster.waiting_pods()), those(&|_, pod| pod.state() == PodState::Waiting));
        for (namespace, claim) in NAMESPACES.into_iter().flat_map(|it| CLAIMS.map(|claim| (it, claim))) {
            let expected =
                those(&|own, pod| own == namespace && pod.state().is_placed() && pod.claims.contains(&claim));
            assert_eq!(names(cluster.pods_using_claim(namespace, claim)), expected);
        }
        for (key, value) in KEYS.into_iter().flat_map(|key| VALUES.map(|value| (key, value))) {
            let has_label = |pod: &ModelPod| pod.labels.get(key) == Some(&value);
            let groups = || cluster.same_label_pods_with(key, value);
            assert_eq!(
                names(groups().filter(|group| group.is_terminating()).flat_map(|group| group.pods())),
                those(&|_, pod| has_label(pod) && pod.is_terminating && pod.state() != PodState::Finished)
            );
            let expected = sorted(placed(world).filter(|pod| has_label(pod)).filter_map(ModelPod::node));
            assert_eq!(spelled_out(groups().flat_map(|group| group.placements())), expected);
        }
        for pod in world.pods.values() {
            let selects = |(key, values): &&(&str, Vec<&str>)| {
                pod.labels.get(key).is_some_and(|value| values.is_empty() || values.contains(value))
            };
            let expected =
                placed(world).flat_map(|other| other.terms.iter().filter(selects).flat_map(|_| other.node()));
            let terms = cluster.terms_selecting(cluster.pod_at(pod.id).labels());
            assert_eq!(spelled_out(terms.flat_map(|(_, nodes)| nodes)), sorted(expected));
        }
        for image in IMAGES {
            let expected = world.nodes.iter().filter(|(_, node)| node.images.contains(&image)).map(|(name, _)| name);
            let nodes = cluster.image(image).into_iter().flat_map(|image| image.nodes());
            assert_eq!(sorted(nodes.map(|node| node.name())), sorted(expected));
        }
        for ((kind, namespace, name), expected) in &world.objects {
            assert_eq!(
                describe::json(cluster.objects(KINDS[*kind]).get(namespace, name).unwrap().document()),
                *expected
            );
        }
        let expected = world.store.iter().map(|(key, value)| (key.as_str(), value.as_slice()));
        assert_eq!(sorted(cluster.store_at(store).iter()), sorted(expected));
    });
}

#[test]
fn a_view_adds_and_removes_pods_and_leaves_its_node_alone() {
    explore(|world, rng| {
        let Some(name) = rng.choice(world.nodes.keys()) else { return };
        let node = world.snapshot.cluster().node(name).unwrap().id();
        let (own, others): (Vec<_>, Vec<_>) =
            world.pods.values().partition(|pod| pod.state().is_placed() && pod.node() == Some(name));
        let (removed, kept): (Vec<&ModelPod>, Vec<_>) = own.iter().partition(|_| rng.bool());
        let added = Vec::from_iter(others.into_iter().filter(|_| rng.u8(..8) == 0));
        let ids = |pods: &[&ModelPod]| Vec::from_iter(pods.iter().map(|pod| pod.id));
        let view = world.snapshot.view(node, &ids(&added), &ids(&removed));
        let [view, node] = [view, node].map(|id| world.snapshot.cluster().node_at(id));
        assert_holds(view, &[kept, added].concat());
        assert_holds(node, &own);
        assert!((view.name(), view.index()) == (node.name(), node.index()) && view.labels() == node.labels());
    });
}

#[test]
fn the_generation_changes_with_all_that_a_plugin_may_cache_by_it() {
    let rng = &mut Rng::with_seed(1);
    let mut world = World::new(12);
    let cached = |world: &World| {
        let cluster = world.snapshot.cluster();
        let columns = KEYS.map(|key| cluster.label_key(key));
        let nodes =
            cluster.nodes().map(|it| (it.index(), columns.each_ref().map(|key| it.value_of(key)), it.taints().len()));
        (cluster.node_generation(), (cluster.node_indexes(), Vec::from_iter(nodes)))
    };
    for _ in 0..2000 {
        let before = cached(&world);
        world.step(rng);
        let after = cached(&world);
        assert!(before.0 != after.0 || before.1 == after.1);
    }
}

#[test]
fn churn_does_not_grow_memory() {
    let mut world = World::new(6);
    let mut round = || {
        let rng = &mut Rng::with_seed(7);
        for _ in 0..1500 {
            world.step(rng);
            let first = world.snapshot.cluster().nodes().next().map(|node| node.id());
            let pods = Vec::from_iter(world.pods.values().take(3).map(|pod| pod.id));
            if let Some(node) = first {
                world.snapshot.view(node, &pods, &[]);
            }
        }
        world.clear();
        (world.snapshot.segments(), world.snapshot.live_bytes(), world.snapshot.cluster().node_indexes())
    };
    // Tables keep the size that they have reached.
    let first = round();
    assert!(first.1 < 16 << 10, "{first:?}");
    assert_eq!([round(), round(), round()], [first; 3]);
}

#[test]
fn ever_new_names_and_sizes_reuse_the_space_of_old_ones() {
    let mut snapshot = Snapshot::new().unwrap();
    let mut usage = Vec::new();
    for number in 0..2000 {
        let name = format!("name-{number:04}");
        let metadata =
            json!({"name": name, "labels": {&name: name}, "annotations": {"a": "x".repeat(number * 7 % 9000)}});
        snapshot
            .set_node(&crate::node(&json!({"metadata": metadata, "status": {"images": [{"names": [name]}]}})))
            .unwrap();
        let pod = snapshot.add_pod(&crate::pod(&json!({"metadata": metadata, "spec": {"nodeName": name}}))).unwrap();
        snapshot.remove_node(&name);
        snapshot.release_pod(pod);
        usage.push((snapshot.segments(), snapshot.live_bytes()));
    }
    usage.dedup();
    assert_eq!(usage.len(), 1, "{usage:?}");
}
