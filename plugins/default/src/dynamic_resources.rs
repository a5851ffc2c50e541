//! DynamicResources.

use berth_sdk::{Cycle, Events, Plugin, Status, plugin};
use serde::Deserialize;

/// Keeps a pod with resource claims Pending, rather than place it without its devices.
pub struct DynamicResources;

/// kube-scheduler writes both into its config. There is no Filter or PreBind here for them to limit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DynamicResourcesArgs {
    filter_timeout: Option<String>,
    binding_timeout: Option<String>,
}

/// Whether Go reads the text as a duration that is not negative.
fn is_timeout(text: &str) -> bool {
    let text = text.strip_prefix('+').unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let is_unit = |unit| ["ns", "us", "µs", "μs", "ms", "s", "m", "h"].contains(&unit);
    text == "0"
        || text.starts_with(is_numeric)
            && !text.ends_with(is_numeric)
            && text.split(is_numeric).all(|unit| unit.is_empty() || is_unit(unit))
            && text.split(|c| !is_numeric(c)).all(|number| number.is_empty() || number.parse::<f64>().is_ok())
}

#[plugin(library)]
impl Plugin for DynamicResources {
    type Config = DynamicResourcesArgs;
    const EVENTS: Events = Events::empty();

    fn new(args: DynamicResourcesArgs) -> Result<Self, String> {
        for (field, timeout) in [("filterTimeout", args.filter_timeout), ("bindingTimeout", args.binding_timeout)] {
            if let Some(text) = timeout.filter(|text| !is_timeout(text)) {
                return Err(format!("{field}: {text:?} is not a duration of zero or more, such as `10s`"));
            }
        }
        Ok(Self)
    }

    fn pre_filter(&self, cycle: &Cycle, _: &mut ()) -> Status {
        if cycle.pod().has_resource_claims() {
            return Status::unresolvable(
                "pod has resource claims, and Berth does not implement dynamic resource allocation",
            );
        }
        Status::SKIP
    }
}
