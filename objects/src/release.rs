//! Kubernetes' versions.

/// The newest Kubernetes, 1.x, whose API was gone through for fields that decide placement.
pub const NEWEST_CHECKED_MINOR: u32 = 37;

/// The 36 of a version such as `v1.36.2-eks-4096722`. `None` for other text.
pub fn minor_of(version: &str) -> Option<u32> {
    let rest = version.trim_start_matches('v').strip_prefix("1.")?;
    let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|minor| *minor != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minor_is_read_as_vendors_write_it() {
        for version in ["v1.36.2", "1.36", "1.36+", "v1.36.2-eks-4096722", "v1.36.0-rc.1+k3s1"] {
            assert_eq!(minor_of(version), Some(36), "{version}");
        }
        for version in ["", "fake", "kwok-v0.7.0", "v1.", "v1.0.0", "v11.36.0", "v1.99999999999.0"] {
            assert_eq!(minor_of(version), None, "{version}");
        }
    }
}
