//! A new version for a node group or an add-on, against the minor that the control plane will have.

use super::{Change, Effect, Ruling, unread};
use crate::fix::remedy::addon::platform_on;
use crate::inventory::{Inventory, addons::VPC_CNI};
use crate::model::skew::Skew;
use crate::snapshot::SourceName;
use crate::{AddonVersion, Minor, Outcome};

const UNTOLD: &str = "The control plane's version is not known.";

pub(super) fn judge_group(inventory: &Inventory, name: &str, change: &Change, control_plane: Option<Minor>) -> Ruling {
    let Some(to) = change.minor() else { return (Outcome::Fail, "Its new version is no Kubernetes minor.".into()) };
    let Some(control_plane) = control_plane else { return (Outcome::Unknown, UNTOLD.into()) };
    let from = inventory.snapshot.nodegroups.data.get(name).and_then(|group| group.data.as_ref()?.version);
    let is_rollback = Some(control_plane) < inventory.cluster.version;
    if to > control_plane {
        (Outcome::Fail, format!("On {to} it would be ahead of its control plane's {control_plane}."))
    } else if !Skew::between(to, control_plane).is_some_and(Skew::is_supported) {
        (Outcome::Fail, format!("{to} is further behind {control_plane} than the skew policy allows."))
    } else if change.effect == Effect::Updates && from > Some(to) && !is_rollback {
        (Outcome::Unknown, format!("It goes back to {to}, which EKS allows only on the way to a rollback."))
    } else {
        (Outcome::Pass, format!("{to} suits a control plane on {control_plane}."))
    }
}

pub(super) fn judge_addon(inventory: &Inventory, name: &str, to: &str, control_plane: Option<Minor>) -> Ruling {
    let Some(minor) = control_plane else { return (Outcome::Unknown, UNTOLD.into()) };
    let to = AddonVersion::from(to);
    let line = |version: &AddonVersion| version.release().map(|release| release.minor);
    let from = inventory.addon(name).and_then(|addon| line(&addon.running_version()?));
    if let Some((from, to)) = from.zip(line(&to)).filter(|(from, to)| name == VPC_CNI && from.next() < *to) {
        let message = format!(
            "The VPC CNI moves one minor at a time, and this is from {from} to {to}. Go to {} first.",
            from.next()
        );
        return (Outcome::Fail, message);
    }
    let Some(offers) = inventory.offers(name, minor) else { return unread(SourceName::AddonCatalogue) };
    match offers.find(&to).map(|offer| offer.fits(platform_on(inventory, minor))) {
        None => (Outcome::Fail, format!("EKS does not list {to} for {minor}.")),
        Some(Some(false)) => (Outcome::Fail, format!("{to} needs a newer platform version.")),
        Some(_) if name == VPC_CNI && from.is_none() && inventory.lacking.contains(&SourceName::Addons) => {
            unread(SourceName::Addons)
        }
        Some(_) => (Outcome::Pass, format!("EKS lists {to} for {minor}.")),
    }
}
