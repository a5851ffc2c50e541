//! A pod's tolerations.

use serde::Deserialize;

use berth_abi::TaintEffect;
use berth_abi::raw::detail::TolerationData;

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Toleration {
    key: String,
    value: String,
    operator: TolerationOperator,
    effect: TolerationEffect,
}

#[derive(Deserialize, Default, PartialEq)]
enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Lt,
    Gt,
}

#[derive(Deserialize, Default)]
enum TolerationEffect {
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Toleration {
    pub fn into_data(self) -> TolerationData {
        let effect = match self.effect {
            TolerationEffect::Any => None,
            TolerationEffect::NoSchedule => Some(TaintEffect::NoSchedule),
            TolerationEffect::PreferNoSchedule => Some(TaintEffect::PreferNoSchedule),
            TolerationEffect::NoExecute => Some(TaintEffect::NoExecute),
        };
        // The form that `selector::tolerates_value` reads.
        let value = match self.operator {
            TolerationOperator::Equal | TolerationOperator::Exists => self.value,
            TolerationOperator::Gt => format!(">{}", self.value),
            TolerationOperator::Lt => format!("<{}", self.value),
        };
        TolerationData { key: self.key, value, effect, any_value: self.operator == TolerationOperator::Exists }
    }
}
