image:
  # No image is published. This is the name that packaging/build gives its own.
  repository: localhost/nodescout
  # The chart's appVersion, unless set.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Where the MLSysOps resources go.
resourceNamespace: mlsysops

setup:
  # Makes the CRDs and that namespace where they are absent. `helm template` cannot tell, so turn this off with it.
  enabled: true

# The only prefixes that an agent may write on its Node. The agent and the admission policy both get this list.
allowedPrefixes:
  - node.mlsysops.eu
  - feature.node.kubernetes.io
  - nvidia.com
  - "*.feature.node.kubernetes.io"
  - gpu.intel.com
  - sgx.intel.com
  - tdx.intel.com
  - sev-snp.amd.com
# Lets rules set taints with those prefixes.
enableTaints: false

admissionPolicy:
  # Confines each agent to its own Node and MLSysOpsNode. Without it, any agent can change any Node.
  enabled: true

agent:
  # The configuration file; see docs/configuration.md.
  config: {}
  extraArgs: []
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 2m, memory: 16Mi}
    limits: {memory: 128Mi}

probe:
  # A privileged pod that asks NVML and V4L2, on just the nodes that need it.
  enabled: true
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    # NVIDIA's library takes most of this, while it runs.
    limits: {memory: 512Mi}

aggregator:
  enabled: true
  # The cluster of the nodes that declare none; `default` unless set.
  clusterId: ""
  # The MLSysOpsContinuum to keep, if any.
  continuum: ""
  # A Secret whose key `kubeconfig` leads to the server that has the continuum. It needs clusterId.
  hubSecret: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 192Mi}

podMonitor:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  labels: {}
