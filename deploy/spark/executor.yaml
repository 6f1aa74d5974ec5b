# For spark.kubernetes.executor.podTemplateFile. See docs/spark.md.
# Both rules are preferences, so an executor still starts wherever there is room.
apiVersion: v1
kind: Pod
spec:
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                spark-role: executor
            # Spark does not expand {{APP_ID}} in a template. The API server fills in the pod's own value of this label.
            matchLabelKeys: [spark-app-selector]
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - { key: cotenant.dev/pressure, operator: DoesNotExist }
  containers:
    # Spark fills in the rest.
    - name: spark-kubernetes-executor
