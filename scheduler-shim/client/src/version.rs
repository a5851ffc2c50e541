//! Warning of a cluster that is newer than any that Berth was checked against.

use std::time::Duration;

use berth_objects::NEWEST_CHECKED_MINOR;
use berth_objects::text::printable;
use serde::Deserialize;

use crate::api::Api;

/// A cluster is upgraded under a running scheduler.
const RECHECK: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    major: String,
    minor: String,
    git_version: String,
}

impl Version {
    fn is_unchecked(&self) -> bool {
        // Hosted clusters report a minor version such as "34+".
        let number = |text: &str| text.trim_end_matches('+').parse::<u32>().unwrap_or(0);
        (number(&self.major), number(&self.minor)) > (1, NEWEST_CHECKED_MINOR)
    }

    fn warn_if_unchecked(&self) {
        if self.is_unchecked() {
            tracing::warn!(
                version = printable(&self.git_version, 64),
                "the cluster is newer than 1.{NEWEST_CHECKED_MINOR}, the newest that Berth was checked against; \
                 fields added since then are ignored, even if they decide placement"
            );
        }
    }
}

/// Warns once for each unchecked version that the API server reports.
pub async fn keep_checking(api: Api) {
    let mut known = Version::default();
    loop {
        let pause = match api.get_unthrottled::<Version>("/version").await {
            Ok(version) => {
                if version != known {
                    version.warn_if_unchecked();
                    known = version;
                }
                RECHECK
            }
            Err(error) => {
                tracing::debug!(%error, "the cluster's version cannot be read");
                if error.is_transient() { RETRY } else { RECHECK }
            }
        };
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_release_is_unchecked() {
        let is_unchecked = |major: &str, minor: String| {
            Version { major: major.into(), minor, git_version: String::new() }.is_unchecked()
        };
        assert!(!is_unchecked("1", format!("{NEWEST_CHECKED_MINOR}+")));
        assert!(is_unchecked("1", format!("{}+", NEWEST_CHECKED_MINOR + 1)));
        assert!(is_unchecked("2", "0".into()));
        assert!(!is_unchecked("", String::new()));
    }
}
