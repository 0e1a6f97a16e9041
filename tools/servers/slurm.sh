# Slurm with two nodes, n1 and n2, each with its own host name, in a network that has only loopback.

namespaces=(--net --mount --uts)

install_server() { install_debian slurmctld slurm-wlm munged munge ip iproute2; }

write_settings() {
  cat <<EOF
ClusterName=test
SlurmUser=root
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdSpoolDir=$dir/spool-%n
SlurmdPidFile=$dir/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1024
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
NodeName=n1 NodeAddr=127.0.0.1 Port=6821 CPUs=2 RealMemory=4096
NodeName=n2 NodeAddr=127.0.0.1 Port=6822 CPUs=2 RealMemory=4096
PartitionName=p Nodes=n1,n2 Default=YES State=UP
EOF
}

# Jobs are outside this process group, so Slurm must end them.
halt() {
  if [ -e env ] && scancel --partition p; then
    for _ in {1..100}; do
      [ -n "$(squeue --noheader)" ] || break
      sleep 0.2
    done
  fi
  kill 0
}

serve() {
  trap halt EXIT
  ip link set lo up
  # With 127.0.0.1 alone, Slurm's address look-ups find no configured IPv4 address and fail.
  ip address add 127.0.0.2/8 dev lo
  echo "127.0.0.1 localhost n1 n2" >hosts
  mount --bind hosts /etc/hosts
  hostname localhost

  export SLURM_CONF=$dir/slurm.conf
  write_settings >"$SLURM_CONF"
  mungekey --keyfile "$dir/munge.key"
  # It would refuse a folder that other users cannot reach.
  munged --foreground --force --key-file "$dir/munge.key" --socket "$dir/munge.sock" \
    --pid-file "$dir/munge.pid" --seed-file "$dir/munge.seed" &
  until [ -S munge.sock ]; do sleep 0.1; done

  mkdir state spool-n1 spool-n2
  slurmctld -D &
  for node in n1 n2; do
    unshare --uts sh -c 'hostname "$0" && exec slurmd -D -N "$0"' "$node" &
  done
  until [ "$(sinfo --noheader --format '%D %t')" = "2 idle" ]; do sleep 0.2; done
  announce "SLURM_CONF=$SLURM_CONF"
  wait
}
