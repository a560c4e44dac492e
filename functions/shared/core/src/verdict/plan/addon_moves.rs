//! Decides whether an add-on moves before the control plane, after it, or not at all.

use std::cmp::Ordering;

use super::{Phase, Step};
use crate::fix::Fix;
use crate::fix::remedy::addon as remedy;
use crate::inventory::Inventory;
use crate::inventory::addons::{Addon, KUBE_PROXY, Mode};
use crate::model::skew::Skew;
use crate::snapshot::{Offers, Provider};
use crate::{AddonVersion, Minor, rules};

/// An add-on with the version that it has at this point of the plan.
pub(super) struct PlannedAddon<'a> {
    addon: &'a Addon<'a>,
    version: AddonVersion,
    /// Set once the plan has moved a kube-proxy for which the catalogue names no version.
    proxy_minor: Option<Minor>,
    /// Until its first move.
    has_drifted: bool,
}

impl<'a> PlannedAddon<'a> {
    pub(super) fn new(inventory: &Inventory, addon: &'a Addon<'a>) -> Option<Self> {
        // An old catalogue would send it back. kube-proxy moves by its minor, whatever the catalogue has.
        if addon.out_of_use().is_some() || (addon.outruns_catalogue(inventory.snapshot) && addon.name != KUBE_PROXY) {
            return None;
        }
        // A blocker ends the drift before any move, unless its rule is off.
        let is_mended = addon.has_drifted() && inventory.policy.is_enabled(rules::ADDON_DRIFT.id, Provider::Eks);
        let mended = if is_mended { remedy::undrifted(inventory, addon) } else { None };
        let has_drifted = addon.has_drifted() && mended.is_none();
        let version = mended.or_else(|| addon.running_version())?;
        let proxy_minor = if addon.name == KUBE_PROXY { version.release().map(|release| release.minor) } else { None };
        Some(Self { addon, version, proxy_minor, has_drifted })
    }

    /// True too when the catalogue cannot tell: the caveats say so.
    fn suits(&self, inventory: &Inventory, minor: Minor) -> bool {
        let Some(offers) = inventory.offers(self.addon.name, minor) else { return true };
        if self.addon.mode == Mode::Managed {
            offers
                .find(&self.version)
                .is_some_and(|offer| offer.fits(remedy::platform_on(inventory, minor)) != Some(false))
        } else {
            self.version.release() >= offers.versions.iter().filter_map(|offer| offer.version.release()).min()
        }
    }

    /// The move that keeps it compatible and inside the skew policy while the control plane leaves `from`.
    pub(super) fn before(&mut self, inventory: &'a Inventory<'a>, from: Minor) -> Option<Step> {
        let (name, to) = (self.addon.name, from.next());
        let skewed =
            self.proxy_minor.filter(|&minor| Skew::between(minor, to).is_some_and(|skew| !skew.is_supported()));
        let why = match skewed {
            Some(minor) => format!("its {minor} would break the skew policy on {to}"),
            None if !self.suits(inventory, to) => format!("{} is not listed for {to}", self.version),
            None => return None,
        };
        let next = inventory.offers(name, to).map(|_| remedy::listed(inventory, name, to));
        if next.as_ref().is_some_and(Vec::is_empty) && skewed.is_none() {
            let fix = Fix::new(format!("Wait for a release for {to}, or ask its publisher. To check:"))
                .inspect(remedy::catalogue(inventory, name, to));
            return Some(Step::new(Phase::Blocker, name, format!("EKS lists no version of {name} for {to}."), fix));
        }
        let now = remedy::candidates(inventory, name, from);
        let bridges: Vec<_> =
            now.iter().copied().filter(|it| next.as_ref().is_none_or(|next| next.contains(it))).collect();
        // With no version for both minors, only what is wrong already moves now; the rest follows the control plane.
        let is_wrong_now = skewed.is_some() || !self.suits(inventory, from);
        let choices = if bridges.is_empty() && is_wrong_now { now } else { bridges };
        let defaults = [to, from].map(|minor| inventory.offers(name, minor).and_then(Offers::default_version));
        let default = defaults.into_iter().flatten().find(|default| choices.contains(default));
        match remedy::choose(&choices, default, self.floor(from)) {
            Some(version) => Some(self.move_to(inventory, Phase::Before, from, version, &why)),
            None => skewed.map(|_| self.move_proxy_unlisted(inventory, Phase::Before, from, &why)),
        }
    }

    /// The move that could not come earlier, or that brings kube-proxy level.
    pub(super) fn after(&mut self, inventory: &'a Inventory<'a>, to: Minor) -> Option<Step> {
        let trails = self.proxy_minor.is_some_and(|minor| minor < to);
        let why = match (self.suits(inventory, to), trails) {
            (false, _) => "do so at once, since no version is listed for both minors",
            (true, true) => "kube-proxy always follows the control plane",
            (true, false) => return None,
        };
        let default = inventory.offers(self.addon.name, to).and_then(Offers::default_version);
        match remedy::choose(&remedy::candidates(inventory, self.addon.name, to), default, self.floor(to)) {
            Some(version) => Some(self.move_to(inventory, Phase::After, to, version, why)),
            None => trails.then(|| self.move_proxy_unlisted(inventory, Phase::After, to, why)),
        }
    }

    /// The version not to go below. A kube-proxy that leads the control plane has to.
    fn floor(&self, control_plane: Minor) -> Option<&AddonVersion> {
        self.proxy_minor.is_none_or(|minor| minor <= control_plane).then_some(&self.version)
    }

    fn move_to(
        &mut self,
        inventory: &Inventory,
        phase: Phase,
        control_plane: Minor,
        to: &AddonVersion,
        why: &str,
    ) -> Step {
        let name = self.addon.name;
        let path = remedy::path(name, &remedy::listed(inventory, name, control_plane), Some(&self.version), to);
        let has_drifted = std::mem::take(&mut self.has_drifted);
        let fix = remedy::install(inventory, self.addon, Some(&self.version), &path, has_drifted);
        let from = &self.version;
        let direction = if to.compare(from) == Some(Ordering::Less) { "back " } else { "" };
        let summary = format!("Move {name} {direction}from {from} to {to}: {why}.");
        self.version = to.clone();
        self.proxy_minor = self.proxy_minor.and(to.release().map(|release| release.minor));
        Step::new(phase, name, summary, fix).to(to)
    }

    fn move_proxy_unlisted(&mut self, inventory: &Inventory, phase: Phase, minor: Minor, why: &str) -> Step {
        self.proxy_minor = Some(minor);
        let fix = remedy::update(inventory, self.addon, minor);
        Step::new(phase, KUBE_PROXY, format!("Move kube-proxy to {minor}: {why}."), fix).to(minor)
    }
}
