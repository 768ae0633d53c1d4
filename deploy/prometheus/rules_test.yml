# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 15s
tests:
  - name: only the camera that leaks fires
    interval: 15s
    input_series:
      - {series: 'plumewatch_camera_leak{camera="a"}', values: '1 2'}
      - {series: 'plumewatch_camera_leak{camera="b"}', values: '1 1'}
      - {series: 'plumewatch_camera_latched{camera="a"}', values: '0 1'}
    alert_rule_test:
      - eval_time: 15s
        alertname: GasLeak
        exp_alerts:
          - exp_labels: {severity: critical, camera: a}
            exp_annotations: {summary: "Leak on a"}
      - {eval_time: 15s, alertname: GasLeakRecent, exp_alerts: []}
  - name: a leak between two scrapes is not missed
    interval: 15s
    input_series:
      - {series: 'plumewatch_camera_leak{camera="a"}', values: '1 1'}
      - {series: 'plumewatch_camera_latched{camera="a"}', values: '0 1'}
    alert_rule_test:
      - eval_time: 15s
        alertname: GasLeakRecent
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "A leak on a has gone"}
      - {eval_time: 15s, alertname: GasLeak, exp_alerts: []}
  - name: a blind camera fires, and a shutter correction does not
    interval: 15s
    input_series:
      - {series: 'plumewatch_camera_leak{camera="a"}', values: '1 0'}
      - {series: 'plumewatch_alarms_active{camera="a", kind="fault"}', values: '0 1'}
      - {series: 'plumewatch_camera_leak{camera="b"}', values: '1 0'}
      - {series: 'plumewatch_alarms_active{camera="b", kind="fault"}', values: '0 0'}
    alert_rule_test:
      - eval_time: 15s
        alertname: CameraNotClear
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "a is blind or in doubt"}
      - {eval_time: 15s, alertname: PlumewatchFault, exp_alerts: []}
  - name: a fault of the service and a test alarm
    interval: 15s
    input_series:
      - {series: 'plumewatch_alarms_active{kind="fault"}', values: '1'}
      - {series: 'plumewatch_alarms_active{camera="a", kind="test"}', values: '1'}
    alert_rule_test:
      - eval_time: 0s
        alertname: PlumewatchFault
        exp_alerts:
          - exp_labels: {severity: warning, kind: fault}
            exp_annotations: {summary: "The service itself has a fault"}
      - eval_time: 0s
        alertname: PlumewatchTestAlarm
        exp_alerts:
          - exp_labels: {severity: info, camera: a, kind: test}
            exp_annotations: {summary: "TEST from a, not a leak"}
  - name: a service that is not scraped at all
    interval: 15s
    input_series:
      - {series: 'up{job="other"}', values: '1x8'}
    alert_rule_test:
      - eval_time: 1m
        alertname: PlumewatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: plumewatch}
            exp_annotations: {summary: "plumewatch does not answer, so no leak can be seen here"}
  - name: a heartbeat that stops, on an overloaded machine
    interval: 15s
    input_series:
      - {series: 'plumewatch_heartbeat_total', values: '9x60'}
      - {series: 'plumewatch_clips_dropped_total{camera="a"}', values: '0+10x60'}
      - {series: 'plumewatch_clips_judged_total{camera="a"}', values: '0+20x60'}
    alert_rule_test:
      - eval_time: 10m
        alertname: PlumewatchStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The alarm logic has stopped"}
      - eval_time: 10m
        alertname: PlumewatchOverloaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Clips are dropped, or cameras are watched in turns"}
  - name: cameras in turns drop no clips
    interval: 15s
    input_series:
      - {series: 'plumewatch_cameras_overloaded', values: '80x60'}
      - {series: 'plumewatch_clips_dropped_total{camera="a"}', values: '9x60'}
      - {series: 'plumewatch_clips_judged_total{camera="a"}', values: '0+20x60'}
    alert_rule_test:
      - eval_time: 10m
        alertname: PlumewatchOverloaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Clips are dropped, or cameras are watched in turns"}
  - name: a healthy service
    interval: 15s
    input_series:
      - {series: 'plumewatch_cameras_overloaded', values: '0x60'}
      - {series: 'up{job="plumewatch"}', values: '1x60'}
      - {series: 'plumewatch_heartbeat_total', values: '0+15x60'}
      - {series: 'plumewatch_clips_dropped_total{camera="a"}', values: '0x60'}
      - {series: 'plumewatch_clips_judged_total{camera="a"}', values: '0+30x60'}
    alert_rule_test:
      - {eval_time: 10m, alertname: PlumewatchDown, exp_alerts: []}
      - {eval_time: 10m, alertname: PlumewatchStalled, exp_alerts: []}
      - {eval_time: 10m, alertname: PlumewatchOverloaded, exp_alerts: []}
