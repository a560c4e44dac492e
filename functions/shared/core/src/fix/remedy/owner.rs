//! Tells from a resource's tags which tool owns it, and words a change for that tool.

use std::fmt::Display;

use crate::{Owner, fix::Fix, inventory::Inventory, snapshot::Tags};

pub(super) const MODULE: &str = "terraform-aws-modules/eks";

/// One setting of an EKS resource, as each declarative tool spells it.
pub(super) struct Setting {
    /// The kind in ACK, and the last part of the type in CloudFormation.
    pub(super) kind: &'static str,
    pub(super) field: &'static str,
    pub(super) cloudformation: &'static str,
    pub(super) terraform: Terraform,
    /// What else a change of it needs, with any tool.
    pub(super) also: Option<&'static str>,
}

pub(super) struct Terraform {
    pub(super) resource: &'static str,
    /// The lines to put into the resource, with `VALUE` for the value.
    pub(super) lines: &'static [&'static str],
    /// The input of `terraform-aws-modules/eks`.
    pub(super) input: &'static str,
}

pub(super) struct Owned<'a> {
    pub(super) owner: Owner,
    tags: &'a Tags,
}

/// eksctl is tried before CloudFormation, because it works through stacks and leaves both sets of tags.
pub(super) fn of<'a>(tags: &'a Tags, inventory: &Inventory) -> Option<Owned<'a>> {
    const MARKS: [(&str, Owner); 6] = [
        ("services.k8s.aws/", Owner::Ack),
        // ACK as an EKS Capability.
        ("eks:kubernetes-", Owner::Ack),
        ("crossplane-kind", Owner::Crossplane),
        ("alpha.eksctl.io/", Owner::Eksctl),
        ("eksctl.cluster.k8s.io/", Owner::Eksctl),
        ("aws:cloudformation:stack-name", Owner::CloudFormation),
    ];
    let marked = MARKS.into_iter().find(|(mark, _)| tags.keys().any(|key| key.starts_with(mark)));
    // The module tags only the cluster, though it makes the groups and add-ons too.
    let is_terraform = inventory.cluster.tags.contains_key("terraform-aws-modules") || tags.iter().any(says_terraform);
    let owner = marked.map(|(_, owner)| owner).or(inventory.policy.owner).or(is_terraform.then_some(Owner::Terraform));
    owner.map(|owner| Owned { owner, tags })
}

/// Terraform adds no tag, but people do.
fn says_terraform((key, value): (&String, &String)) -> bool {
    let (key, value) = (key.to_lowercase().replace(['-', '_'], ""), value.to_lowercase());
    matches!((key.as_str(), value.as_str()), ("managedby", "terraform" | "opentofu") | ("terraform", "true"))
}

impl Owned<'_> {
    fn tag(&self, before: &str, key: &str) -> String {
        self.tags.get(key).map(|value| format!("{before}{value}")).unwrap_or_default()
    }

    /// Why the change does not go through `aws`.
    pub(super) fn caution(&self) -> String {
        self.caution_about("it")
    }

    pub(super) fn caution_about(&self, resource: &str) -> String {
        let (tool, risk) = match self.owner {
            Owner::Ack => ("ACK", "its reconcile loop would undo an aws command"),
            Owner::Crossplane => ("Crossplane", "its reconcile loop would undo an aws command"),
            Owner::Eksctl => ("eksctl", "an aws command would leave its stack and config file out of date"),
            Owner::CloudFormation => ("CloudFormation", "the next stack update could undo an aws command"),
            Owner::Terraform => ("Terraform", "the next apply would undo an aws command"),
        };
        format!("{tool} owns {resource}, and {risk}.")
    }

    /// For eksctl this gives the caution alone: the caller adds the command.
    pub(super) fn set(&self, setting: &Setting, value: impl Display) -> Fix {
        let Setting { kind, field, cloudformation, terraform, also } = setting;
        let value = self.quote(&value.to_string());
        let (place, lines) = match self.owner {
            Owner::Ack => {
                let keys = ["services.k8s.aws/namespace", "eks:kubernetes-namespace"];
                let namespace = keys.map(|key| self.tag(" in the namespace ", key)).concat();
                (format!("its {kind}.eks.services.k8s.aws resource{namespace}"), yaml(&format!("spec.{field}"), &value))
            }
            Owner::Crossplane => {
                let place = format!("the managed resource{}, or its composition", self.tag(" ", "crossplane-name"));
                (place, yaml(&format!("spec.forProvider.{field}"), &value))
            }
            Owner::CloudFormation => {
                let name = self.tag(" ", "aws:cloudformation:logical-id");
                let stack = self.tag(" of the stack ", "aws:cloudformation:stack-name");
                (format!("the properties of the AWS::EKS::{kind} resource{name}{stack}"), yaml(cloudformation, &value))
            }
            Owner::Terraform => {
                let lines = terraform.lines.iter().map(|line| line.replace("VALUE", &value));
                (format!("its {} resource", terraform.resource), lines.collect())
            }
            Owner::Eksctl => return Fix::new(self.caution()),
        };
        let fix = Fix::new(format!("{} Set this in {place}:", self.caution())).snippet(lines);
        let fix = also.iter().fold(fix, Fix::advise);
        match self.owner {
            Owner::Terraform => {
                fix.say(format!("With {MODULE}, the input is {}. The plan must say update in-place.", terraform.input))
            }
            Owner::CloudFormation => fix.say("The change set must not replace it."),
            Owner::Ack | Owner::Crossplane | Owner::Eksctl => fix,
        }
    }

    /// A string in the tool's language. A JSON string is one in YAML too.
    pub(super) fn quote(&self, value: &str) -> String {
        let quoted = serde_json::Value::from(value).to_string();
        // HCL would read these as templates.
        if self.owner == Owner::Terraform { quoted.replace("${", "$${").replace("%{", "%%{") } else { quoted }
    }
}

/// The value under a path of keys with dots between them.
fn yaml(path: &str, value: &str) -> Vec<String> {
    let mut lines: Vec<_> =
        path.split('.').enumerate().map(|(depth, key)| format!("{}{key}:", "  ".repeat(depth))).collect();
    if let Some(last) = lines.last_mut() {
        last.extend([" ", value]);
    }
    lines
}
