# What the relay needs to know of its cluster.
data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

data "aws_eks_cluster" "this" {
  name = var.cluster_name

  # A name can be known before its cluster exists. This puts the read off until the apply, for a new cluster alone.
  depends_on = [aws_eks_access_entry.this]
}

# Kept for as long as the cluster is the same. With depends_on on this module, any change to the cluster makes all of
# the above unknown, and that would replace the relay.
resource "terraform_data" "cluster" {
  triggers_replace = [aws_eks_access_entry.this.created_at]

  input = {
    partition         = data.aws_partition.current.partition
    region            = data.aws_region.current.region
    account           = data.aws_caller_identity.current.account_id
    endpoint          = data.aws_eks_cluster.this.endpoint
    vpc_id            = data.aws_eks_cluster.this.vpc_config[0].vpc_id
    subnet_ids        = data.aws_eks_cluster.this.vpc_config[0].subnet_ids
    security_group_id = data.aws_eks_cluster.this.vpc_config[0].cluster_security_group_id
  }

  lifecycle {
    ignore_changes = [input]
  }
}

locals {
  cluster = terraform_data.cluster.input
  place   = "${local.cluster.region}:${local.cluster.account}"
}
