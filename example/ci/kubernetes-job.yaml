# Four shards as an Indexed Job. The image holds Go, winnow and your checkout.
# When the Job has ended, run "winnow merge /results" anywhere that mounts the same volume.
apiVersion: batch/v1
kind: Job
metadata:
  name: winnow-test
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0 # a failing shard is not tried again, and does not stop the others
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: test
          image: example.com/your-project-tests:latest
          workingDir: /src
          command:
            - sh
            - -c
            # Kubernetes counts from 0, and winnow from 1.
            - k=`expr "$JOB_COMPLETION_INDEX" + 1`; exec winnow test -shard "$k/4" -cover -save "$RESULTS/$k.winnow" ./...
          env:
            - name: RESULTS
              value: /results
          envFrom:
            - secretRef:
                name: winnow-remote # WINNOW_REMOTE and the AWS variables
                optional: true
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: winnow-results # ReadWriteMany
