//! Accessors for the fields of archived records.

/// Defines documented accessors for string fields and for small copyable ones.
macro_rules! accessors {
    ($type:ty { $($(#[$doc:meta])* $field:ident: $result:ty,)* }) => {
        impl $type {
            $($(#[$doc])* #[inline] pub fn $field(&self) -> $result { $crate::detail::accessors::Field::read(&self.$field) })*
        }
    };
}
pub(super) use accessors;

/// An archived field, which reads as a `T`.
pub(super) trait Field<'a, T> {
    fn read(&'a self) -> T;
}

impl<'a> Field<'a, &'a str> for rkyv::string::ArchivedString {
    #[inline]
    fn read(&'a self) -> &'a str {
        self
    }
}

macro_rules! read_by_value {
    ($($stored:ty => $native:ty),*) => {
        $(impl $crate::detail::accessors::Field<'_, $native> for $stored {
            #[inline]
            fn read(&self) -> $native {
                (*self).into()
            }
        })*
    };
}
pub(super) use read_by_value;

read_by_value!(rkyv::Archived<i64> => i64, rkyv::Archived<i32> => i32, bool => bool);
