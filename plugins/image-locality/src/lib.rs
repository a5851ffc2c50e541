//! The built-in ImageLocality as a WebAssembly plugin: the same source, built for a guest.

berth_sdk::export!(berth_default_plugins::ImageLocality);

#[cfg(test)]
mod tests {
    use berth_default_plugins::ImageLocality;
    use berth_sdk::testing::{Harness, json};

    #[test]
    fn an_image_scores_by_its_size_and_the_share_of_nodes_that_have_it() {
        let mut harness = Harness::<ImageLocality>::new(&json!({})).unwrap();
        let image = |name: &str| json!({"names": [name], "sizeBytes": 1000 << 20});
        let nodes = [("a", vec![image("common:1"), image("host:5000/rare:latest")]), ("b", vec![image("common:1")])];
        for (name, images) in nodes {
            harness.apply(&json!({"kind": "Node", "metadata": {"name": name}, "status": {"images": images}}));
        }
        for (image, scores) in [("common:1", [100, 100]), ("host:5000/rare", [48, 0]), ("common", [0, 0])] {
            let spec = json!({"containers": [{"name": "app", "image": image}]});
            let attempt = harness.attempt(&json!({"kind": "Pod", "metadata": {"name": "web"}, "spec": spec}));
            assert_eq!(["a", "b"].map(|node| attempt.score(node).unwrap()), scores, "{image}");
        }
    }
}
