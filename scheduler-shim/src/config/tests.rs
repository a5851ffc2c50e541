use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use berth_abi::Hook;

use super::guest::{GuestConfig, OnFailure};
use super::plugin::PluginKind;
use super::profile::ProfileConfig;
use super::settings::{ClientConnection, Config};
use super::source::Source;

const HEADER: &str = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";

fn load_bytes(bytes: &[u8], flags: &[&str]) -> Result<Config> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("config.yaml");
    std::fs::write(&path, bytes).unwrap();
    Config::load(Some(&path), &Vec::from_iter(flags.iter().map(PathBuf::from)))
}

fn load(body: &str) -> Result<Config> {
    load_bytes(format!("{HEADER}{body}").as_bytes(), &[])
}

/// A profile in which `a` and `b` are guests.
fn profile(plugins: &str) -> ProfileConfig {
    let guests = "[{name: a, args: {guestURL: 'file://a.wasm'}}, {name: b, args: {guestURL: 'file://b.wasm'}}]";
    load(&format!("profiles: [{{plugins: {plugins}, pluginConfig: {guests}}}]")).unwrap().profiles.remove(0)
}

fn guest(args: &str) -> Result<GuestConfig> {
    let plugins = "{multiPoint: {enabled: [{name: a}]}}";
    let mut config = load(&format!("profiles: [{{plugins: {plugins}, pluginConfig: [{{name: a, args: {args}}}]}}]"))?;
    let Some(PluginKind::Guest(guest)) = config.profiles[0].plugins.pop().map(|it| it.kind) else { panic!("no guest") };
    Ok(guest)
}

/// Who runs at a hook that only the `implementing` plugins have, with weights.
fn running(profile: &ProfileConfig, hook: Hook, implementing: &[&str]) -> String {
    let name = |index: usize| profile.plugins[index].name.as_str();
    let enabled = profile.enabled_at(hook, |index| implementing.contains(&name(index))).unwrap();
    Vec::from_iter(enabled.into_iter().map(|it| format!("{}:{}", name(it.plugin), it.weight))).join(" ")
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected) && !message.contains('\n'), "{message:?} lacks {expected:?}");
}

#[test]
fn no_file_means_the_default_profile_on_every_node() {
    let config = Config::load(None, &[]).unwrap();
    assert_eq!(config, load("profiles:\nleaderElection:\nextenders: []").unwrap());
    let [profile] = &config.profiles[..] else { panic!("{config:?}") };
    assert_eq!((&*profile.scheduler_name, profile.percentage_of_nodes_to_score), ("berth", None));
    assert_eq!(profile.plugins.len(), 20);
    assert_eq!(profile.plugins[0].kind, PluginKind::Default { args: "{}".into() });
    assert_eq!((config.initial_backoff.as_secs(), config.max_backoff.as_secs()), (1, 10));
    assert_eq!(config.client, ClientConnection { kubeconfig: None, qps: None, burst: 100 });
    assert!(config.leader_election.enabled);
    let lease = config.leader_election.election(None);
    assert_eq!((lease.lease_duration.as_secs(), &*lease.name, &*lease.namespace), (15, "berth", "kube-system"));
}

#[test]
fn settings_are_read_and_a_profile_overrides_the_global_percentage() {
    let config = load(
        "percentageOfNodesToScore: 30.0
podInitialBackoffSeconds: 2
podMaxBackoffSeconds: 60
clientConnection: {kubeconfig: /etc/kubeconfig, qps: 12.5, burst: 7}
leaderElection: {leaseDuration: 1m30s, renewDeadline: 1.5s, retryPeriod: 250ms, resourceNamespace: ops}
profiles: [{schedulerName: one}, {schedulerName: two, percentageOfNodesToScore: 0}]",
    )
    .unwrap();
    assert_eq!(Vec::from_iter(config.profiles.iter().map(|it| it.percentage_of_nodes_to_score)), [Some(30), Some(0)]);
    assert_eq!((config.initial_backoff.as_secs(), config.max_backoff.as_secs()), (2, 60));
    let kubeconfig = Some("/etc/kubeconfig".into());
    assert_eq!(config.client, ClientConnection { kubeconfig, qps: Some(12.5), burst: 7 });
    let lease = config.leader_election.election(None);
    let millis = [lease.lease_duration, lease.renew_deadline, lease.retry_period].map(|it| it.as_millis());
    assert_eq!((millis, &*lease.name, &*lease.namespace), ([90_000, 1500, 250], "berth", "ops"));
}

