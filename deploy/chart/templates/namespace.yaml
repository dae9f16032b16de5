{{- /* One that someone else has made, as --create-namespace and `nodescout enroll` do, is left to them. */}}
{{- $existing := lookup "v1" "Namespace" "" "nodescout" }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing }}
{{- if and (ne .Release.Namespace "nodescout") (or (not $existing) (eq $owner .Release.Name)) }}
apiVersion: v1
kind: Namespace
metadata:
  name: nodescout
  labels:
    # Any level below this refuses host paths, even read-only ones.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # It also holds the credentials of enrolled devices.
    helm.sh/resource-policy: keep
{{- end }}
