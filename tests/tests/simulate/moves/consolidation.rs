//! Emptying nodes.

use berth_tests::fragmented::Cluster;
use berth_tests::objects::node;

use super::*;

#[test]
fn a_plan_frees_nearly_all_the_idle_cpu_with_nearly_the_fewest_moves() {
    for (seed, nodes) in [(1, 100), (2, 100), (3, 100), (4, 500)] {
        let cluster = Cluster::fragmented(seed, nodes);
        let report = plan(&cluster.manifests(), "--consolidate");
        let gain = cluster.gain_of(&report).unwrap();
        assert!(gain.freed_millicores * 100 >= gain.idle_millicores * 95, "seed {seed}: {gain:?}");
        assert!(gain.moves * 100 <= gain.fewest_moves * 105, "seed {seed}: {gain:?}");
        let summary = &report["summary"];
        assert_eq!(summary["cpuFreed"], gain.freed_millicores);
        assert_eq!(summary["nodesKept"].as_array().unwrap().len(), summary["nodesUsed"]);
    }
}

#[test]
fn a_second_plan_finds_nothing_more_unless_it_moves_a_pod_again() {
    for seed in 10..16 {
        let cluster = Cluster::fragmented(seed, 30);
        let first = plan(&cluster.manifests(), "--consolidate");
        let second = plan(&cluster.after(&first).unwrap().manifests(), "--consolidate");
        let is_host = |node: &Value| items(&first["moves"]).iter().any(|it| it["to"] == *node);
        assert!(items(&second["summary"]["nodesFreed"]).iter().all(is_host), "seed {seed}");
    }
}

#[test]
fn a_limit_on_moves_is_spent_on_whole_nodes() {
    let cluster = Cluster::fragmented(5, 60);
    for most in [0, 3, 40] {
        let gain = cluster.gain_of(&plan(&cluster.manifests(), &format!("--consolidate --max-moves {most}"))).unwrap();
        assert!(gain.moves <= most && gain.moves == gain.fewest_moves, "{most}: {gain:?}");
        assert!(gain.moves + 10 > most, "{most}: {gain:?}");
    }
}

fn three_nodes() -> Vec<Value> {
    let pooled = |name: &str, pool: &str| set(node(name, 4), "metadata.labels.pool", pool);
    let elsewhere = set(running("api", 1000, "c"), "metadata.namespace", "other");
    vec![pooled("a", "x"), pooled("b", "x"), pooled("c", "y"), anchor(1000, "a"), running("web", 2000, "b"), elsewhere]
}

#[test]
fn headroom_nodes_and_namespaces_narrow_a_plan() {
    let objects = three_nodes();
    assert_eq!(moves(&plan(&objects, "--consolidate")), "web>a api>a");

    let report = plan(&objects, "--consolidate --move-nodes pool=x");
    assert_eq!(moves(&report), "web>a");
    assert_eq!(why_kept(&report, "c"), "the node is not selected");

    let report = plan(&objects, "--consolidate --move-namespaces other,third");
    assert_eq!(items(&report["moves"]).len(), 1);
    assert_eq!(why_kept(&report, "b"), "a pod is in a namespace that does not take part");

    assert_eq!(items(&plan(&objects, "--consolidate --headroom 20")["moves"]).len(), 1);
    assert_eq!(moves(&plan(&objects, "--consolidate --headroom 60")), "");
}

#[test]
fn the_table_shows_the_gain_and_the_cost() {
    let table = Desk::new().with_objects("in.json", &three_nodes()).out("in.json --consolidate");
    let words = Vec::from_iter(table.split_whitespace()).join(" ");
    for part in [
        "MOVE FROM TO default/web b a other/api c a",
        "Moves: 2 Nodes freed: 2, with 8 CPUs: b, c",
        "Nodes kept: 1 1 a pod has no controller: a (default/anchor-a)",
    ] {
        assert!(words.contains(part), "{part:?} is not in\n{table}");
    }
}

#[test]
fn pending_pods_are_placed_first_and_cost_no_move() {
    let objects = [node("a", 4), node("b", 4), anchor(2000, "a"), running("web", 500, "b"), pod("new", 1000)];
    let report = plan(&objects, "--consolidate");
    assert_eq!(moves(&report), "web>a");
    assert_eq!(report["pods"][0]["node"], "a");
}

#[test]
fn a_plan_follows_the_other_questions() {
    let report = plan(&three_nodes(), "--consolidate --remove-nodes pool=y");
    assert_eq!(moves(&report), "web>a");
    assert_eq!(report["pods"][0]["node"], "a");

    let desk = Desk::new().with_objects("in.json", &three_nodes()).with_objects("large.json", &[pod("large", 4000)]);
    assert_eq!(desk.json("in.json --fit large.json")["summary"]["fit"], 0);
    assert_eq!(desk.json("in.json --fit large.json --consolidate")["summary"]["fit"], 2);
}

#[test]
fn a_flag_that_needs_a_plan_is_refused_without_one() {
    let desk = Desk::new().with_objects("in.json", &three_nodes());
    desk.assert_refused("in.json --max-moves 3", &["--consolidate"]);
    desk.assert_refused("in.json --consolidate --replay", &["--replay"]);
    desk.assert_refused("in.json --consolidate --headroom 100", &["--headroom"]);
}

#[test]
fn idle_room_in_another_pool_costs_no_further_moves() {
    let pooled = |name: &str, pool: &str| set(node(name, 8), "metadata.labels.pool", pool);
    let mut objects = Vec::new();
    let layout: [(_, _, &[u32]); 6] = [
        ("a", "web", &[2000, 2000, 1000]),
        ("b", "web", &[2000, 1000, 1000]),
        ("c", "web", &[2000]),
        ("d", "web", &[2000, 1000]),
        ("x", "data", &[2500, 2500]),
        ("y", "data", &[4000]),
    ];
    for (name, pool, sizes) in layout {
        objects.push(pooled(name, pool));
        let pod = |(number, size): (usize, &u32)| running(&format!("{name}{number}"), *size, name);
        objects.extend(sizes.iter().enumerate().map(|it| set(pod(it), "spec.nodeSelector.pool", pool)));
    }
    let report = plan(&objects, "--consolidate");
    assert_eq!([&report["summary"]["nodesFreed"], &report["summary"]["moves"]], [&json!(["c", "d"]), &json!(3)]);
}
