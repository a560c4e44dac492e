# One installation for one network: it runs in that VPC, and watches only the clusters named.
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

variable "network" {
  description = "A short name for the network. It keeps this installation apart from the others in the account."
  type        = string
}

variable "subnet_ids" {
  description = "Private subnets of the clusters' VPC, with a NAT gateway or VPC endpoints for the AWS APIs."
  type        = list(string)
}

variable "clusters" {
  description = "The clusters in that VPC. Each also needs `kubectl apply -f infra/kubernetes/rbac.yaml`."
  type        = set(string)

  validation {
    condition     = length(var.clusters) > 0
    error_message = "Name at least one cluster."
  }
}

variable "emails" {
  description = "Who gets the alerts, and eks-vigil's own alarms."
  type        = set(string)
  default     = []
}

data "aws_subnet" "first" {
  id = var.subnet_ids[0]
}

data "aws_eks_cluster" "watched" {
  for_each = var.clusters

  name = each.value
}

module "vigil" {
  source = "../.."

  packages     = var.packages
  deployment   = var.network
  alert_emails = var.emails
  alarm_emails = var.emails
  config       = templatefile("${path.module}/vigil.toml.tftpl", { clusters = var.clusters })

  keep_vpc_grants = true

  vpc = {
    subnet_ids = var.subnet_ids

    # Through the rule, so that the first sweep does not start before it.
    security_group_ids = [aws_vpc_security_group_egress_rule.https.security_group_id]
  }
}

resource "aws_security_group" "check" {
  name_prefix = "eks-vigil-${var.network}-"
  description = "The check function of eks-vigil"
  vpc_id      = data.aws_subnet.first.vpc_id

  # Destroying a group waits for Lambda's network interfaces in it. This reference keeps the role until then.
  tags = { Role = module.vigil.check_role_arn }
}

resource "aws_vpc_security_group_egress_rule" "https" {
  security_group_id = aws_security_group.check.id
  description       = "Kubernetes endpoints and AWS APIs"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "endpoint" {
  for_each = var.clusters

  security_group_id            = data.aws_eks_cluster.watched[each.key].vpc_config[0].cluster_security_group_id
  description                  = "eks-vigil reads the Kubernetes API"
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  referenced_security_group_id = aws_security_group.check.id
}

resource "aws_eks_access_entry" "vigil" {
  for_each = var.clusters

  cluster_name      = each.value
  principal_arn     = module.vigil.check_role_arn
  kubernetes_groups = ["eks-vigil"]
}

output "alert_topic_arn" {
  description = "For VIGIL_TOPIC_ARN."
  value       = module.vigil.alert_topic_arn
}

output "table_name" {
  description = "For VIGIL_TABLE."
  value       = module.vigil.table_name
}
