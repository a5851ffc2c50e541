//! Lines and tables for a terminal, in which users' text stays text.

use std::io::{self, Write};

use berth_scheduler::text::printable;
use comfy_table::Table;

/// Aligns every column but the last, which may be long.
pub fn table(out: &mut dyn Write, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    let header = Vec::from_iter(header.iter().map(|title| title.to_string()));
    let mut last_column = Vec::new();
    for row in [header].into_iter().chain(rows) {
        let mut cells = Vec::from_iter(row.iter().map(|cell| printable(cell, 16 << 10)));
        last_column.extend(cells.pop());
        table.add_row(cells);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    for (line, last_cell) in table.lines().zip(last_column) {
        writeln!(out, "{}", (line + &last_cell).trim_end())?;
    }
    Ok(())
}

pub fn say(out: &mut dyn Write, line: &str) -> io::Result<()> {
    writeln!(out, "{}", printable(line, 16 << 10))
}
