//! The blocking client of one server.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Secret, is_loopback, pinning, split_address};
use crate::wire::Endpoint;

const PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Less than a server waits, so that no request meets a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// An upload that is slower than this has stalled.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 128 << 10;
const MAX_ANSWER_BYTES: u64 = 1 << 30;
const MAX_EXPLANATION_BYTES: u64 = 16 << 10;

/// A server, and the secret to show it. Clones share their connections.
///
/// Its calls block, so it is not for the threads of an async runtime.
#[derive(Clone)]
pub struct Peer {
    client: Client,
    address: String,
    scheme: &'static str,
    secret: Secret,
}

/// The server answered, and not with success.
#[derive(Debug, thiserror::Error)]
#[error("{explanation}")]
struct Refused {
    status: StatusCode,
    explanation: String,
}

/// The server did not answer, or broke off.
#[derive(Debug, thiserror::Error)]
#[error("no answer from {address}: {cause}")]
struct Unanswered {
    address: String,
    cause: String,
}

/// Whether the same call may work later: there was no connection, a timeout or a 5xx.
pub fn is_transient(error: &anyhow::Error) -> bool {
    causes(error.as_ref()).any(|cause| cause.is::<Unanswered>())
        || status_of(error).is_some_and(|status| status >= 500)
}

/// The HTTP status with which a call was refused, if it was.
pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.status.as_u16())
}

/// `None` in place of the refusal that there is no such thing.
pub fn if_there<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if status_of(&error) == Some(StatusCode::NOT_FOUND.as_u16()) => Ok(None),
        answer => answer.map(Some),
    }
}

impl Peer {
    /// A client that gives up after 30 seconds of silence. It connects at its first call.
    pub fn new(endpoint: &Endpoint, secret: &Secret) -> Result<Self> {
        Self::with_patience(endpoint, secret, PATIENCE)
    }

    /// A client that waits at most `patience` for an answer, and for each further part of it.
    pub fn with_patience(endpoint: &Endpoint, secret: &Secret, patience: Duration) -> Result<Self> {
        let Endpoint { address, fingerprint } = endpoint.clone();
        let Some((host, Some(_))) = split_address(&address) else {
            bail!("the address {address:?} is not HOST:PORT");
        };
        ensure!(
            fingerprint.is_some() || is_loopback(host),
            "{address} is not on loopback and has no certificate fingerprint; \
             the secret is not sent there without TLS"
        );
        let scheme = if fingerprint.is_some() { "https" } else { "http" };
        let client = Client::builder()
            .tls_backend_preconfigured(pinning::client_config(fingerprint)?)
            .no_proxy()
            .redirect(Policy::none())
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .timeout(patience)
            .build()
            .context("cannot start an HTTP client")?;
        Ok(Self { client, address, scheme, secret: secret.clone() })
    }

    /// Gets JSON.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(self.download(path)?)
    }

    /// Posts JSON and gets JSON. An empty answer counts as `null`.
    pub fn post<B: Serialize + ?Sized, T: DeserializeOwned>(
        &self,
        path: &str,
        body: &B,
    ) -> Result<T> {
        self.parse(self.post_for_bytes(path, body)?)
    }

    /// Puts JSON.
    pub fn put<B: Serialize + ?Sized>(&self, path: &str, body: &B) -> Result<()> {
        self.send(self.request(Method::PUT, path).json(body)).map(drop)
    }

    /// Puts a whole file, which must stand at its start.
    pub fn upload(&self, path: &str, file: File) -> Result<()> {
        let allowance = Duration::from_secs(file.metadata()?.len() / MIN_UPLOAD_BYTES_PER_SECOND);
        self.send(self.request(Method::PUT, path).timeout(PATIENCE + allowance).body(file))
            .map(drop)
    }

    /// Gets bytes as they come. An answer that is cut short is a transient error, not an end.
    pub fn download(&self, path: &str) -> Result<impl Read + Send + use<>> {
        self.send(self.request(Method::GET, path))
    }

    /// Posts JSON, and gets bytes as they come.
    pub(crate) fn post_for_bytes<B: Serialize + ?Sized>(
        &self,
        path: &str,
        body: &B,
    ) -> Result<impl Read + use<B>> {
        self.send(self.request(Method::POST, path).json(body))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}://{}/{}", self.scheme, self.address, path.trim_start_matches('/'));
        self.client.request(method, url).bearer_auth(self.secret.to_hex())
    }

    fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let response = request.send().map_err(|error| self.explain(error))?;
        let (status, address) = (response.status(), self.address.clone());
        if status.is_success() {
            return Ok(Answer { response, address });
        }
        let mut text = Vec::new();
        // The status says enough if the rest does not arrive.
        let _ = response.take(MAX_EXPLANATION_BYTES).read_to_end(&mut text);
        let explanation = match String::from_utf8_lossy(&text).trim() {
            "" => format!("{address} answered {status}"),
            text if status == StatusCode::UNAUTHORIZED => format!("{address} refused: {text}"),
            text => text.to_owned(),
        };
        Err(Refused { status, explanation }.into())
    }

    fn explain(&self, error: reqwest::Error) -> anyhow::Error {
        let address = &self.address;
        let tls = causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        match tls {
            Some(rustls::Error::InvalidCertificate(_)) => anyhow!(
                "{address} does not hold the certificate with the expected fingerprint: \
                 it is another server, or the cluster file is out of date"
            ),
            _ if error.is_builder() => error.into(),
            _ => Unanswered::new(address, &error).into(),
        }
    }

    fn parse<T: DeserializeOwned>(&self, answer: impl Read) -> Result<T> {
        let (mut bytes, address) = (Vec::new(), &self.address);
        let len = answer.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes)?;
        ensure!((len as u64) < MAX_ANSWER_BYTES, "the answer from {address} reaches 1 GiB");
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).with_context(|| {
            format!("the answer from {address} makes no sense; is it the same version of Howdah?")
        })
    }
}

impl Unanswered {
    fn new(address: &str, error: &(dyn Error + 'static)) -> Self {
        let cause = causes(error).last().unwrap_or(error).to_string();
        Self { address: address.to_owned(), cause }
    }
}

/// The body of a successful response.
struct Answer {
    response: Response,
    address: String,
}

impl Read for Answer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.response.read(buffer);
        count.map_err(|error| io::Error::other(Unanswered::new(&self.address, &error)))
    }
}

/// An error and its sources, with those too that an [`io::Error`] wraps and passes over.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}
