{{- define "nodescout.agent.clusterRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules], verbs: [list, watch]}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [mlsysopsnodes.mlsysops.eu, nodefeaturerules.nfd.k8s-sigs.io]
  verbs: [list, watch]
{{- end }}

{{- define "nodescout.agent.rules" }}
- {apiGroups: [mlsysops.eu], resources: [mlsysopsnodes], verbs: [get, list, watch, create, patch]}
{{- end }}

{{- define "nodescout.aggregator.clusterRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [mlsysopsnodes.mlsysops.eu, mlsysopsclusters.mlsysops.eu, mlsysopscontinuums.mlsysops.eu]
  verbs: [list, watch]
{{- end }}

{{- define "nodescout.aggregator.rules" }}
- {apiGroups: [mlsysops.eu], resources: [mlsysopsnodes], verbs: [get, list, watch, patch]}
- {apiGroups: [mlsysops.eu], resources: [mlsysopsclusters, mlsysopscontinuums], verbs: [list, watch, create, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
{{- end }}

{{- range $name := ternary (list "agent" "aggregator") (list "agent") .Values.aggregator.enabled }}
{{- $clusterRules := include (printf "nodescout.%s.clusterRules" $name) $ }}
{{- $rules := include (printf "nodescout.%s.rules" $name) $ }}
---
{{ include "nodescout.rbac" (dict "name" $name "namespace" $.Values.resourceNamespace "clusterRules" $clusterRules "rules" $rules) }}
{{- end }}
