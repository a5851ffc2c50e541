use anyhow::Result;
use berth_benches::{Outcome, Pass, Products, Strategy, World};
use berth_engine::Tier;

use crate::report::Report;
use crate::timer::Timer;

/// What every part of the benchmark works with.
pub struct Bench {
    pub products: Products,
    pub timer: Timer,
    pub report: Report,
}

impl Bench {
    pub fn new() -> Result<Self> {
        Ok(Self { products: Products::open()?, timer: Timer::default(), report: Report::new() })
    }

    pub fn compiled(&self, strategy: Strategy) -> Result<Pass> {
        Pass::new(&self.products, strategy, Tier::Compiled)
    }

    /// What every strategy must agree with.
    pub fn native_outcome(&self, world: &World) -> Result<Outcome> {
        let mut pass = self.compiled(Strategy::Native)?;
        pass.cycle(world, true)?;
        Ok(pass.outcome())
    }
}
