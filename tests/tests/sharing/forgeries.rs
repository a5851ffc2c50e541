//! Only the API server, which knows the secret path, can make the guard count anything.

use std::fs;

use berth_tests::{Api, Guard, Value, json};

use crate::cluster::Part;
use crate::rival::binding;
use crate::site::Site;

pub fn parts(guard: &Guard) -> Vec<Part<'_>> {
    vec![Part::new("forged", |site| a_review_at_another_path_counts_nothing(site, guard))]
}

/// The path at which the API server has bindings reviewed.
fn secret_path(api: &Api, server: &str) -> String {
    let configurations = api.list("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations");
    let mut webhooks = configurations.iter().flat_map(|configuration| configuration["webhooks"].as_array().unwrap());
    let webhook = webhooks.find(|webhook| webhook["rules"].to_string().contains("pods/binding")).unwrap();
    webhook["clientConfig"]["url"].as_str().unwrap().strip_prefix(server).unwrap().into()
}

fn review(pod: &Value, node: &str) -> String {
    let request = json!({
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": {"group": "", "version": "v1", "kind": "Binding"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "subResource": "binding",
        "name": pod["metadata"]["name"],
        "namespace": "default",
        "operation": "CREATE",
        "userInfo": {"username": "system:kube-scheduler"},
        "object": binding(pod, node),
        "dryRun": false,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

fn a_review_at_another_path_counts_nothing(site: &Site, guard: &Guard) {
    let node = site.add_node(1);
    let review = review(&site.api.create(&site.theirs("theirs", 1)), &node);
    let server = format!("https://{}", guard.address);
    let caller = Api::new(&server, "none", &fs::read(site.plane.file("ca.crt")).unwrap());
    let post =
        |path: &str| caller.raw("POST", path, &[("Content-Type", "application/json")], review.as_bytes()).unwrap();

    let secret = secret_path(site.api, &server);
    let token = secret.split('/').max_by_key(|segment| segment.len()).unwrap();
    let truncated = secret.replace(token, &token[..token.len() - 1]);
    let lengthened = secret.replace(token, &format!("{token}0"));
    let blanked = secret.replace(token, &"0".repeat(token.len()));
    for path in ["/", "/validate", &truncated, &lengthened, &blanked] {
        assert_eq!(post(path).0, 404, "{path}");
    }
    site.place_at_once(&site.ours("ours", 1));

    // Nothing but the path was wrong.
    let (status, answer) = post(&secret);
    assert_eq!(status, 200);
    assert_eq!(serde_json::from_slice::<Value>(&answer).unwrap()["response"]["allowed"], false);
}
