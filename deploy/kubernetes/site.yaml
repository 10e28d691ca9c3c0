# Made from deploy/helm/hyac-env by scripts/manifests.
# What differs from site to site. The Secret hyac-env holds HYAC_MONGO_URL, HYAC_REDIS_URL,
# HYAC_KEYRING and HYAC_SECRET_KEY; docs/deployment.md says how to make it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hyac-env
data:
  # Narrow HYAC_TRUSTED_PROXIES, the addresses of your ingress controller's pods, as far as you can.
  HYAC_PUBLIC_URL: https://env.example.com
  HYAC_TRUSTED_PROXIES: 10.0.0.0/8
---
# The controller must not buffer answers, must let through request bodies of 4 MiB, and must wait
# over 300 s for an answer.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hyac-env
spec:
  # ingressClassName: yours, unless the cluster has a default.
  tls: [{hosts: ["env.example.com"], secretName: "hyac-env-tls"}]
  rules:
    - host: "env.example.com"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: hyac-env, port: {name: http}}}
