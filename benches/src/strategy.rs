//! The ways of getting objects to a plugin.

use berth_engine::Tier;

use crate::world::Form;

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

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Mapped => "mapped rkyv",
            Self::RkyvCopied => "rkyv copied per call",
            Self::ProtobufLazy => "protobuf per call, needed fields",
            Self::Protobuf => "protobuf per call",
            Self::ProtobufCached => "protobuf cached per cycle",
            Self::Json => "JSON per call",
        }
    }

    pub fn form(self) -> Form {
        match self {
            Self::Native | Self::Mapped => Form::Snapshot,
            Self::RkyvCopied => Form::Rkyv,
            Self::ProtobufLazy | Self::Protobuf | Self::ProtobufCached => Form::Protobuf,
            Self::Json => Form::Json,
        }
    }

    /// Tells the guest that is sent copies how to read them.
    pub(crate) fn guest_config(self) -> &'static str {
        match self {
            Self::Native | Self::Mapped => "",
            Self::RkyvCopied => "rkyv",
            Self::ProtobufLazy => "protobuf-lazy",
            Self::Protobuf => "protobuf",
            Self::ProtobufCached => "protobuf-cached",
            Self::Json => "json",
        }
    }

    /// Native code counts as compiled.
    pub fn tiers(self) -> &'static [Tier] {
        if self == Self::Native { &[Tier::Compiled] } else { &[Tier::Compiled, Tier::Interpreted] }
    }
}
