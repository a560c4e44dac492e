mock_provider "aws" {
  source = "./tests/mocks"

  mock_data "aws_eks_cluster" {
    defaults = {
      endpoint = "https://prod.example"
      vpc_config = [{
        cluster_security_group_id = "sg-cluster"
        endpoint_private_access   = true
        endpoint_public_access    = false
        public_access_cidrs       = []
        security_group_ids        = []
        subnet_ids                = ["subnet-1"]
        vpc_id                    = "vpc-1"
      }]
    }
  }

  mock_data "aws_eks_clusters" {
    defaults = { names = ["prod"] }
  }
}

variables {
  cluster_name = "prod"
  role_arn     = "arn:aws:iam::111122223333:role/eks-vigil-member"
  packages     = "s3://releases/v1"
}

run "a_private_cluster_gets_a_relay_that_reaches_only_its_endpoint" {
  module {
    source = "./modules/cluster"
  }

  assert {
    condition     = output.relay_name == "eks-vigil-relay-6754af9632a2745e"
    error_message = "eks-vigil would look for the relay under another name."
  }

  assert {
    condition     = aws_lambda_function.relay[0].environment[0].variables == tomap({ VIGIL_ENDPOINT = "https://prod.example" })
    error_message = "The relay does not know its endpoint."
  }

  assert {
    condition = (
      aws_lambda_function.relay[0].vpc_config[0].security_group_ids == toset([aws_security_group.relay[0].id]) &&
      aws_vpc_security_group_ingress_rule.endpoint[0].security_group_id == "sg-cluster" &&
      aws_vpc_security_group_egress_rule.relay[0].referenced_security_group_id == "sg-cluster"
    )
    error_message = "The relay is not in a group of its own that reaches the cluster's."
  }
}

run "the_cluster_names_the_published_version_and_gives_it_no_rights" {
  module {
    source = "./modules/cluster"
  }

  assert {
    condition     = aws_lambda_function.relay[0].publish && aws_eks_access_entry.relay[0].user_name == "eks-vigil-relay:3" && length(coalesce(aws_eks_access_entry.relay[0].kubernetes_groups, [])) == 0
    error_message = "The entry does not name the version, or has a group."
  }

  assert {
    condition     = aws_iam_role.relay[0].name == "eks-vigil-relay-6754af9632a2745e-eu-west-1"
    error_message = "eks-vigil would look for the entry under another role."
  }

  assert {
    condition     = [for rule in aws_vpc_security_group_egress_rule.dns : [rule.ip_protocol, rule.to_port]] == [["tcp", 53], ["udp", 53]]
    error_message = "The relay cannot reach a VPC's own DNS servers."
  }
}

run "a_version_that_someone_else_published_is_not_named" {
  command = plan

  module {
    source = "./modules/cluster"
  }

  override_data {
    target = data.aws_lambda_function.published
    values = { code_sha256 = "theirs", layers = [], environment = [{ variables = { VIGIL_ENDPOINT = "https://prod.example" } }] }
  }

  expect_failures = [data.aws_lambda_function.published]
}

run "an_open_cluster_gets_only_the_entry" {
  module {
    source = "./modules/cluster"
  }

  variables {
    relay = false
  }

  assert {
    condition     = output.relay_name == null && length(aws_security_group.relay) == 0 && aws_eks_access_entry.this.kubernetes_groups == toset(["eks-vigil"])
    error_message = "It made more, or less, than the access entry."
  }
}

run "a_member_account_covers_each_of_its_clusters" {
  module {
    source = "./examples/organization/member"
  }

  variables {
    check_role_arn = "arn:aws:iam::999900001111:role/check"
  }

  assert {
    condition     = output.relays.prod == "eks-vigil-relay-6754af9632a2745e" && output.role_arn == var.role_arn
    error_message = "A private cluster got no relay, or not the member role."
  }
}

run "the_installations_own_account_lets_its_check_role_in" {
  module {
    source = "./examples/organization/member"
  }

  variables {
    check_role_arn = "arn:aws:iam::111122223333:role/check"
  }

  assert {
    condition     = output.role_arn == var.check_role_arn
    error_message = "The member role is never assumed here."
  }
}
