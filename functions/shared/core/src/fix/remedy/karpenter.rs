//! Repairs a node class.

use crate::{fix::Fix, inventory::Inventory, snapshot::NodeClass};

pub(crate) fn repair(inventory: &Inventory, class: &NodeClass) -> Fix {
    let lacks_image = class.issues.iter().any(|issue| issue.code.contains("AMI"));
    let advice = match class.dated_images().next().filter(|_| lacks_image) {
        Some(image) => format!("It is pinned to {image}. Select an image that exists for the control plane's minor."),
        None => "Correct what its conditions name: the AMI, subnets, security groups or role.".to_owned(),
    };
    let kind = if class.is_auto { "nodeclass.eks.amazonaws.com" } else { "ec2nodeclass" };
    Fix::advice(format!("{advice} To see them:"))
        .inspect(inventory.shell().kubectl().words("describe").arg(kind).arg(&class.name))
}
