# A team's side of the organization example: run it in an account and region that has clusters.
# In a cluster template, copy the module block and give it the name of the cluster that the template makes.
terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "packages" {
  description = "Where the zips are, if not in the bundle's own dist."
  type        = string
  default     = null
}

variable "check_role_arn" {
  description = "The installation's output of that name."
  type        = string
}

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_eks_clusters" "all" {}

data "aws_eks_cluster" "this" {
  for_each = data.aws_eks_clusters.all.names

  name = each.key
}

# The installation reads its own account without the member role.
locals {
  account  = data.aws_caller_identity.current.account_id
  role_arn = split(":", var.check_role_arn)[4] == local.account ? var.check_role_arn : "arn:${data.aws_partition.current.partition}:iam::${local.account}:role/eks-vigil-member"
}

module "vigil" {
  source   = "../../../modules/cluster"
  for_each = data.aws_eks_cluster.this

  cluster_name = each.key
  role_arn     = local.role_arn
  packages     = var.packages
  relay        = !(each.value.vpc_config[0].endpoint_public_access && contains(each.value.vpc_config[0].public_access_cidrs, "0.0.0.0/0"))
}

output "relays" {
  description = "Each cluster's relay, if it needs one."
  value       = { for name, cluster in module.vigil : name => cluster.relay_name }
}

output "role_arn" {
  description = "The role that was let into each cluster."
  value       = local.role_arn
}
