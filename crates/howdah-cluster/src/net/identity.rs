//! A server's key and its self-signed certificate.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde::{Deserialize, Serialize};

use super::cluster_file::save_private;
use super::pinning;

/// What a server proves itself with. Clients know it by its fingerprint, not by a name or a date.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// X.509, as DER.
    pub(super) certificate: Vec<u8>,
    /// PKCS #8, as DER.
    pub(super) key: Vec<u8>,
}

impl Identity {
    /// A new identity.
    pub fn generate() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed(["howdah".to_owned()])
            .context("cannot make a certificate")?;
        Ok(Self { certificate: made.cert.der().to_vec(), key: made.signing_key.serialize_der() })
    }

    /// The identity kept in `dir`, which is made the first time.
    pub fn load_or_generate(dir: &Path) -> Result<Self> {
        let path = dir.join("identity.json");
        let cannot_read = || format!("cannot read the key and certificate in {}", path.display());
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let identity = Self::generate()?;
                save_private(&path, &identity)?;
                Ok(identity)
            }
            read => {
                serde_json::from_slice(&read.with_context(cannot_read)?).with_context(cannot_read)
            }
        }
    }

    pub(super) fn fingerprint(&self) -> String {
        pinning::fingerprint(&self.certificate)
    }

    pub(super) fn into_config(self) -> Result<ServerConfig> {
        ServerConfig::builder_with_provider(pinning::provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_single_cert(
                vec![self.certificate.into()],
                PrivatePkcs8KeyDer::from(self.key).into(),
            )
            .context("the key and certificate are unusable")
    }
}
