//! The model hub's HTTP interface. This is the only code that uses the network, and it sends no
//! token or anything else about the owner.

use std::io::Read;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};

use super::ModelSettings;

/// A file of a model, as the hub lists it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct HubFile {
    pub path: String,
    pub size: u64,
    /// Git's SHA-1 of the file, or of its pointer if it is a large one.
    pub oid: String,
    pub lfs: Option<LargeFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LargeFile {
    /// The SHA-256 of the content.
    pub oid: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum HubError {
    #[error(
        "the hub has no such model, or gives it only to those who sign in (HTTP {0}). Check the name, \
         or download the model yourself and name its folder."
    )]
    Refused(u16),
    #[error("{endpoint} did not answer as a model hub does ({cause}). Check the setting models.endpoint.")]
    NotAHub { endpoint: String, cause: String },
    #[error(
        "the connection to {endpoint} failed ({cause}). Check the network and try again; a download \
         resumes where it stopped."
    )]
    Connection { endpoint: String, cause: String },
}

pub(super) struct Hub {
    agent: Agent,
    endpoint: String,
}

impl Hub {
    pub fn new(settings: &ModelSettings) -> Self {
        let timeout = Some(Duration::from_secs(settings.timeout_seconds));
        let tls =
            TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("perennial/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout);
        Self {
            agent: config.build().new_agent(),
            endpoint: settings.endpoint.trim_end_matches('/').to_owned(),
        }
    }

    pub fn newest_revision(&self, model: &str) -> Result<String, HubError> {
        #[derive(Deserialize)]
        struct Description {
            sha: String,
        }
        let Description { sha } = self.json(&format!("api/models/{model}/revision/main"))?;
        if is_plain_name(&sha) { Ok(sha) } else { Err(self.not_a_hub("a revision that is no commit")) }
    }

    /// The files at the top of the repository.
    pub fn files(&self, model: &str, revision: &str) -> Result<Vec<HubFile>, HubError> {
        let mut files: Vec<HubFile> = self.json(&format!("api/models/{model}/tree/{revision}"))?;
        files.retain(|file| is_plain_name(&file.path));
        Ok(files)
    }

    /// The file from `offset` on, and the offset at which the content really starts: a server that
    /// ignores ranges starts again at zero.
    pub fn open(
        &self,
        model: &str,
        revision: &str,
        file: &str,
        offset: u64,
    ) -> Result<(impl Read + use<>, u64), HubError> {
        let response = self.get(&format!("{model}/resolve/{revision}/{file}"), offset)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
        Ok((response.into_body().into_reader(), start))
    }

    pub fn connection_error(&self, cause: impl ToString) -> HubError {
        HubError::Connection { endpoint: self.endpoint.clone(), cause: cause.to_string() }
    }

    fn not_a_hub(&self, cause: impl ToString) -> HubError {
        HubError::NotAHub { endpoint: self.endpoint.clone(), cause: cause.to_string() }
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T, HubError> {
        let body =
            self.get(path, 0)?.body_mut().read_to_vec().map_err(|error| self.connection_error(error))?;
        serde_json::from_slice(&body).map_err(|error| self.not_a_hub(error))
    }

    fn get(&self, path: &str, offset: u64) -> Result<Response<Body>, HubError> {
        let mut request = self.agent.get(format!("{}/{path}", self.endpoint));
        if offset > 0 {
            request = request.header("Range", format!("bytes={offset}-"));
        }
        request.call().map_err(|error| match error {
            ureq::Error::StatusCode(status @ (401 | 403 | 404)) => HubError::Refused(status),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => self.not_a_hub(error),
            _ => self.connection_error(error),
        })
    }
}

/// Whether `name` has the hub's form, `owner/model`.
pub(super) fn is_hub_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_plain_name(owner) && is_plain_name(model))
}

/// Safe both in an address and as the name of a file.
fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}
