use std::str::FromStr;

/// The processors that an artifact runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    name: &'static str,
    features: &'static str,
}

/// Each level also has the features of the levels before it.
#[cfg(target_arch = "x86_64")]
const LEVELS: [Cpu; 3] = [
    Cpu { name: "x86-64-v2", features: "sse2 sse3 ssse3 sse4.1 sse4.2 popcnt" },
    Cpu { name: "x86-64-v3", features: "avx avx2 bmi bmi2 fma lzcnt" },
    Cpu { name: "x86-64-v4", features: "avx512f avx512dq avx512vl" },
];
#[cfg(target_arch = "aarch64")]
const LEVELS: [Cpu; 1] = [Cpu { name: "armv8-a", features: "neon" }];

#[cfg(target_arch = "x86_64")]
fn supported_levels() -> usize {
    macro_rules! all {
        ($($feature:tt)*) => { true $(&& is_x86_feature_detected!($feature))* };
    }
    let levels = [
        all!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt"),
        all!("avx" "avx2" "bmi1" "bmi2" "fma" "lzcnt"),
        all!("avx512f" "avx512dq" "avx512vl"),
    ];
    levels.into_iter().take_while(|supported| *supported).count()
}

#[cfg(target_arch = "aarch64")]
fn supported_levels() -> usize {
    1
}

impl Cpu {
    /// The level that every server of this architecture has.
    pub const PORTABLE: Self = LEVELS[0];

    /// The levels whose code runs on this machine, slowest first.
    pub fn supported() -> impl DoubleEndedIterator<Item = Self> {
        LEVELS[..supported_levels()].iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// The features that code for this level may use, as Wasmer names them.
    pub fn features(self) -> impl Iterator<Item = &'static str> {
        let below = LEVELS.into_iter().take_while(move |level| *level != self);
        below.chain([self]).flat_map(|level| level.features.split(' '))
    }
}

impl FromStr for Cpu {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = match name {
            "portable" => Some(Self::PORTABLE),
            "native" => Self::supported().next_back(),
            _ => LEVELS.into_iter().find(|level| level.name == name),
        };
        found.ok_or_else(|| format!("choose portable, native or one of: {}", LEVELS.map(Self::name).join(", ")))
    }
}
