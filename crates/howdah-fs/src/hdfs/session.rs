//! Blocking calls that always end. The client library would wait for a silent NameNode for ever.

use std::pin::pin;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{Either, select, select_ok};
use hdfs_native::{Client, ClientBuilder};
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};

use super::config::Config;
use super::fault::{Fault, FaultKind};
use super::web::Web;
use crate::remote;

/// How long a call may take while a NameNode still answers others.
const CALL_LIMIT: Duration = Duration::from_secs(300);
const BUSY_PAUSE: Duration = Duration::from_millis(500);
/// Each NameNode is given this long before the next is tried as well.
const HEAD_START: Duration = Duration::from_secs(1);
/// For this long after the NameNodes were given up, calls fail at once. So the retries and the
/// clearing up that follow do not each wait anew.
const GIVEN_UP_FOR: Duration = Duration::from_secs(5);
/// The library finds no site files here. The job's properties have their content already.
const NO_SITE_FILES: &str = "/dev/null";

pub(super) struct Session {
    pub config: Config,
    runtime: &'static Runtime,
    /// One for each NameNode. It starts there, and moves on if it is refused or meets a standby.
    clients: Vec<Client>,
    contact: Mutex<Contact>,
    web: OnceLock<Result<Web>>,
}

#[derive(Clone)]
enum Contact {
    Unknown,
    Through(usize),
    GivenUp(Instant, Fault),
}

impl Session {
    /// Makes no connection yet.
    pub fn new(config: Config) -> Result<Self> {
        let runtime = remote::runtime()?;
        let mut clients = Vec::new();
        for name_node in &config.name_nodes {
            let mut builder = ClientBuilder::new()
                .with_url(&name_node.url)
                .with_config_dir(NO_SITE_FILES)
                .with_config(&name_node.client_settings)
                .with_io_runtime(runtime.handle().clone());
            // With Kerberos this would ask to act for another user.
            if !config.is_secured {
                builder = builder.with_user(&config.user);
            }
            clients.push(builder.build().map_err(Fault::from)?);
        }
        Ok(Self {
            config,
            runtime,
            clients,
            contact: Mutex::new(Contact::Unknown),
            web: OnceLock::new(),
        })
    }

    pub fn web(&self) -> Result<&Web> {
        let web = self.web.get_or_init(|| Web::new(&self.config)).as_ref();
        web.map_err(|error| anyhow::anyhow!("cannot use WebHDFS: {error:#}"))
    }

    /// Makes a call that changes nothing, and so can be repeated on another NameNode.
    pub fn ask<T>(
        &self,
        call: impl AsyncFn(&Client) -> hdfs_native::Result<T>,
    ) -> Result<T, Fault> {
        match self.call(&call) {
            Err(fault) if fault.kind == FaultKind::Superseded => self.call(&call),
            answer => answer,
        }
    }

    /// Makes a call that the NameNode carries out at most once.
    pub fn call<T>(
        &self,
        call: impl AsyncFn(&Client) -> hdfs_native::Result<T>,
    ) -> Result<T, Fault> {
        let index = match self.contact() {
            Contact::Through(index) => index,
            Contact::GivenUp(when, fault) if when.elapsed() < GIVEN_UP_FOR => return Err(fault),
            _ => self.block_on(self.make_contact(0))?,
        };
        let start = Instant::now();
        loop {
            match self.wait(call(&self.clients[index])) {
                Err(fault)
                    if fault.kind == FaultKind::Busy && start.elapsed() < self.config.patience =>
                {
                    std::thread::sleep(BUSY_PAUSE);
                }
                Err(fault) if fault.kind == FaultKind::Transfer => {
                    self.set_contact(Contact::Unknown);
                    return Err(self.unreachable(fault));
                }
                answer => return answer,
            }
        }
    }

    /// Waits for work on an open file. Whenever it is slow, checks that a NameNode still answers.
    pub fn wait<T>(&self, work: impl Future<Output = hdfs_native::Result<T>>) -> Result<T, Fault> {
        let used = if let Contact::Through(index) = self.contact() { index } else { 0 };
        self.block_on(async {
            match select(pin!(work), pin!(self.watch(used))).await {
                Either::Left((done, _)) => Ok(done?),
                Either::Right((fault, _)) => Err(fault),
            }
        })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        // A Rust job may be started from a thread of its author's own runtime.
        tokio::task::block_in_place(|| self.runtime.block_on(work))
    }

    /// Ends when there is no point in waiting any longer.
    async fn watch(&self, used: usize) -> Fault {
        let (start, limit) = (Instant::now(), CALL_LIMIT.max(self.config.patience));
        while start.elapsed() < limit {
            sleep(self.config.patience / 2).await;
            match self.make_contact(used).await {
                Ok(index) if index == used => {}
                Ok(_) => return Fault::new(FaultKind::Superseded, "the NameNode fell silent"),
                Err(fault) => return fault,
            }
        }
        Fault::new(FaultKind::Other, format!("HDFS made no progress for {} s", limit.as_secs()))
    }

    /// Finds a client that gets an answer, `first` if it can.
    async fn make_contact(&self, first: usize) -> Result<usize, Fault> {
        let count = self.clients.len();
        let tries = (0..count).map(|turn| {
            Box::pin(async move {
                if turn > 0 {
                    sleep(HEAD_START * turn as u32).await;
                }
                let index = (first + turn) % count;
                match self.clients[index].get_file_info("/").await.map_err(Fault::from) {
                    Err(fault) if fault.kind != FaultKind::Busy => Err(fault),
                    _ => Ok(index),
                }
            })
        });
        let found = match timeout(self.config.patience, select_ok(tries)).await {
            Ok(Ok((index, _))) => Ok(index),
            Ok(Err(fault)) => Err(self.unreachable(fault)),
            Err(_) => Err(self.unreachable(format!("no answer in {:?}", self.config.patience))),
        };
        self.set_contact(match &found {
            Ok(index) => Contact::Through(*index),
            Err(fault) => Contact::GivenUp(Instant::now(), fault.clone()),
        });
        found
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Fault {
        let addresses: Vec<_> = self.config.name_nodes.iter().map(|node| &*node.address).collect();
        let addresses = addresses.join(" or ");
        Fault::new(FaultKind::Other, format!("cannot reach the NameNode at {addresses}: {why}"))
    }

    fn contact(&self) -> Contact {
        self.contact.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set_contact(&self, contact: Contact) {
        *self.contact.lock().unwrap_or_else(PoisonError::into_inner) = contact;
    }
}
