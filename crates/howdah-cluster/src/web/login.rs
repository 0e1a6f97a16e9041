//! Who may see the pages: whoever has the cluster's secret, or the token in the log-in link.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use cookie::{Cookie, SameSite};

use crate::net::{ClusterFile, Secret, admit};

/// The address that lets a browser in.
pub(crate) fn login_link(cluster: &ClusterFile) -> String {
    let scheme = if cluster.endpoint.fingerprint.is_some() { "https" } else { "http" };
    format!(
        "{scheme}://{}/login?token={}",
        cluster.endpoint.address,
        cluster.secret.page_token().to_hex()
    )
}

pub(super) struct Door {
    secret: Secret,
    token: Secret,
    /// A browser shares its cookies among all ports of a host.
    cookie_name: String,
    has_tls: bool,
}

impl Door {
    pub fn new(cluster: &ClusterFile) -> Self {
        let port = cluster.endpoint.address.rsplit(':').next().unwrap_or_default();
        Self {
            secret: cluster.secret.clone(),
            token: cluster.secret.page_token(),
            cookie_name: format!("howdah-{port}"),
            has_tls: cluster.endpoint.fingerprint.is_some(),
        }
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(COOKIE).into_iter().flat_map(|line| line.to_str());
        let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
        cookies.any(|cookie| cookie.name() == self.cookie_name && is(cookie.value(), &self.token))
            || [&self.secret, &self.token].iter().any(|key| admit(headers, key).is_ok())
    }

    /// The cookie for a browser that has shown the token.
    pub fn cookie_for(&self, token: &str) -> Option<String> {
        let cookie = Cookie::build((&self.cookie_name, token)).path("/").http_only(true);
        is(token, &self.token)
            .then(|| cookie.same_site(SameSite::Lax).secure(self.has_tls).to_string())
    }

    /// What a form must bring. Another site can have a browser send its cookie, but cannot read this.
    pub fn form_token(&self) -> String {
        self.token.page_token().to_hex()
    }

    pub fn is_own_form(&self, token: &str) -> bool {
        is(token, &self.token.page_token())
    }
}

fn is(text: &str, wanted: &Secret) -> bool {
    Secret::from_hex(text).as_ref() == Some(wanted)
}
