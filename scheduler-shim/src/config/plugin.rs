//! One plugin of a profile, with its args.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use berth_scheduler::default_plugins::DefaultPlugin;
use serde_json::{Map, Value};

use super::document::take_type;
use super::guest::GuestConfig;
use super::source::Source;

#[derive(Clone, Debug, PartialEq)]
pub struct PluginConfig {
    pub name: String,
    pub kind: PluginKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PluginKind {
    /// `args` is a JSON object, without `apiVersion` and `kind`, that the plugin accepts.
    Default {
        args: String,
    },
    Guest(GuestConfig),
}

impl PluginConfig {
    /// The guest that `--plugin` adds.
    pub(super) fn of_flag(path: &Path) -> Result<Self> {
        ensure!(
            path.exists() || !path.to_string_lossy().contains("://"),
            "--plugin takes a file; for a URL, set guestURL in a --config"
        );
        let name = path.file_stem().with_context(|| format!("--plugin {}: it names no file", path.display()))?;
        let kind = PluginKind::Guest(GuestConfig::new(Source::File(path.into())));
        Ok(Self { name: name.to_string_lossy().into(), kind })
    }
}

impl PluginKind {
    pub(super) fn new(name: &str, mut args: Map<String, Value>) -> Result<Self> {
        let Some(default) = DefaultPlugin::named(name) else {
            return GuestConfig::parse(args).map(Self::Guest);
        };
        ensure!(!args.contains_key("guestURL"), "a default plugin has this name; give the guest another");
        take_type(&mut args, &format!("{name}Args"))?;
        let args = Value::Object(args).to_string();
        // The args are checked now, while an error can still name the file and the profile.
        default.spec(&args)?;
        Ok(Self::Default { args })
    }
}