#[test]
fn plugins_merge_as_in_kube_scheduler() {
    let scoring = ["TaintToleration", "NodeAffinity", "ImageLocality", "a", "b"];
    for (plugins, expected) in [
        ("{}", "TaintToleration:3 NodeAffinity:2 ImageLocality:1"),
        (
            "{multiPoint: {enabled: [{name: a, weight: 4}, {name: TaintToleration}]}}",
            "TaintToleration:1 NodeAffinity:2 ImageLocality:1 a:4",
        ),
        (
            "{multiPoint: {disabled: [{name: TaintToleration}], enabled: [{name: TaintToleration, weight: 5}]}}",
            "NodeAffinity:2 ImageLocality:1 TaintToleration:5",
        ),
        ("{multiPoint: {disabled: [{name: '*'}], enabled: [{name: b}, {name: NodeAffinity}]}}", "b:1 NodeAffinity:1"),
        (
            "{score: {enabled: [{name: a, weight: 2}, {name: ImageLocality, weight: 7}, {name: NodeAffinity}]}}",
            "ImageLocality:7 NodeAffinity:1 TaintToleration:3 a:2",
        ),
        (
            "{score: {disabled: [{name: TaintToleration}], enabled: [{name: TaintToleration, weight: 9}]}}",
            "NodeAffinity:2 ImageLocality:1 TaintToleration:9",
        ),
        ("{score: {disabled: [{name: '*'}], enabled: [{name: a}, {name: ImageLocality}]}}", "a:1 ImageLocality:1"),
        ("{filter: {disabled: [{name: '*'}]}}", "TaintToleration:3 NodeAffinity:2 ImageLocality:1"),
    ] {
        assert_eq!(running(&profile(plugins), Hook::Score, &scoring), expected, "{plugins}");
    }
}

#[test]
fn plugins_are_listed_once_with_the_defaults_first() {
    let profile = profile(
        "{multiPoint: {disabled: [{name: '*'}], enabled: [{name: b}, {name: DefaultBinder}]},
          filter: {enabled: [{name: b}, {name: a}, {name: NodeName}]}}",
    );
    assert_eq!(Vec::from_iter(profile.plugins.iter().map(|it| &it.name)), ["NodeName", "DefaultBinder", "b", "a"]);
}

#[test]
fn companion_hooks_follow_their_point_and_are_optional() {
    let profile = profile(
        "{multiPoint: {enabled: [{name: a}]}, reserve: {disabled: [{name: a}], enabled: [{name: b}]},
          preFilter: {enabled: [{name: b}]}}",
    );
    assert_eq!(running(&profile, Hook::Unreserve, &["a", "b"]), "b:1");
    assert_eq!(running(&profile, Hook::AddPod, &["a", "b"]), "a:1 b:1");
    assert_eq!(running(&profile, Hook::RemovePod, &["a"]), "a:1");
}

#[test]
fn a_plugin_enabled_at_a_point_must_have_it_unless_kube_schedulers_does() {
    let profile = profile(
        "{permit: {enabled: [{name: a}]}, bind: {enabled: [{name: NodeName}]},
          preScore: {enabled: [{name: TaintToleration}]}}",
    );
    assert_refused(profile.enabled_at(Hook::Permit, |_| false), "\"a\" is enabled at Permit");
    assert_refused(profile.enabled_at(Hook::Bind, |_| false), "\"NodeName\" is enabled at Bind");
    assert_eq!(running(&profile, Hook::PreScore, &[]), "");
}

