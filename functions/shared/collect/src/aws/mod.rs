//! The reads from AWS, as sources declare and make them.

mod call;
mod catalogues;
mod ec2;
mod json;
mod regional;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use self::call::{Args, Body, call};
pub use self::{call::Call, json::Json, regional::Regional};
pub(crate) use self::{
    catalogues::{Catalogues, Vpc},
    json::parse_minor,
    regional::list,
};
