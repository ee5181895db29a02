# Lets ../kubernetes put this folder's files in its ConfigMap.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: checkrein-policy
    files: [config.yaml, company.yaml, support.yaml]
    options: {disableNameSuffixHash: true}
