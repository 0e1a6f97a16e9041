//! The cluster's secret, and the tokens that stand for it within one job.

use std::fmt;

use howdah_job::JobId;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// 256 bits that admit whoever holds them. Two are compared in constant time.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(blake3::Hash);

impl Secret {
    /// A new secret, from the system's source of randomness.
    pub fn generate() -> Self {
        let mut bytes = [0; blake3::OUT_LEN];
        getrandom::fill(&mut bytes).expect("the system gives random bytes");
        Self(bytes.into())
    }

    /// What opens one job's map output and nothing else. It tells nothing of this secret.
    pub fn job_token(&self, job: JobId) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), format!("token of {job}").as_bytes()))
    }

    /// What opens the web pages and the metrics, and cannot start a job.
    pub fn page_token(&self) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), b"token of the pages"))
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text).ok().map(Self)
    }

    pub(crate) fn to_hex(&self) -> String {
        self.0.to_string()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_hex())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_hex(&String::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("the secret is not 64 hexadecimal digits"))
    }
}
