# It needs a Secret named checkrein, and your build of the image: see docs/guides/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, services.yaml, ../teams]
labels:
  - pairs: {app.kubernetes.io/name: checkrein}
    includeSelectors: true
images:
  - {name: checkrein, newName: registry.example/checkrein, newTag: 0.1.0}
configMapGenerator:
  - name: checkrein-policy
    behavior: merge
    files: [policy.yaml]
    # The pods follow an edit as they run, so it need not restart them.
    options: {disableNameSuffixHash: true}
