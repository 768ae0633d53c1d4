apiVersion: v2
name: plumewatch
description: Leak alarms from gas-imaging cameras
version: 0.3.0
appVersion: 0.3.0
