//! Whose keys sign the requests.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use howdah_job::UsageError;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use object_store::{RetryConfig, StaticCredentialProvider};

use super::config::{Config, Lookup, is_plain_word, refusal};

pub(super) const NO_KEYS: &str = "no S3 keys were found; set AWS_ACCESS_KEY_ID and \
     AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key and fs.s3a.secret.key";
const PROVIDERS: &str = "aws.credentials.provider";

pub(super) enum Identity {
    Anonymous,
    Keys(AwsCredential),
    /// The role of this pod, container or EC2 machine.
    Role,
}

impl Identity {
    /// The first of the listed providers that applies. With no list: keys, or else the role.
    pub fn read(lookup: &Lookup<'_>) -> Result<Self> {
        let mut keys = keys(lookup)?;
        let classes = lookup.text(PROVIDERS).unwrap_or_else(|| "Default".into());
        for class in classes.split(',').map(str::trim) {
            let name = class.rsplit('.').next().unwrap_or(class);
            let is = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            let gives_keys = is(&["Default", "SimpleAWS", "TemporaryAWS", "EnvironmentVariable"]);
            if let Some(keys) = keys.take_if(|_| gives_keys) {
                return Ok(Self::Keys(keys));
            } else if is(&["Anonymous"]) {
                return Ok(Self::Anonymous);
            } else if is(&["Default", "IAMInstance", "InstanceProfile", "WebIdentity"])
                || is(&["Container", "EC2Container"])
            {
                return Ok(Self::Role);
            } else if !gives_keys {
                return Err(refusal(PROVIDERS, &format!("names {class}, which Howdah lacks")));
            }
        }
        bail!(UsageError(NO_KEYS.into()))
    }

    /// What hands out the keys, and renews those of a role. Nothing is asked yet.
    pub fn provider(self, config: &Config) -> Result<Option<AwsCredentialProvider>> {
        Ok(match self {
            Self::Anonymous => None,
            Self::Keys(keys) => Some(Arc::new(StaticCredentialProvider::new(keys))),
            Self::Role => {
                refuse_other_role(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))?;
                let retry_timeout = Duration::from_secs(5);
                let store = AmazonS3Builder::from_env()
                    .with_bucket_name(&config.bucket)
                    .with_region(&config.region)
                    .with_retry(RetryConfig { retry_timeout, ..RetryConfig::default() })
                    .build()?;
                Some(store.credentials().clone())
            }
        })
    }
}

/// The machine's role is not used where the environment asks for something else.
fn refuse_other_role(variable: impl Fn(&str) -> Option<String>) -> Result<()> {
    if variable("AWS_PROFILE").is_some() {
        bail!(UsageError(format!("{NO_KEYS} (AWS_PROFILE is set, but profiles are not read)")));
    }
    // Without the second of a pair, the library would take the machine's role instead.
    let is_relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").is_some();
    for (source, partner) in [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ] {
        if variable(source).is_some() && variable(partner).is_none() && !is_relative {
            bail!(UsageError(format!("{NO_KEYS} ({source} is used only with {partner})")));
        }
    }
    let other_sources = [
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
        && other_sources.iter().all(|name| variable(name).is_none())
    {
        bail!(UsageError(NO_KEYS.into()));
    }
    Ok(())
}

fn keys(lookup: &Lookup<'_>) -> Result<Option<AwsCredential>> {
    // A bucket with keys of its own does not take the token that goes with the others.
    let has_own = lookup.of_bucket("access.key").is_some();
    let token =
        if has_own { lookup.of_bucket("session.token") } else { lookup.text("session.token") };
    match (lookup.text("access.key"), lookup.text("secret.key")) {
        (None, None) => Ok(None),
        (Some(_), None) => Err(refusal("secret.key", "(AWS_SECRET_ACCESS_KEY) is missing")),
        (None, Some(_)) => Err(refusal("access.key", "(AWS_ACCESS_KEY_ID) is missing")),
        (Some(key_id), Some(secret_key)) => {
            if !is_plain_word(&key_id) || !token.as_deref().is_none_or(is_plain_word) {
                return Err(refusal("access.key", "or its session token has a stray character"));
            }
            Ok(Some(AwsCredential { key_id, secret_key, token }))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::config::tests::with;
    use super::*;

    fn chosen(settings: &str) -> String {
        match with(settings, Identity::read) {
            Ok(Identity::Keys(keys)) => format!("{} {:?}", keys.key_id, keys.token),
            Ok(Identity::Anonymous) => "anonymous".into(),
            Ok(Identity::Role) => "role".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn half_of_a_role_is_refused() {
        let with = |set: &[&str]| refuse_other_role(|name| set.contains(&name).then(|| "x".into()));
        assert!(with(&["AWS_CONTAINER_CREDENTIALS_FULL_URI"]).is_err());
        assert!(with(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_err());
        assert!(with(&["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"]).is_ok());
    }

    #[test]
    fn the_first_provider_that_applies_is_taken() {
        let keys = "access.key=all secret.key=s session.token=t";
        let listed = |classes| format!("{PROVIDERS}=org.apache.hadoop.fs.s3a.{classes}");
        assert_eq!(chosen(keys), "all Some(\"t\")");
        assert_eq!(chosen(&format!("{keys} bucket.logs.access.key=own")), "own None");
        let anonymous = listed("AnonymousAWSCredentialsProvider");
        assert_eq!(chosen(&format!("{keys} {anonymous}")), "anonymous");
        assert_eq!(chosen(&listed("SimpleAWSCredentialsProvider")), NO_KEYS);
        assert!(chosen(&listed("auth.AssumedRoleCredentialProvider")).contains("lacks"));
        assert!(chosen("access.key=a").contains("secret.key"));
    }
}
