//! Reading the cluster's version, with a warning if it is newer than any that Berth was checked against.

use std::time::Duration;

use berth_objects::release::{NEWEST_CHECKED_MINOR, minor_of};
use berth_objects::text::printable;
use serde::Deserialize;

use crate::api::Api;
use crate::error::{ApiError, with_retries};

/// A cluster is upgraded under a running scheduler.
const RECHECK: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    major: String,
    minor: String,
    git_version: String,
}

impl Version {
    async fn get(api: &Api) -> Result<Self, ApiError> {
        api.get_unthrottled("/version").await
    }

    /// Some builds of the API server leave `major` and `minor` empty.
    fn kubernetes_minor(&self) -> Option<u32> {
        minor_of(&format!("{}.{}", self.major, self.minor)).or_else(|| minor_of(&self.git_version))
    }

    fn is_unchecked(&self) -> bool {
        self.major.parse().is_ok_and(|major: u32| major > 1) || self.kubernetes_minor() > Some(NEWEST_CHECKED_MINOR)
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

/// The API server's version, such as 36 for 1.36. `None` if it does not tell.
pub async fn read_version(api: &Api) -> Option<u32> {
    let version = with_retries(|| Version::get(api)).await.inspect_err(log_failure).ok()?;
    version.warn_if_unchecked();
    version.kubernetes_minor()
}

/// Asks for the version again and again, and gives `report` the outcome of each try. Warns once for each version.
pub async fn follow_version(api: Api, report: impl Fn(Option<u32>)) {
    let mut known = Version::default();
    loop {
        let answer = Version::get(&api).await.inspect_err(log_failure);
        report(answer.as_ref().ok().and_then(Version::kubernetes_minor));
        let pause = if answer.as_ref().is_err_and(ApiError::is_transient) { RETRY } else { RECHECK };
        if let Ok(version) = answer
            && version != known
        {
            version.warn_if_unchecked();
            known = version;
        }
        tokio::time::sleep(pause).await;
    }
}

fn log_failure(error: &ApiError) {
    tracing::debug!(%error, "the cluster's version cannot be read");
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
