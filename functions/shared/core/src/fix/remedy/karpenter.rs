//! Repairs a node class.

use crate::{fix::Fix, inventory::Inventory, snapshot::NodeClass};

pub(crate) fn repair(inventory: &Inventory, class: &NodeClass) -> Fix {
    let lacks_image = class.issues.iter().any(|issue| issue.code.contains("AMI"));
    let advice = match class.dated_images().next().filter(|_| lacks_image) {
        Some(image) => format!("It is pinned to {image}. Select an image that exists for the control plane's minor."),
        None => "Correct what its conditions name: the AMI, subnets, security groups or role.".to_owned(),
    };
    Fix::advice(format!("{advice} To see them:"))
        .inspect(inventory.shell().kubectl().flag("describe ec2nodeclass", &class.name))
}
