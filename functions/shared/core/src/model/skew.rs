//! The Kubernetes version skew policy, for kubelets and kube-proxy alike.

use crate::{Minor, Severity, text};

/// The first kubelet and kube-proxy that may trail by three minors rather than two.
const WIDER_SKEW_SINCE: Minor = Minor::new(1, 25);

/// Ordered from harmless to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Skew {
    Level,
    Behind(u32),
    TooFarBehind(u32),
    Ahead(u32),
}

pub(crate) fn allowed_lag(component: Minor) -> u32 {
    if component < WIDER_SKEW_SINCE { 2 } else { 3 }
}

impl Skew {
    /// `None` across major versions, for which there is no policy.
    pub(crate) fn between(component: Minor, control_plane: Minor) -> Option<Self> {
        let behind = component.behind(control_plane)?;
        Some(match behind.unsigned_abs() {
            0 => Self::Level,
            gap if behind < 0 => Self::Ahead(gap),
            gap if gap > allowed_lag(component) => Self::TooFarBehind(gap),
            gap => Self::Behind(gap),
        })
    }

    pub(crate) fn gap(self) -> u32 {
        match self {
            Self::Level => 0,
            Self::Behind(gap) | Self::TooFarBehind(gap) | Self::Ahead(gap) => gap,
        }
    }

    pub(crate) fn severity(self) -> Option<Severity> {
        match self {
            Self::Level => None,
            Self::Behind(_) => Some(Severity::Warning),
            Self::TooFarBehind(_) | Self::Ahead(_) => Some(Severity::Critical),
        }
    }

    pub(crate) fn is_supported(self) -> bool {
        matches!(self, Self::Level | Self::Behind(_))
    }

    /// Finishes a sentence such as "2 nodes run kubelet 1.31, ".
    pub(crate) fn explain(self, component: Minor, control_plane: Minor) -> String {
        let (minors, allowed) = (text::count(self.gap(), "minor"), allowed_lag(component));
        let behind = format!("{minors} behind the control plane's {control_plane}");
        match self {
            Self::Level => "the same minor as the control plane.".to_owned(),
            Self::Behind(gap) if gap == allowed => {
                format!("{behind}. That is the limit: the next control plane upgrade would break the skew policy.")
            }
            Self::Behind(_) => format!("{behind}. The skew policy allows {allowed}, but the upgrade is unfinished."),
            Self::TooFarBehind(_) => {
                format!("{behind}. The skew policy allows {allowed}, so this pairing is unsupported and may break.")
            }
            Self::Ahead(_) => format!(
                "{minors} ahead of the control plane's {control_plane}. The skew policy never allows that: it may use \
                 APIs that the control plane lacks."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sample::testing::{minor, seeded};

    #[test]
    fn the_first_legal_gap_of_three_is_from_1_25() {
        assert_eq!(Skew::between(minor(24), minor(27)), Some(Skew::TooFarBehind(3)));
        assert_eq!(Skew::between(minor(25), minor(28)), Some(Skew::Behind(3)));
        assert_eq!(Skew::between(minor(35), Minor::new(2, 0)), None);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        /// Upstream also words the policy from the API server's side, which gives an independent answer.
        #[test]
        fn agrees_with_the_policy_as_the_server_sees_it(server in 20..40u16, offset in 0..8u16) {
            let component = server + 2 - offset;
            let oldest = if server < 28 { server - 2 } else { server - 3 };
            let skew = Skew::between(minor(component), minor(server)).unwrap();
            prop_assert_eq!(skew.is_supported(), (oldest..=server).contains(&component));
            prop_assert_eq!(skew.severity() == Some(Severity::Critical), !skew.is_supported());
            prop_assert_eq!(skew.gap(), u32::from(server.abs_diff(component)));
        }
    }
}
