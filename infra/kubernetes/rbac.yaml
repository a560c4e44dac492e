# All that eks-vigil reads in a cluster. An access entry, or aws-auth, puts its IAM role in the group eks-vigil.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: eks-vigil
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  # Pods are listed only where they may hold up a drain, and for what fails. RBAC cannot say that, so this also allows
  # reading their specs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list]
  # Why something fails, in the cluster's own words.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  # Whether a controller has an IAM role of its own. A service account holds no token.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list]
  # Whether a webhook has anything behind it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # The next three only let a recipe carry custom settings over, and a plan add notes. No result needs them.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coredns, amazon-vpc-cni, kube-proxy-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [aws-node, ebs-csi-controller-sa, efs-csi-controller-sa]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - certificates.cert-manager.io
      - ec2nodeclasses.karpenter.k8s.aws
      - externalsecrets.external-secrets.io
      - nodeclaims.karpenter.sh
      - nodepools.karpenter.sh
    verbs: [get]
  # Every signed-in user has these, unless the cluster has taken system:discovery away.
  - nonResourceURLs: [/version, /apis, /apis/*]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: eks-vigil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: eks-vigil
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: eks-vigil
