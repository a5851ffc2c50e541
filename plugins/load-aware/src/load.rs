//! An amount of CPU and memory, and how much of a node that is.

use std::ops::Add;

use berth_sdk::{Node, Resources};

#[derive(Clone, Copy, Hash)]
pub struct Load {
    pub cpu_millis: i64,
    pub memory: i64,
}

/// Of what a node can allocate.
pub struct Percentages {
    pub cpu: f64,
    pub memory: f64,
}

impl From<Resources<'_>> for Load {
    fn from(resources: Resources) -> Self {
        Self { cpu_millis: resources.cpu_millis, memory: resources.memory }
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cpu_millis: self.cpu_millis.saturating_add(other.cpu_millis),
            memory: self.memory.saturating_add(other.memory),
        }
    }
}

impl Load {
    pub fn on(self, node: Node) -> Percentages {
        let percent = |used: i64, room: i64| if room > 0 { 100.0 * used as f64 / room as f64 } else { 0.0 };
        let room = node.allocatable();
        Percentages { cpu: percent(self.cpu_millis, room.cpu_millis), memory: percent(self.memory, room.memory) }
    }
}

impl Percentages {
    /// The fuller resource runs out first, so it counts most. The other still tells such nodes apart.
    pub fn overall(&self) -> f64 {
        0.75 * self.cpu.max(self.memory) + 0.25 * self.cpu.min(self.memory)
    }
}
