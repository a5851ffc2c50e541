//! Where Berth follows a later release's fix, and kube-scheduler 1.34 must be asked in other words.
//!
//! | Fix | In 1.34 | Here |
//! | --- | --- | --- |
//! | 1.38: a budget's or a spread constraint's empty selector selects every pod | It selects none | [`spell_out_selectors`] |
//! | 1.38: a budget covers pods with no labels too | It covers none of them | [`label`] |
//! | 1.37: a pod in mid-resize counts as the largest of its sums | Each container counts its largest amount | [`RESIZED_CPU`] |

use berth_tests::{Value, json};

/// The two ways of counting agree if only one container is resized, and never to less than scoring assumes of a
/// container that names no amount.
pub const RESIZED_CPU: [&str; 2] = ["100m", "1500m"];
pub const RESIZED_MEMORY: [&str; 2] = ["200Mi", "2Gi"];

fn true_of_every_pod() -> Value {
    json!({"key": "on-no-pod", "operator": "DoesNotExist"})
}

/// The selectors of a budget, or of a pod's spread constraints. An item of a list states no kind.
fn selectors(object: &mut Value) -> Vec<&mut Value> {
    let Some(spec) = object.get_mut("spec") else { return Vec::new() };
    if spec.get("minAvailable").is_some() {
        return Vec::from_iter(spec.get_mut("selector"));
    }
    let constraints = spec.get_mut("topologySpreadConstraints").and_then(Value::as_array_mut);
    constraints.into_iter().flatten().filter_map(|constraint| constraint.get_mut("labelSelector")).collect()
}

/// The object for kube-scheduler: each empty selector has a requirement that every pod meets.
pub fn spell_out_selectors(object: &Value) -> Value {
    let mut object = object.clone();
    for selector in selectors(&mut object).into_iter().filter(|selector| **selector == json!({})) {
        selector["matchExpressions"] = json!([true_of_every_pod()]);
    }
    object
}

/// Undoes [`spell_out_selectors`], so that Berth gets the empty selectors.
pub fn restore_selectors(object: &mut Value) {
    for selector in selectors(object) {
        if let Some(requirements) = selector.get_mut("matchExpressions").and_then(Value::as_array_mut) {
            requirements.retain(|requirement| *requirement != true_of_every_pod());
        }
    }
}

/// Gives a pod that a budget might cover a label that no selector names.
pub fn label(pod: &mut Value) {
    pod["metadata"]["labels"]["labelled"] = "yes".into();
}
