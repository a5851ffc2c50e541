//! A subject's data, as its owner keeps it.

/// A list or a map.
pub trait Data<'a>: Copy {
    /// A map's value, if it has the key.
    fn get(self, key: &str) -> Option<Item<'a, Self>>;
    /// A map's entries.
    fn entries(self) -> impl Iterator<Item = (&'a str, Item<'a, Self>)>;
    /// A list's items.
    fn items(self) -> impl Iterator<Item = Item<'a, Self>>;
}

#[derive(Clone, Copy)]
pub enum Item<'a, D> {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    Text(&'a str),
    /// The text that spells this number.
    Numeral(f64),
    List(D),
    Map(D),
}
