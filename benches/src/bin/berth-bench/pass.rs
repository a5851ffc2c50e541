//! The compiled pass over the nodes, against native code and against protobuf.

use anyhow::{Result, ensure};
use berth_benches::objects::{self, Size::Realistic};
use berth_benches::{Form, Pass, Strategy, Version, World};

use crate::bench::Bench;
use crate::report::Target::{AtLeast, AtMost};
use crate::sizes::NODES;
use crate::timer::timed;

pub fn measure(bench: &mut Bench) -> Result<()> {
    let mut world = World::new(Realistic, NODES, &[Form::Protobuf])?;
    let mut native = bench.compiled(Strategy::Native)?;
    let mut mapped = bench.compiled(Strategy::Mapped)?;
    let mut whole = bench.compiled(Strategy::Protobuf)?;
    let mut lazy = bench.compiled(Strategy::ProtobufLazy)?;

    let [floor, filter] = bench.timer.compare([
        ("filter/native", &mut || timed(|| native.cycle(&world, false))),
        ("filter/mapped", &mut || timed(|| mapped.cycle(&world, false))),
    ])?;
    bench.report.ratio("Compiled Filter pass / native, 5,000 nodes", filter, floor, Some(AtMost(1.25)));

    let mut against = |name: &str, other: &mut Pass| {
        let times = bench.timer.compare([
            (&format!("against {name}/mapped"), &mut || timed(|| mapped.cycle(&world, true))),
            (&format!("against {name}/{name}"), &mut || timed(|| other.cycle(&world, true))),
        ])?;
        ensure!(mapped.outcome() == other.outcome(), "mapped rkyv and {name} disagree");
        Ok(times)
    };
    let [ours, theirs] = against("native", &mut native)?;
    bench.report.ratio("Compiled Filter and Score pass / native", ours, theirs, Some(AtMost(1.1)));
    let [ours, theirs] = against("protobuf", &mut whole)?;
    bench.report.ratio("Protobuf per call / mapped rkyv", theirs, ours, Some(AtLeast(100.0)));
    let [ours, theirs] = against("needed fields", &mut lazy)?;
    bench.report.ratio("The same, reading only the needed fields", theirs, ours, None);

    measure_node_name_filter(bench, &mut world)
}

fn measure_node_name_filter(bench: &mut Bench, world: &mut World) -> Result<()> {
    world.receive_pod(Form::Snapshot, &Version::pod(&objects::pod(Realistic, Some(&objects::node_name(0)))))?;
    let mut pass = Pass::of(&bench.products, "test-plugins/bench-node-name.wasm", "")?;
    let total = bench.timer.time("filter/node name", &mut || timed(|| pass.cycle(world, false)))?;
    ensure!(pass.outcome().verdicts.iter().filter(|(code, _)| *code == 0).count() == 1, "one node has that name");
    bench.report.node_name_filter_nanos_per_node = Some(total.nanos / NODES as f64);
    Ok(())
}
