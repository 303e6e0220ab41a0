#!/usr/bin/env bash
# One shard of a campaign for each task of a Slurm job array. A task that is requeued resumes.
#
#   sbatch --array=1-16 scripts/slurm-array.sh RESULTS --seed 7 --time 1h [more flags of clshake fuzz]
#   clshake merge RESULTS --out merged
#
# RESULTS must be on a file system that every node sees. CLSHAKE names the program if it is not on the PATH.
#SBATCH --job-name=clshake
#SBATCH --cpus-per-task=2
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

results=${1:?give the folder for the results}
shift
# To run some tasks again, as with --array=3,7, set SHARDS to the size of the first array.
shards=${SHARDS:-${SLURM_ARRAY_TASK_COUNT:?submit this with sbatch --array=1-N}}

# Slurm sends SIGTERM to the whole job, and clshake then saves its place; this shell has to outlive that.
trap : TERM
status=0
"${CLSHAKE:-clshake}" fuzz --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$results/shard-$SLURM_ARRAY_TASK_ID" "$@" || status=$?
# A finding is a result of the task, not a failure of it.
exit $((status == 1 ? 0 : status))
