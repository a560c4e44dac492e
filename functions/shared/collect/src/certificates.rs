//! The dates in a CA bundle.

use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_core::snapshot::Validity;
use jiff::Timestamp;
use x509_cert::{Certificate, der::Decode, time::Time};

/// For PEM in base64, as EKS and Kubernetes both give it. The oldest comes first. Empty unless each can be read,
/// since the one that cannot may be the one in use.
pub(crate) fn validities(bundle: &str) -> Vec<Validity> {
    let time = |time: Time| Timestamp::from_second(time.to_unix_duration().as_secs().try_into().ok()?).ok();
    let validity = |block: &pem::Pem| {
        let certificate = Certificate::from_der(block.contents()).ok()?;
        let dates = certificate.tbs_certificate().validity();
        Some(Validity { from: time(dates.not_before)?, until: time(dates.not_after)? })
    };
    let blocks = BASE64_STANDARD.decode(bundle).ok().and_then(|text| pem::parse_many(text).ok()).unwrap_or_default();
    let mut all = blocks.iter().map(validity).collect::<Option<Vec<_>>>().unwrap_or_default();
    all.sort_by_key(|it| it.from);
    all
}
