# For StackSets: deploy it to every watched account, in every watched region and in HomeRegion.
# Functions are written in full (Fn::Sub, not the short tag), so that any YAML reader can load the file.
AWSTemplateFormatVersion: "2010-09-09"
Description: Lets eks-vigil read the EKS clusters of this account, and forwards their events to it.

Parameters:
  HubAccountId:
    Type: String
    Description: The account that eks-vigil is installed in.
    AllowedPattern: "[0-9]{12}"
  HubRegion:
    Type: String
    Description: The region that eks-vigil is installed in.
    AllowedPattern: "[a-z]+(-[a-z]+)+-[0-9]+"
  HomeRegion:
    Type: String
    Description: The one region whose stack makes the role, since roles are global. It must be among the StackSet's.
    AllowedPattern: "[a-z]+(-[a-z]+)+-[0-9]+"
  Deployment:
    Type: String
    Description: The installation's deployment name.
    Default: default
    AllowedPattern: "[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?"
  RoleName:
    Type: String
    Description: The config's fleet.role_name.
    Default: eks-vigil-member
    AllowedPattern: "[A-Za-z0-9+=,.@_-]{1,64}"
  ExternalId:
    Type: String
    Description: The config's fleet.external_id, if it has one.
    Default: ""
  OperatorRoleArn:
    Type: String
    Description: A role in the hub account that may also assume this one, to run scan and doctor. It may hold wildcards.
    Default: ""
  ForwardEvents:
    Type: String
    Description: Whether the installation's event_senders admit this account. If not, EventBridge refuses the rules.
    Default: "true"
    AllowedValues: ["true", "false"]

Conditions:
  IsHome:
    Fn::Equals: [{ Ref: "AWS::Region" }, { Ref: HomeRegion }]
  HasExternalId:
    Fn::Not: [{ "Fn::Equals": [{ Ref: ExternalId }, ""] }]
  HasOperator:
    Fn::Not: [{ "Fn::Equals": [{ Ref: OperatorRoleArn }, ""] }]
  InHubAccount:
    Fn::Equals: [{ Ref: "AWS::AccountId" }, { Ref: HubAccountId }]
  # The installation hears its own region directly, and its bus admits its own account.
  Forwards:
    Fn::Or:
      - Fn::And:
          - Condition: InHubAccount
          - Fn::Not: [{ "Fn::Equals": [{ Ref: "AWS::Region" }, { Ref: HubRegion }] }]
      - Fn::And:
          - Fn::Not: [{ Condition: InHubAccount }]
          - Fn::Equals: [{ Ref: ForwardEvents }, "true"]

