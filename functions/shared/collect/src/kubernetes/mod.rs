//! Reads the Kubernetes API. Only [`Endpoint`] is about EKS; a [`Reader`] takes any `kube::Client`.
//!
//! kube logs each failed request at error level. Here a failure is a result, so programs turn `kube_client` logs off.

mod direct;
mod discovery;
mod endpoint;
pub mod objects;
mod reader;
mod relay;
mod reply;
#[cfg(test)]
mod tests;
mod transports;
mod version;

pub use self::discovery::{Groups, Kind};
pub use self::endpoint::{Endpoint, Via};
pub use self::reader::{Listed, ReadError, Reader};
pub use self::relay::RELAY_ACTIONS;
pub use self::reply::CONNECT_TIMEOUT;
pub use self::version::VersionInfo;
pub(crate) use self::{discovery::AT_ONCE, reader::configure, reader::selecting};
