# The cluster names the one version of its relay that may be sent a token. A published version cannot be changed, and
# Lambda never uses its number again.
resource "aws_eks_access_entry" "relay" {
  count = local.count

  cluster_name  = var.cluster_name
  principal_arn = aws_iam_role.relay[0].arn
  user_name     = "eks-vigil-relay:${aws_lambda_function.relay[0].version}"
  tags          = var.tags

  depends_on = [data.aws_lambda_function.published]
}

# The hash of the code as Terraform uploaded it.
resource "terraform_data" "code" {
  count = local.count

  triggers_replace = [local.hash, local.in_s3 ? local.zip : null]
  input            = aws_lambda_function.relay[0].code_sha256

  lifecycle {
    ignore_changes = [input]
  }
}

# The provider reports the newest version, whoever published it.
data "aws_lambda_function" "published" {
  count = local.count

  function_name = aws_lambda_function.relay[0].function_name
  qualifier     = aws_lambda_function.relay[0].version

  lifecycle {
    postcondition {
      condition = (
        self.code_sha256 == terraform_data.code[0].input &&
        self.environment[0].variables == tomap({ VIGIL_ENDPOINT = local.cluster.endpoint }) &&
        length(coalesce(self.layers, [])) == 0
      )
      error_message = "Someone else has published a version of ${local.name}, and the cluster will not name it. Find out who, then apply with -replace on this module's aws_lambda_function.relay[0]."
    }
  }
}
