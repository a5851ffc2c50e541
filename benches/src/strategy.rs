//! The host's side of one cycle, for each way of getting objects to a plugin.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Hook, NodeId};
use berth_aot_cache::Cache;
use berth_engine::{Lease, Plugin, Settings, Tier};
use berth_module::Module;
use berth_sdk::runner::{Dispatch, Runner};

use crate::{Form, World};

/// Nodes are copied in batches of about this many bytes, which stay in the CPU's cache.
const BATCH_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Native,
    Mapped,
    RkyvCopied,
    ProtobufLazy,
    Protobuf,
    ProtobufCached,
    Json,
}

impl Strategy {
    pub const ALL: [Self; 7] = [
        Self::Native,
        Self::Mapped,
        Self::RkyvCopied,
        Self::ProtobufLazy,
        Self::Protobuf,
        Self::ProtobufCached,
        Self::Json,
    ];

    /// Its name, its form, and the config of the guest that is sent copies.
    fn row(self) -> (&'static str, Form, &'static str) {
        match self {
            Self::Native => ("native", Form::Snapshot, ""),
            Self::Mapped => ("mapped rkyv", Form::Snapshot, ""),
            Self::RkyvCopied => ("rkyv copied per call", Form::Rkyv, "rkyv"),
            Self::ProtobufLazy => ("protobuf per call, needed fields", Form::Protobuf, "protobuf-lazy"),
            Self::Protobuf => ("protobuf per call", Form::Protobuf, "protobuf"),
            Self::ProtobufCached => ("protobuf cached per cycle", Form::Protobuf, "protobuf-cached"),
            Self::Json => ("JSON per call", Form::Json, "json"),
        }
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn form(self) -> Form {
        self.row().1
    }

    /// Native code has only the first.
    pub fn tiers(self) -> &'static [Tier] {
        &[Tier::Compiled, Tier::Interpreted][..if self == Self::Native { 1 } else { 2 }]
    }
}

/// What `make` has built.
pub struct Products {
    dist: PathBuf,
    pub cache: Cache,
}

impl Products {
    pub fn open() -> Result<Self> {
        let dist = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("dist");
        Ok(Self { cache: Cache::open(Some(&dist.join("test-cache")))?, dist })
    }

    /// A file such as `plugins/gang.wasm`.
    pub fn path(&self, file: &str) -> Result<PathBuf> {
        let path = self.dist.join(file);
        ensure!(path.exists(), "{} is missing; run `make dist bench-plugins`", path.display());
        Ok(path)
    }

    /// Has `aot` compile a plugin with its default settings, unless the cache has it.
    pub fn compile(&self, file: &str, cache: &Path) -> Result<PathBuf> {
        let (mut aot, path) = (Command::new(self.path("bin/aot")?), self.path(file)?);
        let output = aot.arg("compile").arg(&path).arg("--cache-dir").arg(cache).output()?;
        ensure!(output.status.success(), "aot failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(path)
    }

    fn load(&self, file: &str, tier: Tier, mut settings: Settings) -> Result<Plugin> {
        let cache = (tier == Tier::Compiled).then_some(&self.cache);
        let path = cache.map_or_else(|| self.path(file), |cache| self.compile(file, cache.directory()))?;
        settings.timeout = Some(Duration::from_secs(600));
        let plugin = Plugin::load(Module::parse(std::fs::read(path)?)?, settings, cache)?;
        ensure!(plugin.tier() == tier, "{file} is not {}", tier.name());
        Ok(plugin)
    }
}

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
    /// The feasible nodes, and their positions among all.
    feasible: (Vec<NodeId>, Vec<u32>),
    scores: Vec<i32>,
}

impl Pass {
    pub fn new(products: &Products, strategy: Strategy, tier: Tier) -> Result<Self> {
        let mut settings = Settings::new(strategy.name());
        settings.config = strategy.row().2.into();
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
    pub fn of(products: &Products, file: &str) -> Result<Self> {
        Ok(Self::with(Strategy::Mapped, Code::Guest(products.load(file, Tier::Compiled, Settings::new(file))?)))
    }

    fn with(strategy: Strategy, code: Code) -> Self {
        let (lease, cycle, reply, input, verdicts, reasons, feasible, scores) = Default::default();
        Self { strategy, code, lease, cycle, reply, input, verdicts, reasons, feasible, scores }
    }

    /// A fresh cycle: lease, PreFilter, Filter on all nodes, perhaps Score on those that pass, Release.
    pub fn cycle(&mut self, world: &World, scores: bool) -> Result<()> {
        self.cycle += 1;
        if let Code::Guest(plugin) = &self.code {
            self.lease = Some(plugin.lease()?);
        }
        self.input.extend_from_slice(world.copies.get(self.strategy.form() as usize).map_or(&[], |copies| &copies.pod));
        self.call(world, Hook::PreFilter, &[])?;
        let mut results = std::mem::take(&mut self.verdicts);
        self.over_nodes(world, Hook::Filter, &world.nodes, 0.., &mut results)?;
        self.verdicts = results;
        std::mem::swap(&mut self.reasons, &mut self.reply.output);
        if scores {
            let ((mut nodes, mut positions), mut results) =
                (std::mem::take(&mut self.feasible), std::mem::take(&mut self.scores));
            keep_feasible(&self.verdicts, world.nodes.iter().copied(), &mut nodes);
            if self.strategy.form() != Form::Snapshot {
                keep_feasible(&self.verdicts, 0.., &mut positions);
            }
            self.over_nodes(world, Hook::Score, &nodes, positions.iter().copied(), &mut results)?;
            (self.feasible, self.scores) = ((nodes, positions), results);
        }
        self.call(world, Hook::Release, &[])?;
        self.lease = None;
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
            if (self.strategy, hook) == (Strategy::ProtobufCached, Hook::Score) {
                self.input.extend(position.to_le_bytes());
            } else {
                let (requested, bytes) = &copies.nodes[position as usize];
                bench_copied::put_node(&mut self.input, *requested, bytes);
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
