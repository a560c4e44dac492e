locals {
  count = var.relay ? 1 : 0

  # eks-vigil finds the relay's role, and so its access entry, by this name.
  name = "eks-vigil-relay-${substr(sha256(var.cluster_name), 0, 16)}"

  zip     = "${trimsuffix(local.packages, "/")}/eks-vigil-relay.zip"
  in_s3   = startswith(local.packages, "s3://")
  hash    = local.in_s3 ? null : try(filebase64sha256(local.zip), null)
  actions = jsondecode(file("${path.module}/../../actions.json")).platform.check
}

# Not the cluster's own group, whose members may reach each other on every port.
resource "aws_security_group" "relay" {
  count = local.count

  name        = local.name
  description = "The eks-vigil relay of ${var.cluster_name}"
  vpc_id      = local.cluster.vpc_id
  tags        = var.tags

  # Replacing it takes up to 20 minutes, so a VPC that is merely unknown in the plan must not.
  lifecycle {
    ignore_changes = [vpc_id]

    postcondition {
      condition     = self.vpc_id == local.cluster.vpc_id
      error_message = "The cluster is now in another VPC. Apply once with relay = false, and then without."
    }
  }

  # Lambda needs the role to delete its network interfaces, and this group goes only once they are gone.
  depends_on = [aws_iam_role_policy.relay]
}

resource "aws_vpc_security_group_egress_rule" "relay" {
  count = local.count

  description                  = "To the API server"
  security_group_id            = aws_security_group.relay[0].id
  referenced_security_group_id = local.cluster.security_group_id
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  tags                         = var.tags
}

# Only Amazon's own resolver is exempt from security groups.
resource "aws_vpc_security_group_egress_rule" "dns" {
  for_each = { for pair in setproduct(["tcp", "udp"], var.dns_cidrs) : join(" ", pair) => pair if var.relay }

  description       = "To the DNS servers of the VPC"
  security_group_id = aws_security_group.relay[0].id
  cidr_ipv4         = each.value[1]
  ip_protocol       = each.value[0]
  from_port         = 53
  to_port           = 53
  tags              = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "endpoint" {
  count = local.count

  description                  = "From the eks-vigil relay"
  security_group_id            = local.cluster.security_group_id
  referenced_security_group_id = aws_security_group.relay[0].id
  ip_protocol                  = "tcp"
  from_port                    = 443
  to_port                      = 443
  tags                         = var.tags
}

resource "aws_iam_role" "relay" {
  count = local.count

  name                 = "${local.name}-${local.cluster.region}"
  description          = "Lets Lambda run the eks-vigil relay of ${var.cluster_name}"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "lambda.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })
}

# All of it is for Lambda itself. The code calls no AWS API.
resource "aws_iam_role_policy" "relay" {
  count = local.count

  name = "eks-vigil"
  role = aws_iam_role.relay[0].id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Sid      = "WriteLogs"
        Effect   = "Allow"
        Action   = local.actions.WriteLogs
        Resource = "arn:${local.cluster.partition}:logs:${local.place}:log-group:/aws/lambda/${local.name}:*"
      },
      { Sid = "JoinVpc", Effect = "Allow", Action = local.actions.JoinVpc, Resource = "*" },
      {
        Sid      = "KeepCodeOffTheNetwork"
        Effect   = "Deny"
        Action   = local.actions.JoinVpc
        Resource = "*"
        Condition = {
          ArnEquals = {
            "lambda:SourceFunctionArn" = "arn:${local.cluster.partition}:lambda:${local.place}:function:${local.name}"
          }
        }
      },
    ]
  })
}

resource "aws_cloudwatch_log_group" "relay" {
  count = local.count

  name              = "/aws/lambda/${local.name}"
  retention_in_days = 30
  tags              = var.tags
}

resource "aws_lambda_function" "relay" {
  count = local.count

  function_name = local.name
  description   = "Forwards eks-vigil's reads to ${var.cluster_name}"
  role          = aws_iam_role.relay[0].arn
  runtime       = "provided.al2023"
  handler       = "bootstrap"
  architectures = [local.architecture]
  memory_size   = 256
  timeout       = 20
  publish       = true
  tags          = var.tags

  filename         = local.in_s3 ? null : local.zip
  source_code_hash = local.hash
  s3_bucket        = local.in_s3 ? regex("^s3://([^/]+)/", local.zip)[0] : null
  s3_key           = local.in_s3 ? regex("^s3://[^/]+/(.+)$", local.zip)[0] : null

  environment {
    variables = { VIGIL_ENDPOINT = local.cluster.endpoint }
  }

  vpc_config {
    subnet_ids         = coalesce(var.subnet_ids, local.cluster.subnet_ids)
    security_group_ids = [aws_security_group.relay[0].id]
  }

  lifecycle {
    precondition {
      condition     = data.aws_eks_cluster.this.vpc_config[0].endpoint_private_access
      error_message = "A relay needs the cluster's private endpoint. Turn that on, or set relay = false if the public one is open to every address."
    }

    precondition {
      condition     = local.in_s3 ? true : fileexists(local.zip)
      error_message = "${local.zip} does not exist. Use a release's bundle, or run scripts/package."
    }
  }

  depends_on = [aws_cloudwatch_log_group.relay]
}
