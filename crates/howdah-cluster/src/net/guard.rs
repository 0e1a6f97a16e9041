//! What a server refuses, and how it says so.

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};

use super::Secret;

/// The largest body that is read into memory. A route that streams its body sets its own limit.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// An error status, and its explanation as plain text.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

/// Makes all of `router`, its fallback too, ask for `secret` before it reads a body.
pub fn guard(router: Router, secret: Secret) -> Router {
    let check = move |request: Request, next: Next| {
        let admitted = admit(request.headers(), &secret);
        async move {
            admitted?;
            Ok::<_, Refusal>(next.run(request).await)
        }
    };
    router.layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES)).layer(from_fn(check))
}

/// Refuses a request that does not bring `secret`.
pub(crate) fn admit(headers: &HeaderMap, secret: &Secret) -> Result<(), Refusal> {
    let shown = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    if shown.and_then(Secret::from_hex).as_ref() == Some(secret) {
        return Ok(());
    }
    Err(Refusal(StatusCode::UNAUTHORIZED, "the secret is missing or wrong".into()))
}
