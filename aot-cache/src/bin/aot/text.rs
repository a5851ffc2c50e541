use std::path::Path;

/// Names and messages can come from a module or a file, and must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

pub fn printable_path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
