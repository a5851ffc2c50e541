//! The logins that Docker's config can hold.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use berth_tests::json;

use super::registry::{PASSWORD, Registry, USER, auth};
use super::token_service::{IDENTITY_TOKEN, TokenService};
use super::user::{User, node_number, says};

/// Installs `docker-credential-test`. Its script finds the registry that it was asked about in `$server`.
fn install_helper(user: &User, script: &str) {
    fs::create_dir_all(user.file("bin")).unwrap();
    let program = user.file("bin/docker-credential-test");
    fs::write(&program, format!("#!/bin/sh\n[ \"$1\" = get ] || exit 2\nread -r server\n{script}\n")).unwrap();
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

fn helper_reply(username: &str, secret: &str) -> String {
    format!("echo '{}'", json!({"Username": username, "Secret": secret}))
}

#[test]
fn an_identity_token_is_traded_for_an_access_token() {
    let user = User::new();
    let TokenService { registry, access_token } = TokenService::start(&user);
    let url = registry.push_module("v1", &node_number());
    let load_with = |entry| {
        user.set_docker_config(&json!({"auths": {&registry.host: entry}}));
        user.load_afresh(&url)
    };

    // Beside the token, `docker login` leaves the user's name with no password.
    load_with(json!({"auth": auth(""), "identitytoken": IDENTITY_TOKEN})).unwrap();
    load_with(json!({"auth": auth(PASSWORD), "identitytoken": ""})).unwrap();
    load_with(json!({"registrytoken": access_token})).unwrap();
    let refusal = load_with(json!({"identitytoken": "expired-secret"})).unwrap_err();
    assert!(refusal.contains("for a token: it answered 401") && !refusal.contains("expired-secret"), "{refusal}");
    says(load_with(json!({"registrytoken": "two\nlines"})).unwrap_err(), "characters that no token may have");

    install_helper(&user, &helper_reply("<token>", IDENTITY_TOKEN));
    user.set_docker_config(&json!({"credsStore": "test"}));
    user.load_afresh(&url).unwrap();
}

#[test]
fn a_key_with_a_path_covers_the_repositories_under_it() {
    let user = User::new();
    let registry = Registry::with_password();
    let host = &registry.host;
    let url = registry.push_module("v1", &node_number());
    let load_with = |auths| {
        user.set_docker_config(&json!({"auths": auths}));
        user.load_afresh(&url)
    };
    let right = json!({"auth": auth(PASSWORD)});
    let wrong = json!({"auth": auth("wrong")});

    load_with(json!({format!("{host}/team"): right, host: wrong})).unwrap();
    load_with(json!({format!("http://{host}/v2/"): right, format!("{host}/other"): wrong})).unwrap();
    says(load_with(json!({format!("{host}/tea"): right})).unwrap_err(), "without Docker credentials");
}

#[test]
fn a_credential_helpers_error_is_shown_and_its_secret_is_not() {
    let user = User::new();
    let private = Registry::with_password();
    let url = private.push_module("v1", &node_number());
    let public = Registry::open();
    let public_url = public.push_module("v1", &node_number());
    user.set_docker_config(&json!({"credHelpers": {&private.host: "test", &public.host: "test"}}));

    says(user.load_afresh(&url).unwrap_err(), "docker-credential-test: it could not be started");
    install_helper(&user, &format!("[ \"$server\" = {} ] && {}", private.host, helper_reply(USER, PASSWORD)));
    user.load_afresh(&url).unwrap();

    install_helper(&user, "echo the keychain is locked; exit 1");
    says(user.load_afresh(&url).unwrap_err(), "the keychain is locked");
    says(user.load_afresh(&public_url).unwrap(), "the keychain is locked");

    install_helper(&user, "echo credentials not found in native keychain; exit 1");
    let log = user.load_afresh(&public_url).unwrap();
    assert!(!log.contains("credentials"), "{log}");

    for script in [format!("{}; exit 1", helper_reply(USER, PASSWORD)), format!("echo {PASSWORD}")] {
        install_helper(&user, &script);
        let refusal = user.load_afresh(&url).unwrap_err();
        assert!(refusal.contains("docker-credential-test") && !refusal.contains(PASSWORD), "{refusal}");
    }

    fs::write(user.file("docker/config.json"), "{\"auths\": ").unwrap();
    says(user.load_afresh(&url).unwrap_err(), "config.json: it is not a Docker config");
}
