//! Enums that the snapshot stores in one byte.

/// Defines a one-byte enum that is its own archived form.
macro_rules! byte_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),* $(,)? }) => {
        $(#[$meta])*
        #[derive(rkyv::Archive, rkyv::Serialize, rkyv::Portable, Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "host", derive(serde::Deserialize, serde::Serialize))]
        #[rkyv(as = Self)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_meta])* $variant),* }
    };
}
pub(crate) use byte_enum;
