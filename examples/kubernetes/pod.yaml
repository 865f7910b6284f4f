apiVersion: v1
kind: Pod
spec:
  containers:
  - name: server
    image: registry.example/{job}:1
    ports:
    - {name: http, containerPort: 8080}
    readinessProbe:
      httpGet: {path: /ready, port: http}
    resources:
      requests: {cpu: 500m, memory: 2Gi}
    lifecycle:
      preStop:
        sleep: {seconds: 1}
