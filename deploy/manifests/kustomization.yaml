# Run `kubectl create -f deploy/chart/setup` first. Unlike apply, create leaves the CRDs that exist as they are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodescout.yaml
