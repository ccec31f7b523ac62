apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.slipway.dev
spec:
  group: slipway.dev
  scope: Namespaced
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
    categories: [slipway]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Provider, type: string, jsonPath: .spec.provider}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Machines, type: integer, jsonPath: .status.machines}
        - {name: Version, type: string, jsonPath: .status.kubernetes}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Endpoint, type: string, priority: 1, jsonPath: .status.endpoint}
        - {name: Backup, type: date, priority: 1, jsonPath: .status.lastBackup.time}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A Kubernetes cluster that Slipway builds and keeps. Deleting it destroys that cluster.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 40, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              description: The keys of a cluster file, and fleet. The controller checks them, and reports in the condition Synced.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [provider]
              properties:
                name:
                  description: The name that the cloud's resources bear. The default is the object's.
                  type: string
                provider:
                  description: A plugin that the administrator allows.
                  type: string
                protect:
                  description: Keeps the cluster, although the object is deleted, until it is set to false.
                  type: boolean
                fleet:
                  description: How the controller treats the cluster.
                  type: object
                  properties:
                    secret:
                      description: A Secret of this namespace. Its keys are the cluster's only variables and files.
                      type: string
                    paused:
                      description: Stops all work on the cluster, a destroy too.
                      type: boolean
                    until:
                      description: The last phase to apply. The default is all of them.
                      type: string
                      enum: [infra, kubernetes, addons]
                    delete_volumes:
                      description: Destroys the cluster's volumes with it, and the data on them.
                      type: boolean
                    backups:
                      description: Takes backups on a schedule.
                      type: object
                      required: [every]
                      properties:
                        every:
                          description: The time between two backups, such as 24h.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: "self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1m')"
                              message: give a length of time of at least 1m, such as 24h
                        keep:
                          description: How many of the cluster's backups to keep. The default is all.
                          type: integer
                          minimum: 1
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: The last generation that the controller has seen.}
                appliedGeneration: {type: integer, format: int64, description: The last generation that was applied in full.}
                id: {type: string, description: "The cluster's ID, which its cloud resources bear."}
                kubernetes: {type: string, description: The version last applied.}
                endpoint: {type: string, description: The API server's URL.}
                machines: {type: integer, description: How many machines the cluster has.}
                readyMachines: {type: integer, description: How many of them are ready in Kubernetes.}
                secret: {type: string, description: The Secret that is kept for as long as the cluster needs it.}
                kubeconfig:
                  type: object
                  description: The Secret with an administrator's kubeconfig, under the key "value".
                  properties:
                    secret: {type: string}
                    expires: {type: string, format: date-time}
                lastBackup:
                  type: object
                  description: The newest backup.
                  properties:
                    name: {type: string}
                    time: {type: string, format: date-time}
                warnings:
                  type: array
                  description: What the last look at the cluster found worth saying.
                  items: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
