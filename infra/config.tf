# The config reaches the functions as a layer, which Lambda unpacks under /opt: environment variables stop at 4 KB.
locals {
  config_file = "vigil.toml"
}

# This function parses the config with the release's own code and packs it. All that the config shapes waits for it, so a
# bad one changes nothing. It needs no grant.
resource "aws_iam_role" "config" {
  name                 = "${local.name}-config-${local.region}"
  description          = "Lets Lambda run the function that checks the config"
  permissions_boundary = var.permissions_boundary
  assume_role_policy   = local.trust_lambda
  tags                 = var.tags
}

resource "aws_lambda_function" "config" {
  function_name = "${local.name}-config"
  description   = "Checks a config before it is deployed"
  role          = aws_iam_role.config.arn
  runtime       = "provided.al2023"
  handler       = "config"
  architectures = [local.architecture]
  timeout       = 30
  tags          = var.tags

  filename         = local.code.dispatch.filename
  source_code_hash = local.code.dispatch.hash
  s3_bucket        = local.code.dispatch.s3_bucket
  s3_key           = local.code.dispatch.s3_key

  lifecycle {
    precondition {
      condition     = length(local.missing_zips) == 0
      error_message = "${join(", ", local.missing_zips)} cannot be found. Use a release's bundle, or run scripts/package."
    }
  }
}

resource "aws_lambda_invocation" "config" {
  function_name = aws_lambda_function.config.function_name
  input         = jsonencode({ name = local.config_file, text = "${var.config}\n" })
  triggers      = { code = local.in_s3 ? local.zips.dispatch : aws_lambda_function.config.source_code_hash }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_s3_bucket" "config" {
  bucket_prefix = "${local.name}-"
  force_destroy = true
  tags          = var.tags
}

resource "aws_s3_bucket_public_access_block" "config" {
  bucket = aws_s3_bucket.config.id

  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

# The plain copy makes a change readable in the plan, and gives operators the file that the functions run on.
resource "aws_s3_object" "config" {
  for_each = toset([local.config_file, "layer.zip"])

  bucket                 = aws_s3_bucket_public_access_block.config.bucket
  key                    = each.key
  content                = each.key == local.config_file ? "${var.config}\n" : null
  content_base64         = each.key == local.config_file ? null : jsondecode(aws_lambda_invocation.config.result)
  server_side_encryption = "AES256"

  # An object takes ten tags at most, and a provider's default tags can be more.
  override_provider {
    default_tags {
      tags = {}
    }
  }
}

resource "aws_lambda_layer_version" "config" {
  layer_name = "${local.name}-config"
  s3_bucket  = aws_s3_object.config["layer.zip"].bucket
  s3_key     = aws_s3_object.config["layer.zip"].key

  # A new description makes a new version.
  description = "${local.config_file} with SHA-256 ${sha256("${var.config}\n")}"

  lifecycle {
    create_before_destroy = true
  }
}
