{{- /*
The CRDs and the resources' namespace, where they are absent. They are hooks, which a release does not own,
so no upgrade or uninstall can change or delete them. A crds/ folder will not do: Helm 4 applies it over
CRDs that exist.
*/}}
{{- if .Values.setup.enabled }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- /* Without a cluster to ask, they are plain objects: other tools delete a hook before they make it again. */}}
{{- if lookup "v1" "Namespace" "" "default" }}
{{- $annotations = dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed" }}
{{- end }}
{{- $namespace := .Files.Get "setup/namespace.yaml" | replace "mlsysops" .Values.resourceNamespace }}
{{- range append (.Files.Get "setup/crds.yaml" | splitList "\n---\n") $namespace }}
{{- $object := fromYaml . }}
{{- if not (lookup $object.apiVersion $object.kind "" $object.metadata.name) }}
{{- $_ := set $object.metadata "annotations" $annotations }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
