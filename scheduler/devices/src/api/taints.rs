//! Device taints, the rules that add them, and tolerations.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Taint {
    /// Any other effect is only information.
    pub fn keeps_pods_off(&self) -> bool {
        self.effect == "NoSchedule" || self.effect == "NoExecute"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    operator: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    toleration_seconds: Option<i64>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let has_value = match self.operator.as_str() {
            "" | "Equal" => self.value == taint.value,
            other => other == "Exists",
        };
        has_value
            && (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect)
    }
}

/// The `spec` of a DeviceTaintRule.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaintRule {
    /// A rule with no selector taints nothing.
    pub device_selector: Option<RuleSelector>,
    pub taint: Taint,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleSelector {
    pub driver: Option<String>,
    pub pool: Option<String>,
    pub device: Option<String>,
    /// Kubernetes 1.35 drops this and the next.
    pub device_class_name: Option<String>,
    pub selectors: Vec<super::class::Selector>,
}
