//! The strategies are compared only because they do the same work.

use std::collections::BTreeSet;

use berth_benches::objects::{self, Size};
use berth_benches::{Form, Pass, Products, Strategy, Version, World};

const FORMS: [Form; 4] = [Form::Rkyv, Form::Protobuf, Form::Json, Form::Snapshot];

#[test]
fn every_strategy_and_tier_gives_the_same_verdicts_and_scores_before_and_after_churn() {
    let products = Products::open().unwrap();
    let mut passes = Vec::new();
    for strategy in Strategy::ALL {
        for tier in strategy.tiers() {
            passes.push((strategy, tier, Pass::new(&products, strategy, *tier).unwrap()));
        }
    }
    let mut agreed = |world: &World| {
        let mut native = None;
        for (strategy, tier, pass) in &mut passes {
            pass.cycle(world, true).unwrap();
            let native = native.get_or_insert_with(|| pass.outcome());
            assert_eq!(pass.outcome(), *native, "{strategy:?}, {tier:?}");
        }
        native.unwrap()
    };
    for size in [Size::Small, Size::Realistic] {
        let mut world = World::new(size, 300, &FORMS).unwrap();
        let before = agreed(&world);
        assert_eq!(BTreeSet::from_iter(&before.verdicts).len(), 7, "each check rejects some node, and some pass");
        assert!(BTreeSet::from_iter(&before.scores).len() > 20);

        let feasible = before.verdicts.iter().position(|(code, _)| *code == 0).unwrap();
        let [bound, next] = [Some("node-9"), None].map(|node| Version::pod(&objects::pod(size, node)));
        for form in FORMS {
            world.update_node(form, feasible, &Version::node(&objects::node(size, feasible, true))).unwrap();
            world.bind(form, 9, &bound, &next).unwrap();
        }
        assert_eq!(agreed(&world).verdicts[feasible].1, "node(s) didn't match the node selector");
    }
}
