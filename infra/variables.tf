variable "packages" {
  description = "Where the zips are: a folder, or s3://BUCKET/PREFIX in this region, with a new prefix for each release. By default the bundle's own dist."
  type        = string
  default     = null
}

variable "architecture" {
  description = "What the zips were built for: x86_64 or arm64. By default the bundle's."
  type        = string
  default     = null

  validation {
    condition     = contains(["x86_64", "arm64"], coalesce(var.architecture, "x86_64"))
    error_message = "architecture is x86_64 or arm64."
  }
}

variable "deployment" {
  description = "Tells two installations apart in resource names, metrics and messages."
  type        = string
  default     = "default"
  nullable    = false

  # The longest role name, with the longest region, must fit IAM's 64 characters.
  validation {
    condition     = can(regex("^[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?$", var.deployment))
    error_message = "deployment is 1 to 24 lower-case letters, digits and inner hyphens."
  }
}

variable "config" {
  description = "The text of the TOML config, as in file(\"vigil.toml\"). Without it the functions watch their own account and region."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = !can(regex("^[^\\s=#]+\\.toml$", var.config))
    error_message = "config is the text of the file, not its path: write file(\"...\")."
  }
}

variable "alert_emails" {
  description = "Addresses to subscribe to the alert topic. Each must confirm by email."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "alarm_emails" {
  description = "Addresses to subscribe to the topic of eks-vigil's own alarms. Each must confirm by email."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "new_pages_actions" {
  description = "What the alarm on NewPages notifies, for a pager that takes only CloudWatch alarms. null is the alarm topic; [] is nothing."
  type        = list(string)
  default     = null
}

variable "member_role_name" {
  description = "The role, with its path, that the functions may assume in other accounts. null takes the config's fleet.role_name."
  type        = string
  default     = null

  validation {
    condition     = var.member_role_name == null || can(regex("^[\\w+=,.@/-]+$", var.member_role_name))
    error_message = "member_role_name is a role's name, and neither an ARN nor a pattern."
  }
}

variable "list_accounts" {
  description = "Whether dispatch may list the organization's accounts. null takes the config's fleet.organization."
  type        = bool
  default     = null
}

variable "list_regions" {
  description = "Whether dispatch may list this account's regions. null takes the config's fleet.all_regions."
  type        = bool
  default     = null
}

variable "route_topic_arns" {
  description = "The topics that check may publish to, beside its own. null takes the topic of each of the config's routes."
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for arn in coalesce(var.route_topic_arns, []) : can(regex("^arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[\\w-]+$", arn))])
    error_message = "Each of route_topic_arns is the ARN of one standard SNS topic."
  }
}

variable "route_secret_arns" {
  description = "The secrets that the functions may read, each by its whole ARN. null takes those that the config's routes name."
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for arn in coalesce(var.route_secret_arns, []) : can(regex("^arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:[\\w/+=.@!-]+$", arn))])
    error_message = "Each of route_secret_arns is the ARN of one secret."
  }
}

variable "alarm_on_topics" {
  description = "The names of more topics in this account and region that should raise undelivered, beside the alert topic."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "route_key_arns" {
  description = "The KMS keys of the topics and secrets that the config's routes name, where those are neither AWS's key for secrets nor this installation's."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "event_senders" {
  description = "Who may forward EKS events to this installation's bus: an organization, some accounts, or both."
  type = object({
    organization_id = optional(string)
    account_ids     = optional(list(string), [])
  })
  default = null

  validation {
    condition     = var.event_senders == null ? true : var.event_senders.organization_id != null || length(var.event_senders.account_ids) > 0
    error_message = "event_senders needs an organization_id or at least one of account_ids."
  }

  validation {
    condition     = var.event_senders == null ? true : alltrue([for id in var.event_senders.account_ids : can(regex("^[0-9]{12}$", id))])
    error_message = "Each of event_senders.account_ids is 12 digits."
  }
}

variable "vpc" {
  description = "Puts the check function in a VPC, to reach private Kubernetes endpoints. The subnets need a route to the AWS APIs."
  type = object({
    subnet_ids         = list(string)
    security_group_ids = list(string)
  })
  default = null

  validation {
    condition     = var.vpc == null ? true : length(var.vpc.subnet_ids) > 0 && length(var.vpc.security_group_ids) > 0
    error_message = "vpc needs at least one subnet and one security group."
  }
}

variable "keep_vpc_grants" {
  description = "Grants check's network actions apart from vpc, so that they can outlast it: Lambda needs them for up to 20 minutes after the function has left. See docs/deploying.md#leaving-a-vpc."
  type        = bool
  default     = false
  nullable    = false
}

variable "sweep_minutes" {
  description = "How often every cluster is checked, whatever events arrive. The alarms' periods follow it."
  type        = number
  default     = 15
  nullable    = false

  validation {
    condition     = contains([5, 10, 15, 20, 30, 60], var.sweep_minutes)
    error_message = "sweep_minutes is 5, 10, 15, 20, 30 or 60."
  }
}

variable "sweep_on_apply" {
  description = "Starts a sweep whenever the code or the config changes, and a first report, so that a function that cannot run fails the apply."
  type        = bool
  default     = true
  nullable    = false
}

variable "report" {
  description = "Whether to keep snapshots in a bucket and report on them daily. null is true unless kms_key is given, whose policy must first name the report function's log group."
  type        = bool
  default     = null
}

variable "report_hour" {
  description = "The hour of the daily report, in UTC. Digests go out with the week's first."
  type        = number
  default     = 6
  nullable    = false

  validation {
    condition     = contains(range(24), var.report_hour)
    error_message = "report_hour is a whole number from 0 to 23."
  }
}

variable "report_retention_days" {
  description = "How long the dated reports are kept."
  type        = number
  default     = 90
  nullable    = false
}

variable "check_concurrency" {
  description = "The most clusters that are checked at once. Up to ten share an invocation. Use 100 for 10,000 clusters."
  type        = number
  default     = 10
  nullable    = false

  validation {
    condition     = var.check_concurrency >= 2 && var.check_concurrency <= 1000 && floor(var.check_concurrency) == var.check_concurrency
    error_message = "check_concurrency is a whole number from 2 to 1000."
  }
}

variable "check_memory_mb" {
  description = "The check function's memory. Lambda gives it CPU in proportion, and it reads up to 100 nodes of a cluster for each MB."
  type        = number
  default     = 128
  nullable    = false
}

variable "reserve_concurrency" {
  description = "Reserves the functions' concurrency, so that other functions cannot starve them and a flood of events cannot starve others. Lambda refuses this in an account whose quota is about 100 or less, as a new account's is."
  type        = bool
  default     = false
  nullable    = false
}

variable "log_retention_days" {
  description = "How long the functions' logs are kept."
  type        = number
  default     = 30
  nullable    = false
}

variable "environment" {
  description = "More environment variables for the functions, such as VIGIL_LOG or AWS_USE_FIPS_ENDPOINT. They win over the module's own."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "kms_key" {
  description = "A key of your own in place of the one that the module makes. Its policy needs the service statements in key.tf."
  type        = object({ arn = string })
  default     = null
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for the roles."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for every resource that takes them in this partition."
  type        = map(string)
  default     = {}
  nullable    = false
}
