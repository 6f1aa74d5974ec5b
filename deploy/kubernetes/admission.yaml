# Confines each daemon to its own marks on its own node. It needs Kubernetes 1.32, and a token that names the node,
# as a pod's does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cotenant
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
      - apiGroups: [cotenant.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [colocationnodes]
  matchConditions:
    - name: is-cotenant
      expression: request.userInfo.username == 'system:serviceaccount:cotenant:cotenant'
  variables:
    - name: own
      expression: "['cotenant.dev/pressure', 'cotenant.dev/reported', 'node.koordinator.sh/thirdPartyAllocations']"
    - name: changes
      expression: >-
        [[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})],
        [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})]]
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: cotenant may write only to its own node
    - expression: >-
        object.kind != 'Node' || (object.spec == oldObject.spec
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.changes.all(pair, pair.all(side, side.all(key,
        key in variables.own || pair[0][?key] == pair[1][?key]))))
      message: cotenant may change only its own label and annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cotenant
spec:
  policyName: cotenant
  validationActions: [Deny]
