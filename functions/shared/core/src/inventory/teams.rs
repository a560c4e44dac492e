//! Whose a subject is: the team of its namespace, and the tool that deploys it.

use std::collections::BTreeSet;

use super::Inventory;
use crate::snapshot::Workload;
use crate::{Snapshot, text};

/// Those in which a subject can be.
pub fn namespaces_in_question(snapshot: &Snapshot) -> BTreeSet<&str> {
    let workloads = snapshot.all_workloads().into_iter().map(|it| &it.namespace);
    let budgets = snapshot.budgets.data.iter().map(|it| &it.namespace);
    let pods = snapshot.pods.data.items.iter().map(|it| &it.namespace);
    let webhooks = snapshot.webhooks.data.iter().map(|it| &it.service.namespace);
    let of_ack = snapshot.ack_resources.data.iter().map(|it| &it.namespace);
    workloads.chain(budgets).chain(pods).chain(webhooks).chain(of_ack).map(String::as_str).collect()
}

impl<'a> Inventory<'a> {
    pub(crate) fn team_of(&self, subject: &str) -> Option<String> {
        let namespaces = &self.snapshot.namespaces.data;
        let own = self.namespace_of(subject).and_then(|name| namespaces.get(name)?.get(&self.policy.team_label));
        own.filter(|team| !team.is_empty()).or_else(|| self.cluster.tags.get(&self.policy.team_tag)).cloned()
    }

    fn namespace_of<'s>(&'s self, subject: &'s str) -> Option<&'s str> {
        match subject.split('/').collect::<Vec<_>>()[..] {
            [_, namespace, _] | ["namespace", namespace] => Some(namespace),
            ["webhook", name] => {
                let webhook = self.snapshot.webhooks.data.iter().find(|it| it.configuration == name)?;
                Some(&webhook.service.namespace)
            }
            _ => Some(&self.sole_install(subject)?.namespace),
        }
    }

    /// A controller that is in several namespaces is the cluster's.
    fn sole_install(&self, name: &str) -> Option<&'a Workload> {
        let controller = self.controllers.iter().find(|it| it.name() == name && it.addon.is_none())?;
        let first = controller.installs.first()?.workload;
        controller.installs.iter().all(|it| it.workload.namespace == first.namespace).then_some(first)
    }

    /// What would undo a change that is made to the subject with kubectl.
    pub(crate) fn deployer_of(&self, subject: &str) -> Option<String> {
        let snapshot = self.snapshot;
        let deployer = match subject.split('/').collect::<Vec<_>>()[..] {
            ["pdb", namespace, name] => {
                snapshot.budgets.data.iter().find(|it| it.name == name && it.namespace == namespace)?.deployer.clone()
            }
            ["nodepool" | "karpenter" | "auto", name] => self.node_pool(name)?.deployer.clone(),
            ["nodeclass", name] => snapshot.node_classes.data.iter().find(|it| it.name == name)?.deployer.clone(),
            [_, _, name] => self.workloads.iter().find(|it| it.name == name && it.subject() == subject)?.deployer(),
            _ => {
                let addon =
                    self.addon(subject).filter(|addon| addon.managed.is_none()).and_then(|addon| addon.workload);
                addon.or_else(|| self.sole_install(subject))?.deployer()
            }
        };
        deployer.map(|name| text::one_line(&name))
    }
}
