#!/bin/sh
# Counts words on two nodes. `howdah`, the input and the output must be on a shared file system.
#
#   sbatch wordcount.sbatch INPUT OUTPUT

#SBATCH --job-name=wordcount
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=2G
#SBATCH --time=10
# Without this, Slurm ends the whole job when one node fails.
#SBATCH --no-kill

# With exec, Slurm waits for Howdah to clear up after scancel, and not just for this shell.
exec howdah launch slurm -- streaming -input "$1" -output "$2" \
  -mapper "tr -s '[:space:]' '[\n*]'" -reducer 'uniq -c' -numReduceTasks 4
