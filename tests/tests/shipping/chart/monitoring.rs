//! The ServiceMonitor, the alerts and the dashboard, with no cluster.

use std::fs;
use std::process::Command;

use berth_scheduler::metrics::NAMES;
use berth_tests::{QUOTA_GAUGES, Value, dist, json, repository, run};
use tempfile::TempDir;

use super::helm::{NAMESPACE, helm, items, text};

/// What `templates/monitoring.yaml` renders.
struct Monitoring(Vec<Value>);

impl Monitoring {
    /// With these values, and everything turned on.
    fn new(mut values: Value) -> Self {
        for part in ["serviceMonitor", "alerts", "dashboard"] {
            values["monitoring"][part]["enabled"] = true.into();
        }
        let home = TempDir::new().unwrap();
        let output = run(&mut helm(home.path(), "template berth --show-only=templates/monitoring.yaml", &values));
        Self(output.split("\n---\n").map(|document| serde_saphyr::from_str(document).unwrap()).collect())
    }

    fn of_each_mode() -> [Self; 3] {
        let extender = json!({"mode": "extender", "extender": {"generateCertificates": true}});
        [json!({}), json!({"mode": "shadow"}), extender].map(Self::new)
    }

    fn object(&self, kind: &str) -> &Value {
        self.0.iter().find(|object| object["kind"] == kind).unwrap()
    }

    fn endpoint(&self) -> &Value {
        &self.object("ServiceMonitor")["spec"]["endpoints"][0]
    }

    fn alerts(&self) -> impl Iterator<Item = &Value> {
        items(&self.object("PrometheusRule")["spec"]["groups"][0]["rules"])
    }

    fn has_alert(&self, name: &str) -> bool {
        self.alerts().any(|alert| alert["alert"] == name)
    }

    /// The dashboard's, with Grafana's variable for a range filled in.
    fn queries(&self) -> Vec<String> {
        let file = self.object("ConfigMap")["data"].as_object().unwrap().values().next().unwrap();
        let dashboard: Value = serde_json::from_str(text(file)).unwrap();
        let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
        targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "1m")).collect()
    }
}

/// Runs promtool beside `rules.json`, which holds these rules, and `alert-cases.yaml`.
fn promtool(args: &str, rules: &Value) {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("rules.json"), rules.to_string()).unwrap();
    fs::write(directory.path().join("alert-cases.yaml"), include_str!("alert-cases.yaml")).unwrap();
    let mut command = Command::new(dist("test-tools/promtool"));
    let output = command.current_dir(&directory).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// A counter's series and a histogram's have a suffix, and a gauge's has none.
fn is_exported(name: &str, has_suffix: bool) -> bool {
    let suffixes: &[&str] = if has_suffix { &["_total", "_bucket", "_count", "_sum"] } else { &[""] };
    let mut stems = suffixes.iter().filter_map(|suffix| name.strip_suffix(*suffix));
    stems.any(|stem| stem == "up" || NAMES.contains(&stem) || QUOTA_GAUGES.contains(&stem))
}

#[test]
fn monitoring_is_off_by_default_and_the_service_needs_no_operator() {
    let home = TempDir::new().unwrap();
    let render = |values| run(&mut helm(home.path(), "template berth", &values));
    assert!(!render(json!({})).contains("templates/monitoring.yaml"));
    let service = render(json!({"monitoring": {"service": {"enabled": true}}}));
    assert!(service.contains("name: berth-metrics") && !service.contains("monitoring.coreos.com"));
}

#[test]
fn prometheus_accepts_each_modes_alerts_and_queries() {
    for monitoring in Monitoring::of_each_mode() {
        promtool("check rules rules.json", &monitoring.object("PrometheusRule")["spec"]);
        let record = |(index, query): (usize, String)| json!({"record": format!("query_{index}"), "expr": query});
        let rules = Vec::from_iter(monitoring.queries().into_iter().enumerate().map(record));
        assert!(!rules.is_empty());
        promtool("check rules rules.json", &json!({"groups": [{"name": "dashboard", "rules": rules}]}));
    }
}

