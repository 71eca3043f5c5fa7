# A job with its own cluster, for the Dask Kubernetes operator. The operator removes the
# cluster when the job ends. Set the image and the two URLs, then:
#
#   kubectl create secret generic daskclust-store --from-env-file=aws.env
#   kubectl apply -f deploy/daskjob.yaml
#   kubectl port-forward service/daskclust-scheduler 8787    # http://127.0.0.1:8787/daskclust
#
# Status: the DaskJob is validated against the operator's schema, not run.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: daskclust
spec:
  job:
    spec:
      restartPolicy: OnFailure # the same command resumes
      automountServiceAccountToken: false
      containers:
        - name: job
          image: &image registry.example.com/daskclust:0.2.0
          args:
            - daskclust
            - cluster
            - s3://your-bucket/points.zarr
            - s3://your-bucket/result.zarr
            - --scheduler
            - $(DASK_SCHEDULER_ADDRESS) # the operator sets it
          env:
            - name: DASK_DASKCLUST__CONNECT_TIMEOUT # the scheduler's pod may start later
              value: 10m
            - name: DASK_DISTRIBUTED__DASHBOARD__LINK
              value: http://127.0.0.1:8787/status
          envFrom: &store
            - secretRef:
                name: daskclust-store
                optional: true
          securityContext: &unprivileged
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          resources: # the fit runs here
            requests: { cpu: "4", memory: 4Gi }
            limits: { cpu: "4", memory: 4Gi }
  cluster:
    spec:
      worker:
        replicas: 10
        spec:
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "4", --memory-limit, 4GB]
              envFrom: *store
              securityContext: *unprivileged
              resources:
                requests: { cpu: "4", memory: 4Gi }
                limits: { memory: 4Gi }
      scheduler:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler]
              securityContext: *unprivileged
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                httpGet: { port: http-dashboard, path: /health }
              resources:
                requests: { cpu: "1", memory: 2Gi }
                limits: { memory: 2Gi }
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: daskclust
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
---
# Access to a scheduler allows running code on its workers. This admits only the job's own pods,
# and the operator, which retires workers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskclust
spec:
  podSelector: &job_pods
    matchLabels:
      dask.org/cluster-name: daskclust
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *job_pods
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
