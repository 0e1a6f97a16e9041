//! Which properties are credentials. Their values are never shown, and kept only while a job runs.

/// What is shown in place of a secret.
pub(crate) const HIDDEN: &str = "<redacted>";

/// These take in the defaults of Hadoop's `hadoop.security.sensitive-config-keys`.
const SECRET_ENDINGS: &[&str] = &[
    "secret",
    "password",
    "passwd",
    "credential",
    "token",
    "passphrase",
    ".pass",
    "api.key",
    "apikey",
    "private.key",
    "access.key",
    "access.key.id",
    "accesskey",
    "accesskeyid",
    "secret.key",
    "session.key",
    "encryption.key",
    "s3a.encryption.algorithm",
    "sensitive-config-keys",
];
const SECRET_BEGINNINGS: &[&str] = &[
    "fs.azure.account.key",
    "fs.azure.oauth2",
    "fs.adl.oauth2",
    "fs.gs.auth",
    "fs.gs.encryption",
    "fs.gs.proxy",
];

/// Whether a property or an environment variable of this name holds a credential.
pub fn is_secret(name: &str) -> bool {
    let name = name.trim().to_ascii_lowercase().replace('_', ".");
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || SECRET_BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
}

/// Whether a property is a secret, or sets a variable that is one, as `-cmdenv` can.
pub(crate) fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name) || value.rsplit('=').skip(1).any(is_secret)
}

/// A property's value as it may be shown.
pub fn shown_value<'a>(name: &str, value: &'a str) -> &'a str {
    if holds_secret(name, value) { HIDDEN } else { value }
}

/// Refuses a `scheme://authority` that holds a name and a password, since paths are shown
/// everywhere. The error does not repeat it.
pub fn refuse_login(origin: &str) -> Result<(), String> {
    let (scheme, authority) = origin.split_once("://").unwrap_or_default();
    // A `/` in a secret key ends the authority before its `@`.
    if scheme.starts_with("s3") && authority.contains(['@', ':']) {
        return Err(format!(
            "{scheme}:// takes a bucket's name alone; set fs.s3a.access.key, fs.s3a.secret.key \
             and fs.s3a.endpoint, or their AWS_* variables"
        ));
    }
    if scheme == "hdfs" && authority.contains('@') {
        return Err("hdfs:// takes no user's name; set HADOOP_USER_NAME".to_owned());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Properties, Settings, property};

    #[test]
    fn keys_tokens_and_passwords_are_secret() {
        let secret = "fs.s3a.access.key fs.s3a.bucket.b.secret.key fs.s3a.session.token \
            fs.s3a.server-side-encryption.key fs.s3n.awsSecretAccessKey db.Password \
            fs.azure.account.key.x AWS_SECRET_ACCESS_KEY";
        assert!(secret.split(' ').all(is_secret));
        let plain = "fs.s3a.endpoint fs.s3a.aws.credentials.provider stream.map.input.ignoreKey";
        assert!(!plain.split(' ').any(is_secret));
    }

    #[test]
    fn neither_debug_output_nor_errors_show_a_secret() {
        let secrets =
            [("fs.s3a.secret.key", "hush"), (property::COMMAND_ENV, "A=1,AWS_SESSION_TOKEN=hush")];
        let shown = format!("{:?}", Settings::parse(secrets.into()).unwrap());
        assert!(shown.contains("fs.s3a.secret.key") && !shown.contains("hush"), "{shown}");

        let error = Settings::parse([(property::MAP_ENV, "PASSWORD=hush,B")].into()).unwrap_err();
        assert!(!error.to_string().contains("hush"), "{error}");
        let error = Properties::new().assign("fs.s3a.secret.key:hush").unwrap_err();
        assert!(!error.to_string().contains("hush"), "{error}");
    }
}
