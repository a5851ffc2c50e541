//! Defining an rkyv record whose fields the host writes, and plugins read only through methods.

/// Defines the archived record, with its fields hidden, and the plain data that the host serializes as it.
/// rkyv's own derive would make the record's fields as public as the data's.
macro_rules! record {
    (
        $(#[$record_meta:meta])*
        pub struct $record:ident;

        $(#[$data_meta:meta])*
        pub struct $data:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }
    ) => {
        $(#[$record_meta])*
        #[derive(rkyv::Portable)]
        #[repr(C)]
        pub struct $record { $(pub(crate) $field: rkyv::Archived<$type>,)* }

        #[derive(rkyv::Archive, rkyv::Serialize, Clone, Debug)]
        $(#[$data_meta])*
        #[rkyv(as = $record)]
        pub struct $data { $($(#[$field_meta])* pub $field: $type,)* }
    };
}
pub(crate) use record;
