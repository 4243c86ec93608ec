#!/usr/bin/env bash
# Runs each stage as its own gRPC server, and the service in front of them. Arguments go to `adheed serve`.
set -euo pipefail
adheed=${ADHEED:-adheed}
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT

"$adheed" models fetch >/dev/null
port=7001
remote=()
for stage in face gaze speaking drowsiness presence; do
  "$adheed" stage "$stage" --port "$port" &
  remote+=(--stage "$stage=127.0.0.1:$port")
  port=$((port + 1))
done
"$adheed" serve "${remote[@]}" "$@" &
wait -n