#[test]
fn flags_add_guests_to_every_profile_under_free_names() {
    let file = format!("{HEADER}profiles: [{{schedulerName: one}}, {{pluginConfig: [{{name: a}}]}}]");
    for profile in load_bytes(file.as_bytes(), &["dist/gang.wasm"]).unwrap().profiles {
        let guest = GuestConfig::new(Source::File("dist/gang.wasm".into()));
        assert_eq!(profile.plugins.last().unwrap().kind, PluginKind::Guest(guest));
        assert_eq!(running(&profile, Hook::Score, &["gang", "NodeAffinity"]), "NodeAffinity:2 gang:1");
    }
    for flags in [&["a.wasm"][..], &["NodeName.wasm"], &["x/b.wasm", "y/b.wasm"]] {
        assert_refused(load_bytes(file.as_bytes(), flags), "there is already a plugin named");
    }
}

#[test]
fn guest_args_are_read() {
    let digest = "AB".repeat(32);
    let args = format!(
        "{{guestURL: 'oci://example.com/a:1', guestConfig: {{k: [1, null]}}, sha256: 'sha256:{digest}', timeout: 50ms,
           memoryLimit: 64Mi, onFailure: ignore, logSeverity: 2, Args: [test, mode]}}"
    );
    let expected = GuestConfig {
        source: Source::Oci("example.com/a:1".into()),
        config: r#"{"k":[1,null]}"#.into(),
        sha256: Some("ab".repeat(32)),
        timeout: Some(Duration::from_millis(50)),
        memory_limit: Some(64 << 20),
        on_failure: OnFailure::Ignore,
        log_severity: 2,
        args: vec!["test".into(), "mode".into()],
        grants: Vec::new(),
    };
    assert_eq!(guest(&args).unwrap(), expected);
    let plain = guest("{guestUrl: 'file://./wasm/main.wasm', guestConfig: 'a: 1'}").unwrap();
    assert_eq!(
        plain,
        GuestConfig { config: "a: 1".into(), ..GuestConfig::new(Source::File("./wasm/main.wasm".into())) }
    );
    assert_eq!(
        guest("{guestURL: 'https://example.com/a'}").unwrap().source,
        Source::Http("https://example.com/a".into())
    );
}

#[test]
fn bad_guest_args_are_refused_by_name() {
    assert_refused(guest("{}"), "args of a: guestURL is missing");
    assert_refused(guest("{guestURL: a.wasm}"), "is not like file://PATH");
    for (args, expected) in [
        ("guestConf: x", "unknown field `guestConf`"),
        ("sha256: abc", "sha256: \"abc\" is not 64 hex digits"),
        ("timeout: 5", "timeout: 5 is not a duration"),
        ("timeout: -1s", "is not a duration"),
        ("timeout: 0s", "timeout: it must be greater than 0"),
        ("memoryLimit: 64MB", "memoryLimit: \"64MB\" is not a quantity"),
        ("memoryLimit: 2Gi", "memoryLimit: 2Gi is not between 1Mi and 1Gi"),
        ("onFailure: retry", "onFailure: unknown variant `retry`"),
    ] {
        assert_refused(guest(&format!("{{guestURL: 'file://a', {args}}}")), expected);
    }
}

