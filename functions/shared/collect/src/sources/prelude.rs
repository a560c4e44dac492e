//! What every source imports.

pub(super) use eks_vigil_core::access::Grant;
pub(super) use eks_vigil_core::fix::{Command, Fix};
pub(super) use eks_vigil_core::snapshot::*;
pub(super) use eks_vigil_core::{Minor, Snapshot, text};
pub(super) use futures::FutureExt;

pub(super) use super::declaration::*;
pub(super) use crate::aws::{Args, Call, Json, Regional, call, parse_minor};
pub(super) use crate::kubernetes::objects::{Annotations, Condition, Metadata, Scalar, is_label, objects};
pub(super) use crate::last_round::LastRound;
pub(super) use crate::reading::{EksCluster, KubernetesCluster, Write, nothing, write};
pub(super) use crate::saved::*;
pub(super) use eks_vigil_aws::AwsError;
