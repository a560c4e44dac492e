# Watches a whole organization, from its management account or a delegated administrator for StackSets.
# member/ is what each account with clusters adds.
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

variable "regions" {
  description = "The regions to watch. The provider's own region is added, since the member role is made there."
  type        = list(string)
}

variable "emails" {
  description = "Who gets the alerts, and eks-vigil's own alarms."
  type        = set(string)
  default     = []
}

variable "shadow" {
  description = "Records findings and sends nothing. Start with true: the first sweep finds all that a fleet has piled up."
  type        = bool
}

variable "production_tags" {
  description = "The tags, with globs, of the clusters that page and have metrics of their own. {} takes every cluster."
  type        = map(string)
  default     = { env = "prod*" }
}

variable "pager_url" {
  description = "A pager's HTTPS endpoint for SNS. Without it, pages go to the emails too."
  type        = string
  default     = null
}

variable "operator_role_arn" {
  description = "A role in this account that may also assume the member role, as scan and doctor must. It may hold wildcards."
  type        = string
  default     = ""
}

variable "external_id" {
  description = "An external id for the member role to insist on."
  type        = string
  default     = ""
}

variable "reserve_concurrency" {
  description = "Reserves the functions' concurrency. A new account's Lambda quota is too low for that."
  type        = bool
  default     = false
}

data "aws_caller_identity" "current" {}
data "aws_region" "current" {}
data "aws_organizations_organization" "this" {}

locals {
  regions    = distinct(concat([data.aws_region.current.region], var.regions))
  management = data.aws_organizations_organization.this.master_account_id
  delegated  = data.aws_caller_identity.current.account_id != local.management
  role_name  = "eks-vigil-member"
}

module "vigil" {
  source = "../.."

  packages            = var.packages
  alert_emails        = var.emails
  alarm_emails        = var.emails
  alarm_on_topics     = ["eks-vigil-pager"]
  event_senders       = { organization_id = data.aws_organizations_organization.this.id }
  reserve_concurrency = var.reserve_concurrency

  # Two invocations of ten checks each.
  check_concurrency = 20

  # The config is unknown until its topic exists. With these, the first plan already shows the member role's name.
  member_role_name = local.role_name
  list_accounts    = true
  list_regions     = false
  route_topic_arns = [aws_sns_topic.pager.arn]

  config = templatefile("${path.module}/vigil.toml.tftpl", {
    regions     = local.regions
    role_name   = local.role_name
    external_id = var.external_id
    pager_topic = aws_sns_topic.pager.arn
    shadow      = var.shadow
    production  = join(", ", [for key, glob in var.production_tags : "${jsonencode(key)} = ${jsonencode(glob)}"])

    # StackSets never deploy to the management account, so it has no member role to assume.
    exclude_accounts = local.delegated ? [local.management] : []
  })
}

# A second route.
resource "aws_sns_topic" "pager" {
  name              = "eks-vigil-pager"
  kms_master_key_id = module.vigil.key_arn
}

resource "aws_sns_topic_subscription" "pager" {
  for_each = var.pager_url == null ? var.emails : toset([var.pager_url])

  topic_arn = aws_sns_topic.pager.arn
  protocol  = var.pager_url == null ? "email" : "https"
  endpoint  = each.value
}

resource "aws_cloudformation_stack_set" "members" {
  name             = "eks-vigil-members"
  template_body    = module.vigil.member_template
  capabilities     = ["CAPABILITY_NAMED_IAM"]
  permission_model = "SERVICE_MANAGED"
  call_as          = local.delegated ? "DELEGATED_ADMIN" : "SELF"

  # Parameters left to their defaults would show as a change in every plan.
  parameters = merge(module.vigil.member_parameters, { ExternalId = var.external_id, OperatorRoleArn = var.operator_role_arn })

  auto_deployment {
    enabled                          = true
    retain_stacks_on_account_removal = false
  }

  # These govern a change of the template or its parameters. Those of the instances govern only adding and removing.
  operation_preferences {
    failure_tolerance_percentage = 100
    max_concurrent_percentage    = 100
    region_concurrency_type      = "PARALLEL"
  }

  # AWS fills it in for a service-managed StackSet.
  lifecycle {
    ignore_changes = [administration_role_arn]
  }
}

resource "aws_cloudformation_stack_instances" "members" {
  stack_set_name = aws_cloudformation_stack_set.members.name
  call_as        = aws_cloudformation_stack_set.members.call_as
  regions        = local.regions

  deployment_targets {
    organizational_unit_ids = [data.aws_organizations_organization.this.roots[0].id]
  }

  # A suspended account, or a region that a policy blocks, must not stop the others.
  operation_preferences {
    failure_tolerance_percentage = 100
    max_concurrent_percentage    = 100
    region_concurrency_type      = "PARALLEL"
  }
}

output "alert_topic_arn" {
  description = "Takes warnings and critical findings."
  value       = module.vigil.alert_topic_arn
}

output "pager_topic_arn" {
  description = "Takes production's critical findings only."
  value       = aws_sns_topic.pager.arn
}

output "check_role_arn" {
  description = "For member/."
  value       = module.vigil.check_role_arn
}

output "table_name" {
  description = "For VIGIL_TABLE."
  value       = module.vigil.table_name
}

output "config_uri" {
  description = "The config that operators give to scan and doctor."
  value       = module.vigil.config_uri
}

output "bucket_name" {
  description = "For VIGIL_BUCKET. The newest page is reports/latest.html."
  value       = module.vigil.bucket_name
}