#[test]
fn default_plugins_get_their_args_without_the_type() {
    let args =
        "{kind: InterPodAffinityArgs, apiVersion: kubescheduler.config.k8s.io/v1, hardPodAffinityWeight: 2, x: }";
    let config = load(&format!("profiles: [{{pluginConfig: [{{name: InterPodAffinity, args: {args}}}]}}]")).unwrap();
    let plugin = config.profiles[0].plugins.iter().find(|it| it.name == "InterPodAffinity").unwrap();
    assert_eq!(plugin.kind, PluginKind::Default { args: r#"{"hardPodAffinityWeight":2}"#.into() });
}

#[test]
fn what_would_change_placement_or_is_invalid_is_refused_by_name() {
    for (body, expected) in [
        ("extenders: [{urlPrefix: x}]", "config.yaml: extenders:"),
        ("profile: []", "unknown field `profile`"),
        ("percentageOfNodesToScore: 101", "101 is not between 0 and 100"),
        ("podInitialBackoffSeconds: 0", "podInitialBackoffSeconds"),
        ("podInitialBackoffSeconds: 11", "podMaxBackoffSeconds: 10 is less"),
        ("clientConnection: {burst: -1}", "clientConnection.burst"),
        ("leaderElection: {leaseDuration: 10s}", "leaseDuration (10s) must be greater"),
        ("leaderElection: {retryPeriod: 9s}", "1.2 times retryPeriod"),
        ("leaderElection: {resourceName: Bad_Name}", "resourceName must be lower-case"),
        ("leaderElection: {resourceLock: endpoints}", "resourceLock"),
        ("profiles: [{}, {}]", "profiles[1].schedulerName: \"berth\" is also"),
        ("profiles: [{plugins: {scores: {}}}]", "plugins.scores: expected multiPoint"),
        ("profiles: [{plugins: {score: {enable: []}}}]", "profiles[0].plugins.score.enable: unknown field"),
        ("profiles: [{plugins: {score: {enabled: [ImageLocality]}}}]", "expected a mapping with a `name`"),
        ("profiles: [{plugins: {score: {enabled: [{name: Nope}]}}}]", "\"Nope\" is not a default plugin"),
        ("profiles: [{plugins: {filter: {enabled: [{name: NodeName}, {name: NodeName}]}}}]", "listed twice"),
        ("profiles: [{pluginConfig: [{name: a}, {name: a}]}]", "\"a\" is listed twice"),
        ("profiles: [{pluginConfig: [{name: NodeName, args: {guestURL: x}}]}]", "a default plugin has this name"),
        ("profiles: [{pluginConfig: [{name: NodeAffinity, args: {kind: X}}]}]", "expected \"NodeAffinityArgs\""),
        ("profiles: [{}, {schedulerName: x, plugins: {queueSort: {disabled: [{name: '*'}]}}}]", "queueSort"),
        ("---\na: 1", "holds 2 documents"),
        ("profiles: [", "line 3"),
    ] {
        assert_refused(load(body), expected);
    }
    assert_refused(load_bytes(HEADER.replace("v1", "v1beta3").as_bytes(), &[]), "apiVersion: expected");
    assert_refused(load(&"#".repeat(4 << 20)), "larger than 4 MiB");
}

#[test]
fn settings_with_no_effect_are_warned_about_by_name() {
    let config = load(
        "parallelism: 8
enableProfiling: true
clientConnection: {contentType: application/json}
profiles: [{plugins: {score: {disabled: [{name: ImageLocalty}]}}, pluginConfig: [{name: idle}]}]",
    );
    let warnings = config.unwrap().warnings;
    let expected = ["parallelism", "enableProfiling", "contentType", "ImageLocalty", "idle"];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert!(warnings.iter().zip(expected).all(|(warning, name)| warning.contains(name)), "{warnings:?}");
}

#[test]
fn a_config_for_a_newer_kube_scheduler_loads_with_warnings() {
    let config = load(
        "percentageOfPlacementsToScore: 0
profiles:
- percentageOfPlacementsToScore: 30
  plugins:
    multiPoint: {enabled: [{name: GangScheduling}, {name: ImageLocality, weight: 4}]}
    placementFeasible: {}
    placementGenerate: {}
    placementScore: {enabled: [{name: NodeResourcesFit, weight: 2}]}
    podGroupPostFilter: {disabled: [{name: '*'}]}
  pluginConfig:
  - {name: DynamicResources, args: {kind: DynamicResourcesArgs, filterTimeout: 10s, bindingTimeout: 10m0s}}",
    )
    .unwrap();
    assert_eq!(running(&config.profiles[0], Hook::Score, &["ImageLocality", "GangScheduling"]), "ImageLocality:4");
    let expected = [
        "yaml: percentageOfPlacementsToScore is ignored",
        "profiles[0].percentageOfPlacementsToScore is ignored",
        "placementScore is ignored",
        "\"GangScheduling\" is ignored",
    ];
    let warnings = config.warnings;
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert!(warnings.iter().zip(expected).all(|(warning, text)| warning.contains(text)), "{warnings:?}");
}

#[test]
fn a_guest_may_have_the_name_of_a_newer_default_plugin() {
    let config = load(
        "profiles:
- plugins: {multiPoint: {enabled: [{name: GangScheduling}]}}
  pluginConfig: [{name: GangScheduling, args: {guestURL: 'file://gang.wasm'}}]",
    )
    .unwrap();
    assert_eq!(running(&config.profiles[0], Hook::Permit, &["GangScheduling"]), "GangScheduling:1");
    assert!(config.warnings.is_empty());
}

#[test]
fn json_utf16_and_anchors_read_the_same() {
    let expected = load("profiles: [{schedulerName: x}]").unwrap();
    let json = "{\n\t\"apiVersion\": \"kubescheduler.config.k8s.io/v1\",\n\t\"kind\": \"KubeSchedulerConfiguration\",
        \"profiles\": [{\"schedulerName\": \"x\", \"plugins\": null}]}";
    let yaml =
        format!("\u{feff}---\n# ours\n{HEADER}profiles:\n- <<: &a {{schedulerName: x}}\n---\n").replace('\n', "\r\n");
    let utf16: Vec<u8> = yaml.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [json.as_bytes(), yaml.as_bytes(), &utf16] {
        assert_eq!(load_bytes(bytes, &[]).unwrap(), expected);
    }
}

#[test]
fn a_stray_dash_is_named_and_an_empty_list_means_nothing() {
    assert_refused(load("leaderElection: [{leaderElect: false}]"), "leaderElection: it must be a mapping");
    assert_refused(load("profiles: [{plugins: {score: [{disabled: []}]}}]"), "plugins.score: it must be a mapping");
    load("profiles: [{plugins: {score: []}}]").unwrap();
}

#[test]
fn a_url_is_not_taken_for_a_file() {
    assert_refused(load_bytes(HEADER.as_bytes(), &["https://localhost/a.wasm"]), "set guestURL");
}

#[test]
fn no_list_is_read_as_a_mapping_by_position() {
    assert_refused(load("profiles: [[one]]"), "profiles[0]: it must be a mapping, not a list");
    assert_refused(load("profiles: [{plugins: {score: {enabled: [[a, 3]]}}}]"), "enabled[0]: it must be a mapping");
    assert_eq!(load("leaderElection: []\nprofiles: [[]]").unwrap(), load("").unwrap());
}

#[test]
fn a_merge_replaces_what_is_before_it_with_a_warning() {
    for (profile, name, warning) in [
        ("{<<: {schedulerName: a}, schedulerName: b}", "b", None),
        ("{<<: [{schedulerName: a}, {schedulerName: b}]}", "a", None),
        ("{<<: [[{schedulerName: a}], null], <<: }", "a", None),
        ("{schedulerName: a, <<: {schedulerName: b}}", "b", Some("line 3: << replaces the \"schedulerName\"")),
        ("{<<: {schedulerName: a}, <<: {schedulerName: b}}", "b", Some("line 3: << replaces the \"schedulerName\"")),
    ] {
        let config = load(&format!("profiles: [{profile}]")).unwrap();
        assert_eq!(config.profiles[0].scheduler_name, name, "{profile}");
        assert_eq!(config.warnings.len(), warning.iter().len(), "{profile}");
        assert!(config.warnings.iter().zip(warning).all(|(found, part)| found.contains(part)), "{:?}", config.warnings);
    }
}

#[test]
fn scalars_and_keys_mean_what_they_mean_in_a_manifest() {
    let guest = guest("{guestURL: 'file://a', guestConfig: {'n': 08, y: 1234e567, z: 2.0}}").unwrap();
    assert_eq!(guest.config, r#"{"n":8.0,"true":"1234e567","z":2.0}"#);
    let config = load("profiles: [{pluginConfig: [{name: a, args: {guestConfig: {80: a, y: b}}}]}]").unwrap();
    assert!(config.warnings[0].ends_with("line 3: the key y is read as \"true\"; quote it to keep it"), "{config:?}");
}

#[test]
fn a_repeated_key_or_a_foreign_encoding_is_refused() {
    assert_refused(load("parallelism: 1\nparallelism: 1"), "\"parallelism\" is given twice at line 4");
    assert_refused(load_bytes(&[HEADER.as_bytes(), b"# caf\xe9"].concat(), &[]), "it is not text in UTF-8");
}