#[test]
fn alerts_fire_for_lasting_troubles_and_not_for_passing_ones() {
    let monitoring = Monitoring::new(json!({"monitoring": {"selector": r#"job="berth""#}}));
    promtool("test rules alert-cases.yaml", &monitoring.object("PrometheusRule")["spec"]);
}

#[test]
fn every_metric_that_is_named_exists_and_is_selected_by_release() {
    for monitoring in Monitoring::of_each_mode() {
        let job = text(&monitoring.object("Service")["metadata"]["name"]);
        let selector = format!(r#"{{namespace="{NAMESPACE}", job="{job}""#);
        let expressions = monitoring.alerts().map(|alert| text(&alert["expr"]).to_owned());
        for query in expressions.chain(monitoring.queries()) {
            let selected = Vec::from_iter(query.match_indices(&selector).map(|(end, _)| &query[..end]));
            assert!(!selected.is_empty() && selected.len() == query.matches('{').count(), "{query}");
            for start in selected {
                let name = words(start).last().unwrap();
                assert!(is_exported(name, start.ends_with(&format!("rate({name}"))), "{name} in {query}");
            }
        }
        let advice = monitoring.alerts().flat_map(|alert| words(text(&alert["annotations"]["description"])));
        for name in advice.filter(|word| word.contains('_')) {
            assert!(is_exported(name, false) || is_exported(name, true), "{name}");
        }
    }
}

#[test]
fn a_release_gets_the_alerts_that_apply_to_it_and_each_is_documented() {
    let modes = Monitoring::of_each_mode();
    let modes_with = |name| modes.each_ref().map(|monitoring| monitoring.has_alert(name));
    assert_eq!(modes_with("BerthDown"), [true, true, true]);
    assert_eq!(modes_with("BerthNoLeader"), [true, false, false]);
    assert_eq!(modes_with("BerthGuardNotInEffect"), [true, false, false]);
    assert_eq!(modes_with("BerthExtenderCallsFailing"), [false, false, true]);
    assert!(modes[1].alerts().all(|alert| alert["labels"]["severity"] != "critical"));

    let page = fs::read_to_string(repository("docs/monitoring.md")).unwrap();
    for alert in modes.iter().flat_map(Monitoring::alerts) {
        assert!(page.contains(&format!("| `{}` |", text(&alert["alert"]))), "{alert}");
    }

    let alerts = json!({"disabled": ["BerthDown"]});
    let fewer = Monitoring::new(json!({"guard": {"enabled": false}, "monitoring": {"alerts": alerts}}));
    assert!(fewer.has_alert("BerthNoLeader"));
    assert!(!fewer.has_alert("BerthDown") && !fewer.has_alert("BerthGuardNotInEffect"));
}

#[test]
fn the_monitor_finds_the_service_and_verifies_an_extenders_certificate() {
    let [scheduler, _, extender] = Monitoring::of_each_mode();
    let service = scheduler.object("Service");
    for (label, value) in scheduler.object("ServiceMonitor")["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
    assert_eq!(scheduler.endpoint()["port"], service["spec"]["ports"][0]["name"]);
    assert!(scheduler.endpoint()["scheme"].is_null());

    let ca = json!({"secret": {"name": "berth-tls", "key": "ca.crt"}});
    assert_eq!(extender.endpoint()["scheme"], "https");
    assert_eq!(extender.endpoint()["tlsConfig"], json!({"ca": ca, "serverName": format!("berth.{NAMESPACE}.svc")}));
}

#[test]
fn a_users_labels_replace_the_dashboards_default() {
    let label = |values, name: &str| Monitoring::new(values).object("ConfigMap")["metadata"]["labels"][name].clone();
    let own = json!({"monitoring": {"dashboard": {"labels": {"boards": "ours"}}}});
    assert_eq!(label(json!({}), "grafana_dashboard"), "1");
    assert_eq!(label(own.clone(), "boards"), "ours");
    assert!(label(own, "grafana_dashboard").is_null());
}
