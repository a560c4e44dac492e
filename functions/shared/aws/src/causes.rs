//! Looks inside the errors of hyper and rustls by their types, since their words change between releases.

use std::{error::Error, io, iter::successors};

use tokio_rustls::rustls::{self, CertificateError};

/// The first error of this type among an error and its causes.
pub fn find<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    all(error).find_map(|cause| cause.downcast_ref())
}

pub fn all<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // Its `source` would skip the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

pub fn is_timeout(error: &(dyn Error + 'static)) -> bool {
    all(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::TimedOut)
}

/// The server's certificate was not accepted.
pub fn is_about_a_certificate(error: &(dyn Error + 'static)) -> bool {
    matches!(find(error), Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented))
}

/// Older versions of `openssl x509 -req` make these, and kubectl takes them.
pub fn is_version_1_certificate(error: &(dyn Error + 'static)) -> bool {
    let Some(rustls::Error::InvalidCertificate(CertificateError::Other(other))) = find(error) else { return false };
    other.0.downcast_ref() == Some(&webpki::Error::UnsupportedCertVersion)
}
