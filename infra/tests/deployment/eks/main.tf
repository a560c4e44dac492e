# Stands in for terraform-aws-modules/eks, whose cluster_name is known before the cluster exists.
terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "cluster" {
  description = "What to make."
  type        = object({ name = string, version = string, role_arn = string, subnet_ids = list(string) })
}

resource "aws_eks_cluster" "this" {
  name     = var.cluster.name
  version  = var.cluster.version
  role_arn = var.cluster.role_arn

  access_config {
    authentication_mode = "API"
  }

  vpc_config {
    subnet_ids              = var.cluster.subnet_ids
    endpoint_private_access = true
    endpoint_public_access  = false
  }
}

output "cluster_name" {
  description = "The cluster's name."
  value       = aws_eks_cluster.this.name
}
