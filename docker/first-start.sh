#!/bin/sh
# Gives the coordinator a config that it can edit, and Prometheus a token. What is there already stays.
set -eu
config=/var/lib/plumewatch/plant.yml
token=/run/prometheus/token

[ -e "$config" ] || install -m 600 /etc/plumewatch/plant.yml "$config"
if [ ! -s "$token" ]; then
  plumewatch token create "prometheus-$(date +%s)" --role viewer --config "$config" >"$token"
fi
