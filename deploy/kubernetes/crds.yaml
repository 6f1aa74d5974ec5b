apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: colocationpolicies.cotenant.dev
spec:
  group: cotenant.dev
  scope: Cluster
  names: { kind: ColocationPolicy, plural: colocationpolicies, singular: colocationpolicy }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Priority, type: integer, jsonPath: .spec.priority }
        - { name: Mode, type: string, jsonPath: .spec.mode }
        - { name: CPU, type: string, jsonPath: .spec.share.cpu }
        - { name: Memory, type: string, jsonPath: .spec.share.memory }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: How the nodes that it selects are shared between pods and YARN.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                nodeSelector:
                  description: Without one, the policy selects every node.
                  type: object
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string, minLength: 1 }
                          operator: { type: string, maxLength: 12, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: { type: array, items: { type: string } }
                        x-kubernetes-validations:
                          - rule: self.operator.endsWith('In') == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                priority:
                  description: A node follows the one policy with the highest priority, and then the first name.
                  type: integer
                  format: int32
                mode: { type: string, pattern: "(?i)^(observe|throttle|enforce)$" }
                cgroupPath:
                  description: YARN's cgroup. A node ignores one that holds anything but YARN's containers.
                  type: string
                  maxLength: 512
                  pattern: ^/.+
                share:
                  description: The most of the node that YARN may have.
                  type: object
                  properties: &shares
                    cpu: &share { type: string, pattern: '^(100|[0-9]{1,2}(\.[0-9]+)?) ?%$' }
                    memory: *share
                batch:
                  type: object
                  properties:
                    enabled: { type: boolean }
                    ratio:
                      description: The most of the batch pool that YARN may have.
                      type: object
                      properties: *shares
                    report: { type: string, pattern: "(?i)^(unreturnable|allocation|none)$" }
                classes:
                  type: object
                  properties:
                    online: &class
                      type: object
                      properties:
                        selectors: &texts { type: array, maxItems: 64, items: { type: string, minLength: 1 } }
                        priorityClasses: *texts
                        cpuTolerance: { type: string, pattern: '^(90|([1-9]|[1-8][0-9])(\.[0-9]+)?) ?%$' }
                        diskTolerance: { type: string, pattern: '^(90|(1[5-9]|[2-8][0-9])(\.[0-9]+)?) ?%$' }
                        toleranceTime: &time
                          description: Such as 90s or 1h30m. Only 0 needs no unit.
                          x-kubernetes-int-or-string: true
                          pattern: '(?i)^(0|([0-9]*\.?[0-9]+ ?(ns|us|µs|ms|millis|(msec|millisecond|sec|second|min|minute|hr|hour|day|week)s?|[smhdw]) ?)+)$'
                          minimum: 0
                          maximum: 0
                    training: *class
                schedules:
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      name: { type: string, minLength: 1 }
                      timeZone:
                        type: string
                        minLength: 1
                        maxLength: 64
                        x-kubernetes-validations:
                          - rule: "!(self.upperAscii() in ['ACT', 'ART', 'AST', 'BST', 'CST', 'ECT', 'EST', 'IST', 'MST', 'NST', 'PST', 'SST'])"
                            message: that abbreviation is ambiguous; name a place, such as Asia/Shanghai or America/Chicago
                      start: &cron { type: string, pattern: '^(@[a-z]+|\S+( +\S+){4})$' }
                      end: *cron
                      from: &instant { type: string, pattern: "^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}" }
                      until: *instant
                      for: *time
                      drain: *time
                      cpu: *share
                      memory: *share
                    x-kubernetes-validations:
                      - rule: has(self.start) != has(self.from)
                        message: a schedule has either start or from
                      - rule: has(self.cpu) || has(self.memory)
                        message: a schedule needs cpu, memory or both
                      - rule: "!has(self.start) || has(self.timeZone)"
                        message: start needs a timeZone
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: colocationnodes.cotenant.dev
spec:
  group: cotenant.dev
  scope: Cluster
  names: { kind: ColocationNode, plural: colocationnodes, singular: colocationnode }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Health, type: string, jsonPath: .status.health }
        - { name: Mode, type: string, jsonPath: .status.mode }
        - { name: CPU-Limit, type: string, jsonPath: .status.cpu.limit }
        - { name: CPU-Ceiling, type: string, jsonPath: .status.cpu.ceiling }
        - { name: Memory-Ceiling, type: string, jsonPath: .status.memory.ceiling }
        - { name: Offer, type: string, jsonPath: .status.offer }
        - { name: Policy, type: string, jsonPath: .status.policy }
        - { name: Memory-Limit, type: string, jsonPath: .status.memory.limit, priority: 1 }
        - { name: Problem, type: string, jsonPath: ".status.problems[0]", priority: 1 }
      schema:
        openAPIV3Schema:
          description: What the daemon on the node of this name is doing.
          type: object
          properties:
            status:
              type: object
              properties:
                version: { type: string }
                mode: { type: string }
                health: { type: string, enum: [Healthy, Degraded, Stopped] }
                problems: { type: array, items: { type: string } }
                policy: { type: string }
                cpu: &resource
                  type: object
                  properties:
                    limit: { type: string }
                    ceiling: { description: The one that binds., type: string }
                memory: *resource
                offer: { description: What the ResourceManager is told., type: string }
