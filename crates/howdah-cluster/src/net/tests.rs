//! Real servers and clients, on loopback.

use std::fs;
use std::io::{Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::*;
use crate::wire::Endpoint;

/// A server that stops when it is dropped.
pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    _runtime: Runtime,
}

impl Server {
    pub(crate) fn start(router: Router, tls: bool) -> Self {
        Self::on(listener(tls), router)
    }

    fn on(listener: Listener, router: Router) -> Self {
        let mut endpoint = listener.endpoint();
        endpoint.address = endpoint.address.replace("elsewhere.invalid", "127.0.0.1");
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(listener.serve(router));
        Self { endpoint, _runtime: runtime }
    }

    /// The status line that a request without any secret gets.
    pub(crate) fn answer_to_stranger(&self, method: &str, path: &str) -> String {
        let (mut stream, mut text) =
            (TcpStream::connect(&self.endpoint.address).unwrap(), String::new());
        let request = format!("{method} {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        text.lines().next().unwrap().into()
    }
}

/// The name is never looked up; that it is not loopback turns TLS on.
fn listener(tls: bool) -> Listener {
    Listener::bind("127.0.0.1:0", tls.then_some("elsewhere.invalid"), Identity::generate).unwrap()
}

/// A socket that lets clients connect and never answers them.
pub(crate) fn silent() -> (TcpListener, Endpoint) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, Endpoint { address, fingerprint: None })
}

fn routes(secret: &Secret) -> Router {
    let router = Router::new()
        .route("/double", post(async |Json(n): Json<u32>| Json(2 * n)))
        .route("/nothing", post(async || ()))
        .route(
            "/file",
            put(async |body: Bytes| assert_eq!(body.len(), 3 << 20)).get(async || "text"),
        )
        .route("/busy", get(async || Refusal::from(anyhow::anyhow!("the disk is full"))))
        .route("/wrong", get(async || Refusal(StatusCode::CONFLICT, "no such thing".into())))
        .route("/moved", get(async || Redirect::to("/file")));
    guard(router, secret.clone())
}

#[test]
fn calls_work_with_and_without_tls_while_another_client_stalls() {
    for tls in [false, true] {
        let secret = Secret::generate();
        let server = Server::start(routes(&secret), tls);
        assert_eq!(server.endpoint.fingerprint.is_some(), tls);
        let _stalled = TcpStream::connect(&server.endpoint.address).unwrap();
        let peer = Peer::new(&server.endpoint, &secret).unwrap();
        assert_eq!(peer.post::<_, u32>("/double", &21).unwrap(), 42);
        peer.post::<_, ()>("/nothing", &()).unwrap();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![1; 3 << 20]).and_then(|()| file.rewind()).unwrap();
        peer.upload("/file", file).unwrap();
        assert_eq!(std::io::read_to_string(peer.download("/file").unwrap()).unwrap(), "text");
    }
}

#[test]
fn nothing_answers_without_the_secret() {
    let secret = Secret::generate();
    let server = Server::start(routes(&secret), false);
    for (method, path) in [("GET", "/file"), ("DELETE", "/file"), ("GET", "/unknown")] {
        assert_eq!(server.answer_to_stranger(method, path), "HTTP/1.1 401 Unauthorized");
    }
    for wrong in [Secret::generate(), secret.job_token("job_1_0001".parse().unwrap())] {
        let error = Peer::new(&server.endpoint, &wrong).unwrap().get::<()>("/file").unwrap_err();
        assert_eq!((status_of(&error), is_transient(&error)), (Some(401), false));
    }
}

#[test]
fn only_the_holder_of_the_pinned_certificate_is_trusted() {
    let secret = Secret::generate();
    let pinned = Identity::generate().unwrap();
    // This one shows the pinned certificate, but signs with another key.
    let provider = pinning::provider();
    let key = PrivatePkcs8KeyDer::from(Identity::generate().unwrap().key);
    let key = provider.key_provider.load_private_key(key.into()).unwrap();
    let copied = CertifiedKey::new(vec![pinned.certificate.clone().into()], key);
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(copied)));
    let mut with_copy = listener(true);
    with_copy.tls = Some(Arc::new(config).into());

    for listener in [listener(true), with_copy] {
        let mut server = Server::on(listener, routes(&secret));
        server.endpoint.fingerprint = Some(pinned.fingerprint());
        let error = Peer::new(&server.endpoint, &secret).unwrap().get::<()>("/file").unwrap_err();
        assert!(error.to_string().contains("fingerprint") && !is_transient(&error), "{error:#}");
    }
}

#[test]
fn failures_say_whether_to_try_again() {
    let secret = Secret::generate();
    let server = Server::start(routes(&secret), false);
    let peer = Peer::new(&server.endpoint, &secret).unwrap();
    let failure = |peer: &Peer, path| {
        let error = peer.get::<()>(path).unwrap_err();
        (error.to_string(), is_transient(&error.context("in a wider task")))
    };
    assert_eq!(failure(&peer, "/busy"), ("the disk is full".into(), true));
    assert_eq!(failure(&peer, "/wrong"), ("no such thing".into(), false));
    assert!(failure(&peer, "/moved").0.ends_with("303 See Other"));

    let (socket, endpoint) = silent();
    let peer = Peer::new(&endpoint, &secret).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut stream = socket.accept().unwrap().0;
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nnull").unwrap();
        });
        assert!(failure(&peer, "/cut-short").1);
    });
    let hasty = Peer::with_patience(&endpoint, &secret, Duration::from_millis(10)).unwrap();
    assert!(failure(&hasty, "/never").1);
}

#[test]
fn a_peer_needs_a_plain_address_and_tls_off_loopback() {
    let is_accepted = |address: &str| {
        Peer::new(&Endpoint { address: address.into(), fingerprint: None }, &Secret::generate())
            .is_ok()
    };
    assert!(["127.0.0.2:1", "[::1]:1", "localhost:1"].into_iter().all(is_accepted));
    let refused = ["a.invalid:1", "192.0.2.1:1", "localhost", "localhost:1@a.invalid:1", ":1", ""];
    assert!(!refused.into_iter().any(is_accepted));
}

#[test]
fn secrets_and_keys_are_kept_private_and_come_back() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("cluster.json");
    let fingerprint = || Identity::load_or_generate(folder.path()).unwrap().fingerprint();
    assert_eq!(fingerprint(), fingerprint());
    let endpoint = Endpoint { address: "a.invalid:1".into(), fingerprint: Some(fingerprint()) };
    let file = ClusterFile { endpoint, secret: Secret::generate() };
    file.save(&path).unwrap();
    for entry in fs::read_dir(folder.path()).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(!format!("{file:?}").contains(&file.secret.to_hex()));

    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(ClusterFile::load(&path).unwrap(), file);
    fs::write(&path, r#"{"version": 2}"#).unwrap();
    assert!(format!("{:#}", ClusterFile::load(&path).unwrap_err()).contains("its version is 2"));
}
