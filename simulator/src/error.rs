/// Why a simulation could not be finished.
#[derive(Debug)]
pub enum Error {
    /// The files are at fault.
    BadInput(anyhow::Error),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
