apiVersion: v2
name: cotenant
description: A node daemon that protects Kubernetes pods from the Hadoop YARN containers beside them
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
