# What scripts/test-deployment applies to the emulator: the module, three more routes, a queue on each topic, and two
# private clusters with a module each.
terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "environment" {
  description = "Where the functions find the EKS stand-in, and the unpacked layer."
  type        = map(string)
}

variable "bad_config" {
  description = "A config to use in place of the good one."
  type        = string
  default     = null
}

variable "parts" {
  description = "A node group and an add-on with these versions, which are only ever planned."
  type        = set(object({ group = string, coredns = string }))
  default     = []
}

variable "kubernetes_version" {
  description = "That of the private clusters."
  type        = string
  default     = "1.34"
}

provider "aws" {
  s3_use_path_style = true

  # Knowing the account, the provider would ask for a bucket's tags at the host ACCOUNT.127.0.0.1.
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}

module "vigil" {
  source = "../.."

  deployment  = "emulated"
  environment = var.environment

  config = var.bad_config != null ? var.bad_config : <<-TOML
    [rollout]
    target = "1.35"

    [[rollout.stage]]
    name = "all"

    [[route]]
    name = "pager"
    topic = "${aws_sns_topic.pager.arn}"
    format = "json"
    min_severity = "critical"

    [[route]]
    name = "weekly"
    topic = "${aws_sns_topic.weekly.arn}"
    kinds = ["digest"]

    [[route]]
    name = "hook"
    webhook = "${aws_secretsmanager_secret.hook.arn}"
    kinds = ["test"]

    [[override]]
    kubernetes = false
  TOML
}

resource "aws_sns_topic" "pager" {
  name = "pager"
}

resource "aws_sns_topic" "weekly" {
  name = "weekly"
}

resource "aws_secretsmanager_secret" "hook" {
  name = "hook"
}

resource "aws_secretsmanager_secret_version" "hook" {
  secret_id     = aws_secretsmanager_secret.hook.id
  secret_string = "http://127.0.0.1:1/never-called"
}

output "bucket" {
  description = "Where the report should be."
  value       = module.vigil.bucket_name
}

output "config" {
  description = "The bucket and key of the operators' copy."
  value       = trimprefix(module.vigil.config_uri, "s3://")
}

locals {
  topics = { default = module.vigil.alert_topic_arn, alarms = module.vigil.alarm_topic_arn, pager = aws_sns_topic.pager.arn, weekly = aws_sns_topic.weekly.arn }
}

resource "aws_sqs_queue" "inbox" {
  for_each = toset(["default", "alarms", "pager", "weekly"])

  name = "inbox-${each.key}"
}

resource "aws_sqs_queue_policy" "inbox" {
  for_each = aws_sqs_queue.inbox

  queue_url = each.value.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "sns.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = each.value.arn
      Condition = { ArnEquals = { "aws:SourceArn" = local.topics[each.key] } }
    }]
  })
}

resource "aws_sns_topic_subscription" "inbox" {
  for_each = aws_sqs_queue.inbox

  topic_arn = local.topics[each.key]
  protocol  = "sqs"
  endpoint  = each.value.arn
}

# A cluster template: the cluster is made in the same apply as the module that is added to it.
resource "aws_vpc" "cluster" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "cluster" {
  count = 2

  vpc_id            = aws_vpc.cluster.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = "us-east-1${["a", "b"][count.index]}"
}

module "eks" {
  source   = "./eks"
  for_each = toset(["private", "dependent"])

  cluster = { name = each.key, version = var.kubernetes_version, role_arn = module.vigil.dispatch_role_arn, subnet_ids = aws_subnet.cluster[*].id }
}

resource "aws_eks_node_group" "planned" {
  count = length(var.parts)

  cluster_name    = module.eks["private"].cluster_name
  node_group_name = "new"
  node_role_arn   = module.vigil.dispatch_role_arn
  subnet_ids      = aws_subnet.cluster[*].id
  version         = one(var.parts).group

  scaling_config {
    desired_size = 1
    max_size     = 1
    min_size     = 1
  }
}

resource "aws_eks_addon" "planned" {
  count = length(var.parts)

  cluster_name  = module.eks["private"].cluster_name
  addon_name    = "coredns"
  addon_version = one(var.parts).coredns
}

module "cluster" {
  source = "../../modules/cluster"

  cluster_name = module.eks["private"].cluster_name
  role_arn     = module.vigil.check_role_arn
}

module "dependent_cluster" {
  source = "../../modules/cluster"

  cluster_name = module.eks["dependent"].cluster_name
  role_arn     = module.vigil.check_role_arn

  depends_on = [module.eks]
}
