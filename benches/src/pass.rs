//! The host's side of one cycle, for each strategy.

use std::mem;

use anyhow::{Context, Result, anyhow, ensure};
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Hook, NodeId};
use berth_engine::{Lease, Plugin, Settings, Tier};
use berth_sdk::runner::{Dispatch, Runner};

use crate::products::Products;
use crate::strategy::Strategy;
use crate::world::{Form, World};

/// Nodes are copied in batches of about this many bytes, which stay in the CPU's cache.
const BATCH_BYTES: usize = 128 << 10;

enum Code {
    Native(Box<dyn Dispatch>),
    Guest(Plugin),
}

/// What a cycle decided.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// Each node's status code and reason.
    pub verdicts: Vec<(u32, String)>,
    /// Each feasible node's score.
    pub scores: Vec<i32>,
}

/// One plugin, and the buffers that its host reuses.
pub struct Pass {
    strategy: Strategy,
    code: Code,
    lease: Option<Lease>,
    cycle: u64,
    reply: Reply,
    input: Vec<u8>,
    verdicts: Vec<i32>,
    reasons: Vec<u8>,
    feasible: Feasible,
    scores: Vec<i32>,
}

#[derive(Default)]
struct Feasible {
    nodes: Vec<NodeId>,
    /// Where each is among all the nodes.
    positions: Vec<u32>,
}

impl Pass {
    pub fn new(products: &Products, strategy: Strategy, tier: Tier) -> Result<Self> {
        let mut settings = Settings::new(strategy.name());
        settings.config = strategy.guest_config().into();
        if strategy == Strategy::ProtobufCached {
            // 50,000 decoded nodes.
            settings.memory_limit = 512 << 20;
        }
        let code = match strategy {
            Strategy::Native => {
                Code::Native(Box::new(Runner::<bench_mapped::Fit>::new(b"").map_err(|error| anyhow!(error))?))
            }
            Strategy::Mapped => Code::Guest(products.load("test-plugins/bench-mapped.wasm", tier, settings)?),
            _ => Code::Guest(products.load("test-plugins/bench-copied.wasm", tier, settings)?),
        };
        Ok(Self::with(strategy, code))
    }

    /// Another plugin on the SDK, compiled.
    pub fn of(products: &Products, file: &str, config: &str) -> Result<Self> {
        let mut settings = Settings::new(file);
        settings.config = config.into();
        Ok(Self::with(Strategy::Mapped, Code::Guest(products.load(file, Tier::Compiled, settings)?)))
    }

    fn with(strategy: Strategy, code: Code) -> Self {
        Self {
            strategy,
            code,
            lease: None,
            cycle: 0,
            reply: Reply::default(),
            input: Vec::new(),
            verdicts: Vec::new(),
            reasons: Vec::new(),
            feasible: Feasible::default(),
            scores: Vec::new(),
        }
    }

    /// A fresh cycle: lease, PreFilter, Filter on all nodes, perhaps Score on those that pass, Release.
    pub fn cycle(&mut self, world: &World, scores: bool) -> Result<()> {
        self.cycle += 1;
        if let Code::Guest(plugin) = &self.code {
            self.lease = Some(plugin.lease()?);
        }
        self.input.extend_from_slice(world.copies.get(self.strategy.form() as usize).map_or(&[], |copies| &copies.pod));
        if self.implements(Hook::PreFilter) {
            self.call(world, Hook::PreFilter, &[])?;
        }
        self.input.clear();
        let mut results = mem::take(&mut self.verdicts);
        self.over_nodes(world, Hook::Filter, &world.nodes, 0.., &mut results)?;
        self.verdicts = results;
        mem::swap(&mut self.reasons, &mut self.reply.output);
        if scores {
            self.score(world)?;
        }
        self.call(world, Hook::Release, &[])?;
        self.lease = None;
        Ok(())
    }

    fn implements(&self, hook: Hook) -> bool {
        match &self.code {
            Code::Native(_) => true,
            Code::Guest(plugin) => plugin.declaration().hooks.contains(hook),
        }
    }

    fn score(&mut self, world: &World) -> Result<()> {
        let mut feasible = mem::take(&mut self.feasible);
        keep_feasible(&self.verdicts, world.nodes.iter().copied(), &mut feasible.nodes);
        if self.strategy.form() != Form::Snapshot {
            keep_feasible(&self.verdicts, 0.., &mut feasible.positions);
        }
        let mut scores = mem::take(&mut self.scores);
        self.over_nodes(world, Hook::Score, &feasible.nodes, feasible.positions.iter().copied(), &mut scores)?;
        self.feasible = feasible;
        self.scores = scores;
        Ok(())
    }

    fn over_nodes(
        &mut self,
        world: &World,
        hook: Hook,
        nodes: &[NodeId],
        positions: impl Iterator<Item = u32>,
        results: &mut Vec<i32>,
    ) -> Result<()> {
        let Some(copies) = world.copies.get(self.strategy.form() as usize) else {
            self.call(world, hook, nodes)?;
            results.clone_from(&self.reply.results);
            return Ok(());
        };
        results.clear();
        for (position, end) in positions.zip(1..=nodes.len()) {
            if self.strategy == Strategy::ProtobufCached && hook == Hook::Score {
                self.input.extend(position.to_le_bytes());
            } else {
                let node = &copies.nodes[position as usize];
                bench_copied::put_node(&mut self.input, node.requested, &node.bytes);
            }
            if self.input.len() >= BATCH_BYTES || end == nodes.len() {
                self.call(world, hook, &nodes[results.len()..end])?;
                results.extend_from_slice(&self.reply.results);
            }
        }
        Ok(())
    }

    /// Sends the input that has been gathered.
    fn call(&mut self, world: &World, hook: Hook, nodes: &[NodeId]) -> Result<()> {
        let call =
            Call { pod: world.pod.unwrap_or_default(), nodes, input: &self.input, ..Call::new(hook, self.cycle) };
        let reply = &mut self.reply;
        if let Code::Native(runner) = &mut self.code {
            reply.output.clear();
            reply.results.resize(nodes.len(), 0);
            (reply.status, reply.values) =
                runner.call(world.snapshot.cluster(), &call, &mut reply.results, &mut reply.output);
        } else {
            self.lease.as_ref().context("there is no lease")?.call(&world.snapshot, &call, reply)?;
        }
        self.input.clear();
        ensure!(reply.status == 0, "{hook} gave the status {}", reply.status);
        Ok(())
    }

    /// What the last cycle decided.
    pub fn outcome(&self) -> Outcome {
        let reasons = frame::records(&self.reasons).flatten().filter(|record| record.tag == Some(Tag::Reason));
        let reasons = Vec::from_iter([&b""[..]].into_iter().chain(reasons.map(|record| record.fields[0])));
        let text = |number: u32| String::from_utf8_lossy(reasons.get(number as usize).unwrap_or(&&b"?"[..])).into();
        let verdicts = self.verdicts.iter().map(|verdict| frame::split_verdict(*verdict));
        Outcome { verdicts: verdicts.map(|(code, reason)| (code, text(reason))).collect(), scores: self.scores.clone() }
    }
}

/// Without a branch, so that this shared step hides little of the difference between strategies.
fn keep_feasible<T: Copy + Default>(verdicts: &[i32], all: impl Iterator<Item = T>, kept: &mut Vec<T>) {
    kept.resize(verdicts.len(), T::default());
    let mut len = 0;
    for (verdict, item) in verdicts.iter().zip(all) {
        kept[len] = item;
        len += usize::from(*verdict == 0);
    }
    kept.truncate(len);
}
