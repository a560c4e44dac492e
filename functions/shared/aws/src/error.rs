//! Sorts what the SDK reports by what should be done about it.

use std::error::Error;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::text::{self, error_chain};

use crate::causes;

/// Far more than AWS ever says, and little enough to store with every failed source.
const LONGEST_MESSAGE: usize = 600;

/// EKS really throttles with `TooManyRequestsException`, which its model lacks and the SDK therefore does not type.
const THROTTLED: &[&str] = &[
    "TooManyRequestsException",
    "ThrottlingException",
    "Throttling",
    "RequestLimitExceeded",
    "RequestThrottled",
    "SlowDown",
];
const EXPIRED: &[&str] = &["ExpiredToken", "ExpiredTokenException", "RequestExpired"];
const NOT_ACCEPTED: &[&str] = &[
    "UnrecognizedClientException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "IncompleteSignature",
    "AuthFailure",
];

/// A call that failed for good, retries included.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{failure}")]
pub struct AwsError {
    pub failure: Failure,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    NotFound,
    UnknownOperation,
    NotForLocalClusters,
    /// A function is being created or woken.
    NotReady,
    Throttled,
    /// No connection or no answer in time.
    Silent,
    Transient,
    Lasting,
}

impl AwsError {
    pub fn from_sdk<E: ProvideErrorMetadata + Error + 'static>(action: &str, error: &SdkError<E>) -> Self {
        match error {
            SdkError::ServiceError(refused) => {
                let status = refused.raw().status().as_u16();
                Self::refused(action, status, error.code().unwrap_or_default(), error.message().unwrap_or_default())
            }
            SdkError::TimeoutError(_) => Self::timeout(action),
            SdkError::DispatchFailure(_) | SdkError::ResponseError(_) => {
                let is_timeout = matches!(error, SdkError::DispatchFailure(failure) if failure.is_timeout());
                Self::unsent(action, error.source().unwrap_or(error), is_timeout)
            }
            _ => Self::new(action, Cause::Other, Kind::Lasting, &error_chain(error)),
        }
    }

    pub(crate) fn refused(action: &str, status: u16, code: &str, message: &str) -> Self {
        let (cause, kind, detail) = refusal(status, code, message);
        Self::new(action, cause, kind, &detail)
    }

    pub(crate) fn timeout(action: &str) -> Self {
        Self::new(action, Cause::Unreachable, Kind::Silent, "no answer in time")
    }

    /// The request or its answer did not get through.
    pub(crate) fn unsent(action: &str, error: &(dyn Error + 'static), is_timeout: bool) -> Self {
        let detail = error_chain(error);
        if causes::is_about_a_certificate(error) {
            return Self::new(action, Cause::Tls, Kind::Lasting, &detail);
        }
        let kind = if is_timeout { Kind::Silent } else { Kind::Transient };
        Self::new(action, Cause::Unreachable, kind, &format!("AWS could not be reached ({detail})"))
    }

    fn new(action: &str, cause: Cause, kind: Kind, detail: &str) -> Self {
        let message = text::clip(&text::one_line(&format!("{action}: {detail}")), LONGEST_MESSAGE);
        Self { failure: Failure::new(cause, message), kind }
    }

    /// AWS itself said that the resource does not exist. A bare 404, as from a proxy, proves nothing.
    pub fn is_not_found(&self) -> bool {
        self.kind == Kind::NotFound
    }

    /// A throttle, a server error or no answer.
    pub fn is_temporary(&self) -> bool {
        matches!(self.kind, Kind::Throttled | Kind::Silent | Kind::Transient)
    }

    /// The service does not have this call here, as is usual for newer calls outside the commercial partition.
    pub fn is_not_offered(&self) -> bool {
        matches!(self.kind, Kind::UnknownOperation | Kind::NotForLocalClusters)
    }

    pub fn is_not_ready(&self) -> bool {
        self.kind == Kind::NotReady
    }

    /// A local cluster on Outposts can have nothing of this kind.
    pub fn is_not_for_local_clusters(&self) -> bool {
        self.kind == Kind::NotForLocalClusters
    }
}

impl From<Failure> for AwsError {
    fn from(failure: Failure) -> Self {
        Self { failure, kind: Kind::Lasting }
    }
}

impl From<AwsError> for Failure {
    fn from(error: AwsError) -> Self {
        error.failure
    }
}

fn refusal(status: u16, code: &str, message: &str) -> (Cause, Kind, String) {
    let said = match (code, message) {
        ("", "") => format!("HTTP {status}"),
        ("", _) => format!("HTTP {status}: {message}"),
        (code, message) if message.is_empty() || message == code => code.to_owned(),
        (code, message) => format!("{code}: {message}"),
    };
    // The gateway in front of EKS refuses a route that it does not know as it would a missing permission.
    let unknown = matches!(code, "UnknownOperationException" | "UnsupportedOperationException" | "InvalidAction")
        || message.starts_with("Unable to determine service/operation name");
    let is_of_no_template = code.starts_with("InvalidLaunchTemplate") && code.contains("NotFound");
    if is_of_no_template || ["ResourceNotFoundException", "NoSuchKey"].contains(&code) {
        (Cause::Other, Kind::NotFound, said)
    } else if unknown {
        (Cause::Other, Kind::UnknownOperation, said)
    } else if status == 400 && message.contains("not supported for local EKS clusters") {
        (Cause::Other, Kind::NotForLocalClusters, said)
    } else if ["ResourceNotReadyException", "ENINotReadyException", "ResourceConflictException"].contains(&code) {
        (Cause::Other, Kind::NotReady, said)
    } else if status == 429 || THROTTLED.contains(&code) {
        (Cause::Throttled, Kind::Throttled, said)
    } else if EXPIRED.contains(&code) {
        (Cause::Unauthenticated, Kind::Lasting, format!("the AWS credentials have expired; renew them ({said})"))
    } else if status == 401 || NOT_ACCEPTED.contains(&code) {
        let why = "the AWS credentials are not valid, or the region is not enabled for the account";
        (Cause::Unauthenticated, Kind::Lasting, format!("{why} ({said})"))
    } else if status == 403 || code.starts_with("AccessDenied") || code == "UnauthorizedOperation" {
        (Cause::Denied, Kind::Lasting, said)
    } else {
        (Cause::Other, if status >= 500 { Kind::Transient } else { Kind::Lasting }, said)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_refusals_by_their_remedy() {
        let no_route = "Unable to determine service/operation name to be authorized";
        for (status, code, message, cause, kind) in [
            (404, "ResourceNotFoundException", "", Cause::Other, Kind::NotFound),
            (404, "", "", Cause::Other, Kind::Lasting),
            (429, "TooManyRequestsException", "", Cause::Throttled, Kind::Throttled),
            (400, "Throttling", "", Cause::Throttled, Kind::Throttled),
            (403, "ExpiredTokenException", "", Cause::Unauthenticated, Kind::Lasting),
            (403, "UnrecognizedClientException", "", Cause::Unauthenticated, Kind::Lasting),
            (400, "AccessDeniedException", "", Cause::Denied, Kind::Lasting),
            (403, "AccessDeniedException", no_route, Cause::Other, Kind::UnknownOperation),
            (503, "ServiceUnavailableException", "", Cause::Other, Kind::Transient),
        ] {
            let (found_cause, found_kind, _) = refusal(status, code, message);
            assert_eq!((found_cause, found_kind), (cause, kind), "{status} {code}");
        }
    }
}
