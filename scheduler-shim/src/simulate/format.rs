use std::io::{self, BufWriter, Write};

use berth_scheduler::text::PrintableJson;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

impl Format {
    /// Prints `json`, or has `table` write to standard output.
    pub fn print(
        self,
        json: &impl serde::Serialize,
        table: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match self {
            Self::Table => table(&mut out)?,
            Self::Json => {
                serde_json::to_writer_pretty(PrintableJson(&mut out), json).map_err(io::Error::from)?;
                writeln!(out)?;
            }
        }
        Ok(out.flush()?)
    }
}
