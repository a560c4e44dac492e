# Watches the account and region that your AWS credentials point at.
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

variable "emails" {
  description = "Who gets the alerts, and eks-vigil's own alarms."
  type        = set(string)
  default     = []
}

variable "clusters" {
  description = "The clusters to give an access entry. Each also needs `kubectl apply -f infra/kubernetes/rbac.yaml`."
  type        = set(string)
  default     = []
}

variable "shadow" {
  description = "Record findings and publish metrics, but send nothing: for a quiet first week."
  type        = bool
  default     = false
}

module "vigil" {
  source = "../.."

  packages     = var.packages
  config       = join("", [file("${path.module}/vigil.toml"), var.shadow ? "\n[[override]]\nshadow = true\n" : ""])
  alert_emails = var.emails
  alarm_emails = var.emails
}

# No access policy is attached: the only one that reads nodes also reads Secrets.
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

output "bucket_name" {
  description = "For VIGIL_BUCKET. The newest page is reports/latest.html."
  value       = module.vigil.bucket_name
}

output "check_role_arn" {
  description = "For aws-auth, on a cluster that has no access entries."
  value       = module.vigil.check_role_arn
}
