//! A pod template from the fields of a SparkApplication's driver or executor.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::read::json::{default, default_all, items, items_mut, list, set, text};

const MIB: u64 = 1 << 20;
const MIN_OVERHEAD: u64 = 384 * MIB;

/// Spark's units are binary, and a bare number is in MiB.
fn bytes(written: &str) -> Option<u64> {
    let written = written.trim().to_lowercase();
    let (digits, unit) = written.split_at(written.find(|c: char| !c.is_ascii_digit()).unwrap_or(written.len()));
    let units = ["b", "k", "m", "g", "t", "p"];
    let is_unit = |name: &&str| unit == *name || unit.strip_suffix('b') == Some(name);
    let power = if unit.is_empty() { 2 } else { units.iter().position(is_unit)? };
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// A role's own field, or else Spark's setting of the same meaning.
fn setting(spec: &Value, role: &str, name: &str) -> Option<String> {
    let value = spec[role].get(name).or(spec["sparkConf"].get(format!("spark.{role}.{name}")))?;
    Some(value.as_str().map_or_else(|| value.to_string(), String::from))
}

fn memory(spec: &Value, role: &str) -> Result<u64> {
    let amount = |name: &str| {
        let read =
            |written: String| bytes(&written).with_context(|| format!("spec.{role}.{name}: write it like 512m or 2g"));
        setting(spec, role, name).map(read).transpose()
    };
    let heap = amount("memory")?.unwrap_or(1024 * MIB);
    let is_on_jvm = !["Python", "R"].contains(&text(&spec["type"]));
    let factor =
        match setting(spec, role, "memoryOverheadFactor").or(spec["memoryOverheadFactor"].as_str().map(String::from)) {
            Some(written) => written.parse::<f64>().context("spec.memoryOverheadFactor: it must be a number")?,
            None if is_on_jvm => 0.1,
            None => 0.4,
        };
    let by_factor = (((heap / MIB) as f64 * factor) as u64).saturating_mul(MIB).max(MIN_OVERHEAD);
    let for_python = amount("pyspark.memory")?.filter(|_| !is_on_jvm).unwrap_or(0);
    let conf = &spec["sparkConf"];
    let has_off_heap = role == "executor" && conf["spark.memory.offHeap.enabled"] == "true";
    let off_heap = bytes(text(&conf["spark.memory.offHeap.size"])).filter(|_| has_off_heap).unwrap_or(0);
    Ok([amount("memoryOverhead")?.unwrap_or(by_factor), for_python, off_heap]
        .into_iter()
        .fold(heap, u64::saturating_add))
}

fn resources(spec: &Value, role: &str) -> Result<Value> {
    let own = &spec[role];
    let memory = format!("{}Mi", memory(spec, role)? / MIB);
    let by_conf = || spec["sparkConf"][format!("spark.kubernetes.{role}.request.cores")].as_str().map(String::from);
    let request = setting(spec, role, "coreRequest").or_else(by_conf);
    let cpu = request.or_else(|| setting(spec, role, "cores")).unwrap_or("1".into());
    let mut resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    if let Some(limit) = own.get("coreLimit") {
        resources["limits"]["cpu"] = limit.clone();
    }
    if let Some(name) = own["gpu"]["name"].as_str() {
        resources["limits"][name] = own["gpu"]["quantity"].clone();
    }
    Ok(resources)
}

/// The settings whose names begin so, by the rest of their names.
fn settings_under(spec: &Value, prefix: &str) -> Value {
    let all = spec["sparkConf"].as_object().into_iter().flatten();
    all.filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value.clone()))).collect()
}

/// `role` is `driver` or `executor`.
pub fn template(spec: &Value, role: &str) -> Result<Value> {
    let own = &spec[role];
    let mut template = own.get("template").cloned().unwrap_or_else(|| json!({}));
    default(&mut template, &["spec"], "containers", json!([{"name": role, "image": text(&spec["image"])}]));
    let resources = resources(spec, role)?;
    if let Some(main) = items_mut(&mut template, "/spec/containers").next() {
        for (key, amounts) in resources.as_object().into_iter().flatten() {
            for (name, amount) in amounts.as_object().into_iter().flatten() {
                set(main, &["resources", key], name, amount.clone());
            }
        }
    }
    for key in ["labels", "annotations"] {
        default_all(&mut template, &["metadata", key], &own[key]);
    }
    default_all(&mut template, &["spec", "nodeSelector"], &own["nodeSelector"]);
    default_all(&mut template, &["spec", "nodeSelector"], &spec["nodeSelector"]);
    for prefix in [format!("spark.kubernetes.{role}.node.selector."), "spark.kubernetes.node.selector.".into()] {
        default_all(&mut template, &["spec", "nodeSelector"], &settings_under(spec, &prefix));
    }
    let is_mounted = |volume: &&Value| items(&own["volumeMounts"]).iter().any(|mount| mount["name"] == volume["name"]);
    if let Some(volumes) = list(&mut template, &["spec"], "volumes") {
        volumes.extend(items(&spec["volumes"]).iter().filter(is_mounted).cloned());
    }
    for key in ["affinity", "priorityClassName", "schedulerName"] {
        if let Some(value) = own.get(key) {
            set(&mut template, &["spec"], key, value.clone());
        }
    }
    if let Some(scheduler) = spec.get("batchScheduler") {
        set(&mut template, &["spec"], "schedulerName", scheduler.clone());
    }
    for (from, to) in [("tolerations", "tolerations"), ("sidecars", "containers"), ("initContainers", "initContainers")]
    {
        if let Some(all) = list(&mut template, &["spec"], to) {
            all.extend_from_slice(items(&own[from]));
        }
    }
    Ok(template)
}
