# The least that the daemon needs. admission.yaml narrows its writes further, which RBAC cannot do.
apiVersion: v1
kind: Namespace
metadata:
  name: cotenant
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cotenant
  namespace: cotenant
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cotenant
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [cotenant.dev]
    resources: [colocationpolicies]
    verbs: [list, watch]
  - apiGroups: [cotenant.dev]
    resources: [colocationnodes]
    verbs: [create, patch]
  # These two are in koordinator-system. They are not in a Role, since that namespace may not exist.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [slo-controller-config]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koordinator-yarn-operator]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cotenant
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cotenant
subjects:
  - kind: ServiceAccount
    name: cotenant
    namespace: cotenant
