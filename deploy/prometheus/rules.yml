groups:
  - name: plumewatch
    rules:
      - alert: GasLeak
        expr: plumewatch_camera_leak == 2
        labels: {severity: critical}
        annotations: {summary: "Leak on {{ $labels.camera }}"}
      # A leak that came and went between two scrapes, or while Prometheus was down.
      - alert: GasLeakRecent
        expr: plumewatch_camera_latched == 1 unless plumewatch_camera_leak == 2
        labels: {severity: warning}
        annotations: {summary: "A leak on {{ $labels.camera }} has gone"}
      - alert: CameraNotClear
        expr: plumewatch_camera_leak == 0 and on (job, instance, camera) plumewatch_alarms_active{kind="fault"} > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.camera }} is blind or in doubt"}
      - alert: PlumewatchFault
        expr: plumewatch_alarms_active{kind="fault", camera=""} > 0
        labels: {severity: warning}
        annotations: {summary: "The service itself has a fault"}
      - alert: PlumewatchDown
        expr: up{job="plumewatch"} == 0 or absent(up{job="plumewatch"})
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "plumewatch does not answer, so no leak can be seen here"}
      - alert: PlumewatchStalled
        expr: changes(plumewatch_heartbeat_total[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The alarm logic has stopped"}
      - alert: PlumewatchOverloaded
        expr: >-
          sum by (job, instance) (rate(plumewatch_clips_dropped_total[5m]))
          > 0.1 * sum by (job, instance) (rate(plumewatch_clips_judged_total[5m]))
          or max by (job, instance) (max_over_time(plumewatch_cameras_overloaded[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Clips are dropped, or cameras are watched in turns"}
      - alert: PlumewatchTestAlarm
        expr: plumewatch_alarms_active{kind="test"} > 0
        labels: {severity: info}
        annotations: {summary: "TEST from {{ $labels.camera }}, not a leak"}