Resources:
  MemberRole:
    Type: AWS::IAM::Role
    Condition: IsHome
    Properties:
      RoleName: { Ref: RoleName }
      Description: What eks-vigil reads in this account
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A role named as Principal must exist first, and loses the trust if it is made again. A condition does not.
          - Effect: Allow
            Principal:
              AWS: { "Fn::Sub": "arn:${AWS::Partition}:iam::${HubAccountId}:root" }
            Action: sts:AssumeRole
            Condition:
              ArnLike:
                aws:PrincipalArn:
                  - Fn::Sub: "arn:${AWS::Partition}:iam::${HubAccountId}:role/eks-vigil-${Deployment}-check-${HubRegion}"
                  - Fn::Sub: "arn:${AWS::Partition}:iam::${HubAccountId}:role/eks-vigil-${Deployment}-dispatch-${HubRegion}"
                  - Fn::If: [HasOperator, { Ref: OperatorRoleArn }, { Ref: "AWS::NoValue" }]
              StringEquals:
                Fn::If: [HasExternalId, { "sts:ExternalId": { Ref: ExternalId } }, { Ref: "AWS::NoValue" }]
      Policies:
        - PolicyName: eks-vigil
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ListClusters
                Effect: Allow
                Action: ["eks:ListClusters"]
                Resource: "*"
              - Sid: ListRegions
                Effect: Allow
                Action: ["account:ListRegions"]
                Resource: { "Fn::Sub": "arn:${AWS::Partition}:account::${AWS::AccountId}:account" }
              - Sid: ReadCatalogues
                Effect: Allow
                Action: ["eks:DescribeAddonVersions", "eks:DescribeClusterVersions"]
                Resource: "*"
              - Sid: ReadEc2
                Effect: Allow
                Action: ["ec2:DescribeInstanceImageMetadata", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeSubnets"]
                Resource: "*"
              - Sid: CallRelays
                Effect: Allow
                Action: ["lambda:InvokeFunction"]
                Resource: { "Fn::Sub": "arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:eks-vigil-relay-????????????????:*" }
              - Sid: FindRelays
                Effect: Allow
                Action: ["eks:DescribeAccessEntry"]
                Resource: { "Fn::Sub": "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:access-entry/*" }
              - Sid: ReadClusters
                Effect: Allow
                Action:
                  - eks:DescribeAddon
                  - eks:DescribeCertificateAuthority
                  - eks:DescribeCluster
                  - eks:DescribeInsight
                  - eks:DescribeNodegroup
                  - eks:DescribeUpdate
                  - eks:ListAddons
                  - eks:ListCapabilities
                  - eks:ListCertificateAuthorities
                  - eks:ListInsights
                  - eks:ListNodegroups
                  - eks:ListPodIdentityAssociations
                  - eks:ListUpdates
                Resource:
                  - Fn::Sub: "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:addon/*"
                  - Fn::Sub: "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"
                  - Fn::Sub: "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*"

  # One in each region, so that no stack has to wait for the home region's.
  ForwardRole:
    Type: AWS::IAM::Role
    Condition: Forwards
    Properties:
      Description: Lets EventBridge forward EKS events to eks-vigil
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: { Ref: "AWS::AccountId" }
      Policies:
        - PolicyName: eks-vigil
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["events:PutEvents"]
                Resource: { "Fn::Sub": "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/eks-vigil-${Deployment}" }

  ForwardEks:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Forwards EKS events to eks-vigil
      EventPattern:
        source: [aws.eks]
        detail-type: [{ prefix: "EKS Cluster " }, { prefix: "EKS Managed Update " }, { prefix: "EKS Addon " }]
      Targets:
        - Id: eks-vigil
          Arn: { "Fn::Sub": "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/eks-vigil-${Deployment}" }
          RoleArn: { "Fn::GetAtt": [ForwardRole, Arn] }

  ForwardCloudtrail:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Forwards accepted EKS write calls to eks-vigil
      EventPattern:
        source: [aws.eks]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventSource: [eks.amazonaws.com]
          eventName:
            - ActivateCertificateAuthority
            - CancelUpdate
            - CreateAddon
            - CreateCertificateAuthority
            - CreateCluster
            - CreateFargateProfile
            - CreateNodegroup
            - DeleteAddon
            - DeleteCertificateAuthority
            - DeleteCluster
            - DeleteFargateProfile
            - DeleteNodegroup
            - TagResource
            - UntagResource
            - UpdateAddon
            - UpdateClusterConfig
            - UpdateClusterVersion
            - UpdateNodegroupConfig
            - UpdateNodegroupVersion
          errorCode: [{ exists: false }]
      Targets:
        - Id: eks-vigil
          Arn: { "Fn::Sub": "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/eks-vigil-${Deployment}" }
          RoleArn: { "Fn::GetAtt": [ForwardRole, Arn] }

  ForwardHealth:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Forwards AWS Health notices about EKS to eks-vigil
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail:
          service: [EKS]
      Targets:
        - Id: eks-vigil
          Arn: { "Fn::Sub": "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/eks-vigil-${Deployment}" }
          RoleArn: { "Fn::GetAtt": [ForwardRole, Arn] }

Outputs:
  MemberRoleArn:
    Condition: IsHome
    Description: The principal of the access entry on each cluster in this account.
    Value: { "Fn::GetAtt": [MemberRole, Arn] }
