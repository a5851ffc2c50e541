/// Why a module cannot be a plugin.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidModule(String);

impl From<wasmparser::Error> for InvalidModule {
    fn from(error: wasmparser::Error) -> Self {
        Self(format!("it is not a valid module for Berth: {error}"))
    }
}

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T, InvalidModule> {
    Err(InvalidModule(reason.into()))
}
