#!/bin/sh
# Copies its input, but stops part of the way for as long as the test locks one of its gates.
set -eu
cat >input
head -n 100 input
echo "halfway through $mapreduce_task_id" >&2
echo "$$ $PPID $(pwd -P)" >"$CONTROL/$mapreduce_task_attempt_id"
mv "$CONTROL/$mapreduce_task_attempt_id" "$CONTROL/arrived/"
task=${mapreduce_task_id#task_*_*_}
for gate in "${task%_*}" "$task"; do
  flock --shared "$CONTROL/gates/$gate" true
done
tail -n +101 input
