//! What the API server makes of each expression, in a ValidatingAdmissionPolicy.

use std::collections::BTreeMap;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::objects::set;
use berth_tests::{ControlPlane, Value, json, wait_for};

use super::cases::{Answer, Case, answer_in, shown};

/// The API server cuts a reply's warnings short after 4,096 characters.
const PER_POLICY: usize = 16;
const GROUP: &str = "admissionregistration.k8s.io/v1";

pub fn answers(cases: &[Case], pod: &Value) -> Vec<Answer> {
    let plane = ControlPlane::start();
    let name = |batch: usize| format!("p{batch}");
    for (batch, cases) in cases.chunks(PER_POLICY).enumerate() {
        store(&plane, &policy(&name(batch), cases));
        let spec = json!({"policyName": name(batch), "validationActions": ["Warn"]});
        let metadata = json!({"name": name(batch)});
        let kind = "ValidatingAdmissionPolicyBinding";
        plane.api.create(&json!({"apiVersion": GROUP, "kind": kind, "metadata": metadata, "spec": spec}));
    }
    let ask = |(batch, cases): (usize, &[Case])| {
        let pod = set(pod.clone(), "metadata.labels.policy", name(batch));
        let answers = wait_for("the policy to apply", || Some(warnings(&plane, &pod)).filter(|it| !it.is_empty()));
        assert_eq!(answers.len(), cases.len(), "{answers:?}");
        answers.into_values()
    };
    cases.chunks(PER_POLICY).enumerate().flat_map(ask).collect()
}

/// Each validation fails, with its position and its value. If that is an error, the plain message stands in.
fn policy(name: &str, cases: &[Case]) -> Value {
    let validation = |(position, case): (usize, &Case)| {
        let value = format!("[object].map(pod, {})[0]", shown(&case.in_policy));
        let message = format!("#{position}#");
        json!({"expression": "false", "messageExpression": format!("'{message}' + {value}"), "message": message})
    };
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let spec = json!({
        "matchConstraints": {"resourceRules": [pods], "objectSelector": {"matchLabels": {"policy": name}}},
        "validations": Vec::from_iter(cases.iter().enumerate().map(validation)),
    });
    let metadata = json!({"name": name, "uid": name, "generation": 1});
    json!({"apiVersion": GROUP, "kind": "ValidatingAdmissionPolicy", "metadata": metadata, "spec": spec})
}

/// Writes the policy to etcd. Through the API, one ill-typed expression would refuse the whole batch, and so would
/// a function of the server's own release, which it allows only in policies that are already stored.
fn store(plane: &ControlPlane, policy: &Value) {
    let key = format!("/registry/validatingadmissionpolicies/{}", policy["metadata"]["name"].as_str().unwrap());
    let body = json!({"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(policy.to_string())});
    let etcd = fs::read_to_string(plane.file("etcd.url")).unwrap();
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    agent.post(format!("{}/v3/kv/put", etcd.trim())).send(body.to_string()).unwrap();
}

/// By position in the policy.
fn warnings(plane: &ControlPlane, pod: &Value) -> BTreeMap<usize, Answer> {
    let path = "/api/v1/namespaces/default/pods?dryRun=All";
    let reply = plane.api.open("POST", path, &[("Content-Type", "application/json")], pod.to_string().as_bytes());
    let reply = reply.unwrap();
    assert_eq!(reply.status(), 201);
    let read = |header: &[u8]| {
        let quoted = str::from_utf8(header).unwrap().strip_prefix("299 - ").unwrap();
        let warning: String = serde_json::from_str(quoted).unwrap();
        (warning.split('#').nth(1).unwrap().parse().unwrap(), answer_in(&warning))
    };
    reply.headers().get_all("Warning").iter().map(|header| read(header.as_bytes())).collect()
}
